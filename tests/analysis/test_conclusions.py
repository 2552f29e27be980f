import numpy as np
import pytest

from headstart.analysis.comparisons import baseline_of, compare_models
from headstart.analysis.results import Results, RunResult
from headstart.analysis.summaries import grouped
from headstart.analysis.verdicts import verdict
from headstart.report.table import Table
from headstart.tasks.scoring import Score


def run(model="m", seed=0, *, dev=1.0, main=0.0, first=0.0, exact=0.0, task="q", rows=100, **settings):
    values = {
        "dev": {"exact_match": dev},
        "gen": {"exact_match": exact, "main_aux": main, "move_first": first},
    }
    data = {"headline": ["exact_match", "main_aux", "move_first"], "splits": {"train": {"rows": rows}}}
    return RunResult(
        task,
        model,
        seed,
        "finished",
        scores={
            split: [Score(name, "", value, 100) for name, value in each.items()]
            for split, each in values.items()
        },
        items={
            split: {
                name: (np.arange(100)[None] < round(100 * value)).astype(float)
                for name, value in each.items()
            }
            for split, each in values.items()
        },
        rival_metrics=["move_first"],
        record={"data": data, "settings": {"model": settings, "train": {}}},
    )


@pytest.mark.parametrize(
    ("seeds", "expected"),
    [
        ([{"main": 0.8, "first": 0.2, "exact": 0.5}], "hierarchical"),
        ([{"main": 1.0, "exact": 0.1}], "mixed"),
        ([{"first": 0.9}, {"first": 1.0}], "linear"),
        ([{"main": 0.6, "first": 0.4}], "mixed"),
        ([{"main": 1.0, "dev": 0.89}], "did not learn the task"),
        ([{"main": 1.0, "exact": 1.0}, {"first": 1.0}, {"first": 1.0}], "mixed (2 linear, 1 hierarchical)"),
    ],
)
def test_verdicts(seeds, expected):
    assert verdict([run(**each) for each in seeds]) == expected


def test_models_meet_the_baseline_and_their_own_twins():
    runs = [
        run("lstm", kind="lstm"),
        run("t5", main=0.1, checkpoint="t5", weights="pretrained"),
        run("twin", checkpoint="t5", weights="random"),
        run("other-twin", checkpoint="bart", weights="random"),
        run("bert", features={"weights": "pretrained"}),
        run("control", features={"weights": "random"}),
    ]
    found = compare_models(grouped(runs)["q"], "lstm")
    assert {(each.model, each.other) for each in found if each.role == "random twin"} == {
        ("t5", "twin"),
        ("bert", "control"),
    }
    assert {each.model for each in found if each.other == "lstm"} == {
        "t5",
        "twin",
        "other-twin",
        "bert",
        "control",
    }
    best = next(each for each in found if (each.model, each.metric) == ("t5", "main_aux"))
    # Ten rows won and none lost, among seven pairs on three scores.
    assert (best.difference, best.p_value, best.p_corrected) == pytest.approx((0.1, 2 / 1024, 21 * 2 / 1024))


def test_a_swept_baseline_is_matched_by_its_values():
    models = dict.fromkeys(["lstm+epochs=1", "lstm+epochs=2", "t5+epochs=2"], ())
    assert [baseline_of(model, "lstm", models) for model in models] == [None, None, "lstm+epochs=2"]


def test_the_head_start_has_a_figure_or_a_bound():
    curves = {"lstm": {100: 0.2, 400: 0.6}, "bert": {100: 0.4, 400: 0.9}}
    runs = [
        run(model, task=f"q+train_size={size}", rows=size, exact=exact)
        for model, curve in curves.items()
        for size, exact in curve.items()
    ]
    near, far = (
        line.split() for line in str(Results("s", "lstm", runs)).split("the head start")[1].splitlines()[3:5]
    )
    assert near[:5] == ["bert", "gen", "100", "0.400", "200"]
    assert 100 < int(near[5]) < 200 < int(near[7]) < 400
    assert " ".join(far) == "bert gen 400 0.900 more than 400 more than 400"


def test_published_figures_stand_beside_ours_and_one_seed_is_owned_up_to():
    text = str(Results("s", None, [run(main=0.5)], {"q": {"m": {"gen main_aux": 0.11}}}))
    assert text.splitlines()[4].split() == ["m,", "published", "-", "-", "0.110", "-"]
    assert "0.000 [0.00, 0.04]  0.500 [0.39, 0.61]" in text  # 0.036, and 0.398 to 0.602
    assert "variance between seeds is unknown" in text


def test_text_stays_text_in_every_form_of_table():
    table = Table("", ["a_b", "n"], [["[x] <b> | \\ 5% $_\x1b", "1"]])
    assert (
        r"{[}x{]} \textless{}b\textgreater{} \textbar{} \textbackslash{} 5\% \$\_\textbackslash{}x1b & 1 \\"
        in table.latex()
    )
    assert table.markdown().splitlines()[::2] == ["| a_b | n |", r"| [x] \<b\> \| \\ 5% \$\_\\x1b | 1 |"]
    assert "\x1b" not in str(table)
