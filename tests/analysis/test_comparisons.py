import csv
import math

import pytest
from scipy import stats

import headstart
from tests.analysis.folders import Folder, plain_rows, right_on

FIVE = [0.5, 0.52, 0.54, 0.51, 0.53]


def pairs(folder):
    return {(row["model"], row["against"]) for row in folder.rows("comparisons")}


@pytest.mark.parametrize(("seeds", "others"), [(1, 1), (1, 10), (3, 3), (5, 4)])
def test_too_few_seeds_get_an_interval_but_no_p_value(tmp_path, seeds, others):
    folder = Folder(tmp_path, baseline="b").add_seeds("a", [0.9] * seeds).add_seeds("b", [0.5] * others)
    (row,) = folder.rows("comparisons")
    assert row["low"] < row["difference"] == pytest.approx(0.4) and row["high"] > 0.4
    assert math.isnan(row["p_value"]) and math.isnan(row["p_corrected"])
    assert "needs 5 finished seeds" in row["caveat"]


def test_only_finished_seeds_count_and_caveats_travel_with_every_export(tmp_path):
    folder = Folder(tmp_path, baseline="b").add_seeds("b", FIVE)
    folder.add(
        "a", right_on(0.9, dev=0.1), train={"max_steps": 7, "threads": 4}, caveat="is given the answer"
    )
    for seed in range(1, 5):
        folder.plan("a", seed)
    headstart.rebuild_report(tmp_path)
    with (tmp_path / "comparisons.csv").open() as file:
        (row,) = csv.DictReader(file)
    assert ",".join(row) == "task,model,against,split,metric,difference,low,high,p_value,p_corrected,caveat"
    assert (row["p_value"], row["p_corrected"]) == ("", "")
    for name in ("comparisons.csv", "report.html", "tables/q.comparisons.md", "tables/q.comparisons.tex"):
        text = (tmp_path / name).read_text().partition("% At most")[2 * name.endswith("tex")]
        for caveat in ("a has 1", "a did not learn the task", "steps 7 against 100", "a is given the answer"):
            assert caveat in text and f"% {caveat}" not in text
        assert "threads 4" not in text
    for path in [*tmp_path.glob("tables/*"), tmp_path / "verdicts.csv"]:
        assert "a is given the answer" in path.read_text()


def test_enough_seeds_get_a_p_value_and_a_swept_task_is_one_family(tmp_path):
    folder = Folder(tmp_path, baseline="b")
    for task, gain in (("q+seed=0", 0.3), ("q+seed=1", 0.05), ("other", 0.3)):
        folder.add_seeds("a", [each + gain for each in FIVE], task=task).add_seeds("b", FIVE, task=task)
    large, small, alone = folder.rows("comparisons")
    assert (large["caveat"], large["task.seed"], small["task.seed"]) == ("", 0, 1)
    assert 0.15 < large["low"] < 0.3 < large["high"] < 0.45
    assert large["p_value"] < 0.001
    assert large["p_corrected"] == pytest.approx(2 * large["p_value"])
    assert (small["p_corrected"], alone["p_corrected"]) == (small["p_value"], alone["p_value"])


def test_each_task_may_have_its_own_baseline(tmp_path):
    folder = Folder(tmp_path, baseline={"q": "a", "r": "b"})
    for task in ("q+seed=0", "r", "s"):
        folder.add_seeds("a", [0.9], task=task).add_seeds("b", [0.5], task=task)
    assert [(row["task"], row["against"], row["difference"]) for row in folder.rows("comparisons")] == [
        ("q+seed=0", "a", pytest.approx(-0.4)),
        ("r", "b", pytest.approx(0.4)),
    ]


@pytest.mark.parametrize("baseline", ["b", {"q": "b", "r": "b"}])
def test_a_task_on_which_the_baseline_has_no_results_is_named(tmp_path, baseline):
    folder = Folder(tmp_path, baseline=baseline).add_seeds("a", [0.9]).add_seeds("b+layers=1", [0.5])
    assert "The baseline has no" not in str(folder.results())
    assert "The baseline has no results on r," in str(folder.add_seeds("a", [0.9], task="r").results())


def test_a_baseline_and_its_twin_are_one_test(tmp_path):
    folder = Folder(tmp_path, baseline="t5")
    for name, weights, gain in (("t5", "pretrained", 0.05), ("twin", "random", 0)):
        settings = {"features": {"checkpoint": "t5", "weights": weights}}
        folder.add_seeds(name, [each + gain for each in FIVE], settings=settings)
    there, back = folder.rows("comparisons")
    assert there["p_corrected"] == back["p_corrected"] == pytest.approx(there["p_value"])


