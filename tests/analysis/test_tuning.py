"""What may be said of a gap to a twin, and of a sweep's winner."""

import tomllib

import pytest

import headstart
from tests.analysis.folders import Folder, plain_rows, right_on

RATES = [0.001, 0.003, 0.01]
PRETRAINED, RANDOM = (
    {"features": {"checkpoint": "t5", "weights": each}} for each in ("pretrained", "random")
)
GAP = "t5 scored +50.0 points of test exact_match against twin (random twin)"
WORTH = "Pre-training was worth +50.0 points of test exact_match to t5, against twin"


def tuned(value, values=RATES, key="learning_rate", **settings):
    trials = [{"settings": {key: each}, "dev": 0.9 if each == value else 0.5, "loss": 1} for each in values]
    tuning = {"candidates": {key: values}, "seed": 0, "metric": "exact_match", "chosen": {key: value}}
    where = {"train": {key: value}} if key == "learning_rate" else {"settings": {key: value}}
    return (
        {"tuning": tuning | {"trials": trials}} | where | {"settings": where.get("settings", {}) | settings}
    )


def twins(path, model, twin, twin_dev=(1,)):
    folder = Folder(path)
    folder.add("t5", right_on(0.7), **model | {"settings": model.get("settings", {}) | PRETRAINED})
    for seed, dev in enumerate(twin_dev):
        folder.add("twin", right_on(0.2, dev), seed, **twin | {"settings": twin.get("settings", {}) | RANDOM})
    return str(folder.results())


@pytest.mark.parametrize(
    ("model", "twin", "said"),
    [
        ({}, {}, f"At this learning rate, {GAP}"),
        (tuned(0.003), tuned(0.01), WORTH),
        (tuned(0.003), {}, f"With unequal training, {GAP}"),
        (tuned(0.003), tuned(0.003, RATES[:2]), f"With unequal training, {GAP}"),
        (tuned(0.003, [0.003]), tuned(0.003, [0.003]), f"At this learning rate, {GAP}"),
        (tuned(1, [1, 2], "layers"), tuned(2, [1, 2], "layers"), f"At this learning rate, {GAP}"),
        ({"train": {"max_steps": 0}}, {"train": {"max_steps": 0}}, WORTH),
    ],
)
def test_a_gap_is_a_worth_only_if_dev_chose_both_rates_from_the_same(tmp_path, model, twin, said):
    text = twins(tmp_path, model, twin)
    assert said in text
    assert ("Pre-training was worth" in text) == ("To measure what" not in text) == (said == WORTH)


def test_a_gap_is_no_worth_if_one_seed_did_not_learn(tmp_path):
    text = twins(tmp_path, tuned(0.003), tuned(0.003), twin_dev=(1, 1, 0))
    assert f"- {GAP}" in text and "Pre-training was worth" not in text
    assert "give t5 and twin more steps, such as max_steps = 400." in text


@pytest.mark.parametrize("model", [{"train": {"learning_rate": 0.002}}, tuned(0.003, [1e-5, 1e-4, 0.003])])
def test_the_line_that_would_settle_it_is_toml_around_the_rate(tmp_path, model):
    text = twins(tmp_path, model, {"train": {"learning_rate": 0.002}})
    line = text.partition(" the line ")[2].splitlines()[0]
    assert tomllib.loads(line.removesuffix(".")) == {"tune": {"learning_rate": [0.001, 0.003, 0.01, 0.03]}}


def test_the_report_shows_the_trials_and_a_winner_at_the_edge(tmp_path):
    text = twins(tmp_path, tuned(0.003), tuned(0.01))
    assert "The best learning_rate of twin, 0.01, is at the edge of the range: it is the highest" in text
    assert "learning_rate of t5" not in text
    headstart.rebuild_report(tmp_path)
    assert (tmp_path / "tuning.csv").read_text().splitlines()[:3] == [
        "task,model,settings,seed,dev,chosen",
        "q,t5,learning_rate=0.001,0,0.5,False",
        "q,t5,learning_rate=0.003,0,0.9,True",
    ]
    assert "learning_rate=0.003" in (tmp_path / "report.html").read_text()


def test_a_sweep_is_chosen_on_dev_for_each_side(tmp_path):
    folder = Folder(tmp_path)
    scores = {"t5": [(0.9, 0.6), (0.8, 0.9), (0.7, 0.1)], "twin": [(0.6, 0.8), (0.7, 0.1), (0.8, 0.5)]}
    for (model, of_rates), settings in zip(scores.items(), (PRETRAINED, RANDOM), strict=True):
        for rate, (dev, test) in zip(RATES, of_rates, strict=True):
            name = f"{model}+learning_rate={rate}"
            folder.add(name, right_on(test, dev), settings=settings, train={"learning_rate": rate})
    text = str(folder.results())
    assert "dev exact_match" in text.splitlines()[1]
    assert "Of the 3 variants of twin, dev chooses twin+learning_rate=0.01, with exact_match 0.800." in text
    assert "t5+learning_rate=0.001 had the highest test exact_match, 0.600" in text
    assert "Pre-training was worth +10.0 points" in text and text.count(" points") == 1
    assert "Unequal" not in text and text.count("at the edge") == 2


def test_without_dev_a_sweep_has_no_winner(tmp_path):
    folder = Folder(tmp_path, splits=plain_rows(train=4, test=100))
    text = str(folder.add_seeds("m+layers=1", [0.5]).add_seeds("m+layers=2", [0.6]).results())
    assert "none of the 2 variants of m is chosen" in text and "highest" not in text


def test_a_line_through_sizes_is_one_line_whatever_each_size_chose(tmp_path):
    folder = Folder(tmp_path)
    for size, layers in ((4, 1), (8, 2)):
        splits, task = plain_rows(train=size, dev=100, test=100), f"q+train_size={size}"
        folder.add("m", right_on(0.5), task=task, splits=splits, **tuned(layers, [1, 2], "layers"))
    assert list(folder.results()._conclusions.lines["line"]) == ["m", "m"]
