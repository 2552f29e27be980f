import json
import re
from contextlib import chdir
from pathlib import Path

import pytest

import headstart
from headstart import Example, InputError
from headstart.tasks.style import in_style, style_of
from tests.toys import LSTM, TRANSFORMER, write_study

pytestmark = pytest.mark.usefixtures("no_report")

PAIRS = {"the yak hasn't eaten .": "hasn't the yak eaten ?", "the newt < Ärger .": "< Ärger ?"}


def trained(folder, model, steps):
    rows = [f"{source} quest\t{target}\n{source} decl\t{source}\n" for source, target in PAIRS.items()]
    (folder / "rows.tsv").write_text("".join(rows), encoding="utf-8")
    train = {"max_steps": steps, "eval_every": 999, "learning_rate": 0.01}
    study = write_study(
        folder, tasks={"q": {"train": "rows.tsv", "dev": "rows.tsv"}}, models={"m": model}, train=train
    )
    assert not headstart.run(study, folder / "out").failed
    run = (folder / "out/runs/q/m/seed-0").rename(folder / "moved")
    return run, [
        json.loads(line) for line in (run / "predictions/dev.jsonl").read_text(encoding="utf-8").splitlines()
    ]


def test_predict_takes_sentences_as_typed(tmp_path, cli):
    run, _ = trained(tmp_path, LSTM, 100)
    status, printed, _ = cli("predict", run, stdin="The yak hasn’t eaten.\n\ndecl: the yak hasn't eaten\n")
    assert (status, printed) == (0, "hasn't the yak eaten ?\n\nthe yak hasn't eaten .\n")
    assert cli("predict", run, tmp_path / "rows.tsv")[1].splitlines()[::2] == list(PAIRS.values())
    assert "never seen 'emu'" in cli("predict", run, stdin="the emu .")[2]
    assert cli("predict", run, "--marker", "qest")[0] == cli("export", run, tmp_path / "export")[0] == 2


def test_evaluate_prints_what_score_prints_for_the_runs_outputs(tmp_path, cli):
    train = {"max_steps": 120, "learning_rate": 0.02, "eval_every": 999, "forced_choice": False}
    headstart.run(
        write_study(tmp_path, train=train), out := tmp_path / "out", overrides={"tasks.q.train_size": 600}
    )
    headstart.write_data(
        "question-en", tmp_path, settings={"seed": 5, "train_size": 1, "test_size": 1, "gen_size": 30}
    )
    (tmp_path / "m").write_text(cli("predict", out, tmp_path / "gen.tsv")[1])
    with chdir(tmp_path):
        for form in ([], ["--json"]):
            expected = cli("score", "--gold", "gen.tsv", "--pred", "m", "--task", "question-en", *form)
            assert cli("evaluate", out, "gen.tsv", *form)[:2] == (0, expected[1])
    scores = json.loads(expected[1])["systems"][0]["metrics"]
    assert scores["main_aux"] + scores["move_first"] > 0

    (tmp_path / "new.tsv").write_text("the emu has eaten .\thas the emu eaten ?\n")
    status, printed, errors = cli("evaluate", out, tmp_path / "new.tsv", "--json")
    assert (status, json.loads(printed)["systems"][0]["metrics"]) == (0, {"exact_match": 0})
    assert "only exact matches are counted" in errors
    assert "never seen 'emu'" in errors
    assert cli("evaluate", out, tmp_path / "new.tsv", "--task", "question-en")[0] == 2


def test_evaluate_gives_unmarked_rows_their_marker(tmp_path):
    run, _ = trained(tmp_path, LSTM, 100)
    rows = [Example(source, target) for source in PAIRS for target in (source, PAIRS[source])]
    assert headstart.evaluate(run, rows)["systems"][0]["metrics"] == {"exact_match": 1}


@pytest.mark.parametrize("kind", ["transformer", "few-shot"])
def test_a_moved_run_predicts_as_it_did(tmp_path, tiny, kind):
    run, saved = trained(tmp_path, TRANSFORMER if kind == "transformer" else tiny("gpt2", shots=2), 20)
    assert headstart.predict(run, [f"{row['marker']}: {row['source']}" for row in saved]) == [
        row["prediction"] for row in saved
    ]


@pytest.mark.parametrize("family", ["t5", "t5-gated", "mt5", "bart", "mbart-cc25", "mbart-50", "gpt2"])
def test_the_exports_own_readme_gives_the_same_predictions(tmp_path, tiny, family):
    run, saved = trained(tmp_path, tiny(family, language="de") if "mbart" in family else tiny(family), 60)
    folder = headstart.export(run, tmp_path / "export")
    readme, namespace = (folder / "README.md").read_text(encoding="utf-8"), {}
    exec(re.search(r"```python\n(.*)```", readme, re.DOTALL)[1], namespace)
    sources, expected = (
        [f"{row['marker']}: {row['source']}" for row in saved],
        [row["prediction"] for row in saved],
    )
    assert (
        [namespace["predict"](folder, source) for source in sources]
        == headstart.predict(run, sources)
        == expected
    )
    score = sum(row["scores"]["exact_match"] for row in saved) / len(saved)
    assert f"`{Path(tiny(family)['checkpoint']).name}`" in readme and "- Task: `q`" in readme
    assert (
        all(f"`{row['marker']}`" in readme for row in saved)
        and f"`dev`: {score:.3f} ({len(saved)} rows)" in readme
    )
    assert ("text is escaped" in readme) == (family not in ("bart", "gpt2"))
    with pytest.raises(InputError, match="not an empty folder"):
        headstart.export(run, folder)


def test_text_is_restyled_only_where_the_training_rows_agree():
    prose = style_of(["It’s 3.5, Ann.", "Is it?"])
    assert in_style("Hasn’t Bo eaten, Al?", prose) == "Hasn’t Bo eaten, Al?"
    tokenised = style_of(["der Hund , der 3.5 hat ."])
    assert in_style("Der Esel, der 3.5 hat", tokenised) == "der Esel , der 3.5 hat ."