def test_two_functions_are_never_short_of_seeds(tmp_path):
    folder = (
        Folder(tmp_path, baseline="b").add_seeds("a", [0.6], seeded=False).add_seeds("b", [0.5], seeded=False)
    )
    functions, model = folder.add_seeds("c", FIVE, train={"max_steps": 3}).rows("comparisons")
    assert functions["p_value"] == pytest.approx(stats.binomtest(10, 10).pvalue)
    assert model["p_value"] > 0.05
    assert functions["caveat"] == model["caveat"] == ""


def test_a_model_meets_the_baseline_and_the_control_that_was_trained_alike(tmp_path):
    folder = Folder(tmp_path, baseline="lstm").add_seeds("lstm", [0.1])
    frozen, untrained = (
        {"features": {"checkpoint": "t5", "weights": each}} for each in ("pretrained", "random")
    )
    folder.add_seeds("t5", [0.7], settings=frozen).add_seeds("twin", [0.2], settings=untrained)
    folder.add_seeds("long-twin", [0.2], settings=untrained, train={"max_steps": 900})
    assert pairs(folder) == {("t5", "twin"), ("t5", "lstm"), ("twin", "lstm"), ("long-twin", "lstm")}


def test_a_swept_baseline_is_matched_by_its_values_or_else_met_in_every_variant(tmp_path):
    folder = Folder(tmp_path, baseline="lstm")
    for model in ("lstm+epochs=1", "lstm+epochs=2", "t5+epochs=2", "bart"):
        folder.add_seeds(model, [0.5])
    assert pairs(folder) == {
        ("t5+epochs=2", "lstm+epochs=2"),
        ("bart", "lstm+epochs=1"),
        ("bart", "lstm+epochs=2"),
    }


def test_only_the_main_score_is_corrected_and_an_unseen_seed_is_a_limit_in_words(tmp_path):
    folder = Folder(tmp_path, splits=plain_rows(train=4, test=100, gen=100), baseline="b")
    for model, gain in (("a", 0.4), ("b", 0), ("c", 0.2)):
        for seed, share in enumerate(FIVE):
            answer = right_on(share + gain)
            folder.add(model, lambda row, gen=answer: gen(row) if "gen" in row.source else "yes", seed)
    rows = {(row["model"], row["split"]): row for row in folder.rows("comparisons")}
    assert rows["a", "gen"]["p_corrected"] / rows["a", "gen"]["p_value"] == pytest.approx(2)
    assert rows["a", "test"]["p_value"] == 1 and math.isnan(rows["a", "test"]["p_corrected"])
    assert str(folder.results()).count("5 seeds all miss it 33% of the time") == 1


def test_seeds_that_split_are_shown_so(tmp_path):
    folder = Folder(tmp_path, splits=plain_rows(train=4, test=200), baseline="b").add_seeds("b", [0.5, 0.6])
    for seed, share in enumerate((0.485, 0.005)):
        folder.add("a", right_on(share, rows=200), seed)
    lines = str(folder.results()).splitlines()
    assert [line.split()[0] for line in lines if line.endswith("] split")] == ["a"]
    assert "The seeds of a split: 1 at 0.005 and 1 at 0.485 on test exact_match." in lines
    assert next(line for line in lines if "a scored -3.0" in line).endswith("1 at 0.005 and 1 at 0.485.")


@pytest.mark.parametrize("dev", [0.1, 1])
def test_nothing_is_worth_anything_against_a_model_that_did_not_learn(tmp_path, dev):
    folder = Folder(tmp_path)
    for name, weights, answer in (
        ("t5", "pretrained", right_on(0.9, dev)),
        ("twin", "random", right_on(0.1, 0)),
    ):
        folder.add(name, answer, settings={"features": {"checkpoint": "t5", "weights": weights}})
    text = str(headstart.rebuild_report(tmp_path))
    assert "points" not in text and "highest" not in text
    assert ("twin did not learn the task in 100 steps, so the gap between t5 (0.900) and" in text) == (
        dev == 1
    )
    assert "give t5 and twin more steps, such as max_steps = 400, and the line tune = {" in text
    assert (tmp_path / "tables/q.comparisons.md").exists() == (dev == 1)
    assert "twin did not learn" in folder.rows("comparisons")[0]["caveat"]
