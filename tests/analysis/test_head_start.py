from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
import pytest

import headstart
from headstart.analysis.head_start import examples_needed
from headstart.tasks.example import Example
from tests.analysis.folders import Folder, plain_rows, right_on
from tests.analysis.simulation import simulate_head_start


def sweep(folder, curves, *, test=100, dev=1, steps=lambda size: 100, **record):
    for model, curve in curves.items():
        for size, score in curve.items():
            splits = plain_rows(train=size, dev=100, test=test)
            # As in a parsing task, the tags of the same test rows depend on the training rows.
            splits["test"] = [
                replace(row, tags=("seen",) * (at < size)) for at, row in enumerate(splits["test"])
            ]
            data = {"settings": {"train_size": size}}
            task = f"q+train_size={size}"
            folder.add(
                model, right_on(score, dev), task=task, splits=splits, steps=steps(size), data=data, **record
            )
    return folder


def table(folder):
    text = str(folder.results()).partition("q: the head start")[2].partition("\n\n")[0]
    return [" ".join(line.split()) for line in text.splitlines()[3:]]


@pytest.mark.parametrize(
    ("score", "needed"), [(0.1, 0), (0.4, 200), (0.6, 400), (0.65, 1600 * 4**0.5), (0.9, np.inf)]
)
def test_examples_needed_by_hand(score, needed):
    assert examples_needed([100, 400, 1600, 6400], np.array([0.2, 0.6, 0.5, 0.8]), score) == pytest.approx(
        needed
    )


def test_the_head_start_has_a_figure_or_a_bound(tmp_path):
    folder = sweep(
        Folder(tmp_path, baseline="lstm"), {"lstm": {100: 0.2, 400: 0.6}, "bert": {100: 0.4, 400: 1}}
    )
    near, far, *notes = table(folder)
    assert near.startswith("bert lstm test 100 0.400 200 ")
    assert 100 < int(near.split()[-3]) < 200 < int(near.split()[-1]) < 400
    assert far == "bert lstm test 400 1.000 more than 400 more than 400"
    assert "steps" not in " ".join(notes)
    assert "bert reached test exact_match 0.400 with 100 examples. lstm (baseline) needs 200" in str(
        folder.results()
    )


def test_the_finding_prefers_a_size_at_which_the_model_learned(tmp_path):
    folder = sweep(Folder(tmp_path, baseline="lstm"), {"lstm": {100: 0.2, 400: 0.6}, "bert": {400: 0.4}})
    sweep(folder, {"bert": {100: 0.3}}, dev=0.1)
    assert "0.400 with 400 examples. lstm (baseline) needs 200" in " ".join(str(folder.results()).split())


@pytest.mark.parametrize("clusters", [None, [50] * 12])
def test_its_interval_covers_the_truth(clusters):
    assert simulate_head_start(5, 40, clusters, quirks=0.5) >= 0.9


def test_close_seeds_give_a_narrow_interval_on_gen_and_clusters_a_wider_one(tmp_path):
    """With 100 examples, bert scores what lstm does with 400."""
    ends = {}
    for width in (1, 50):
        gen = [Example(f"gen {at}", "yes", cluster=str(at // width)) for at in range(500)]
        folder = Folder(tmp_path / str(width), baseline="lstm")
        for size, seed in product((100, 400, 1600), range(5)):
            splits, task = plain_rows(train=size, dev=10) | {"gen": gen}, f"q+train_size={size}"
            share = {100: 0.2, 400: 0.5, 1600: 0.8}[size] + (seed - 2) / 100
            folder.add("lstm", right_on(share, rows=500), seed, task=task, splits=splits)
            if size == 100:
                other_half = right_on(share + 0.3, rows=500)
                folder.add("bert", partial(_backwards, other_half), seed, task=task, splits=splits)
        row = table(folder)[0].split()
        assert row[:6] == ["bert", "lstm", "gen", "100", "0.500", "400"]
        ends[width] = " ".join(row[6:])
    low, high = map(int, ends[1].split(" to "))
    assert 230 < low < 400 < high < 700
    assert ends[50] == "at most 100 to more than 1,600"


def _backwards(answer, row):
    split, at = row.source.split()
    return answer(replace(row, source=f"{split} {499 - int(at)}"))


@pytest.mark.parametrize(("score", "limit"), [(1, "ceiling"), (0, "floor")])
def test_there_is_no_number_at_a_ceiling_or_a_floor(tmp_path, score, limit):
    curve = {10: score, 100: score}
    folder = sweep(Folder(tmp_path, baseline="lstm"), {"lstm": curve, "bert": curve})
    assert table(folder)[:2] == [f"bert lstm test {size} {score}.000 ({limit}) -" for size in curve]


def test_a_model_that_reaches_the_ceiling_sooner_has_a_head_start(tmp_path):
    """Halfway from 0.9 to 1 lies halfway from 100 to 400 on a log scale."""
    curves = {"lstm": {25: 0.1, 100: 0.9, 400: 1}, "bert": {25: 0.99, 400: 1}}
    folder = sweep(Folder(tmp_path, baseline="lstm"), curves)
    early, late, *_ = table(folder)
    assert early.startswith("bert lstm test 25 0.990 200 to reach 0.95 ")
    assert late == "bert lstm test 400 1.000 (ceiling) -"
    assert "with 25 examples. lstm (baseline) needs 200 to reach 0.95:" in " ".join(
        str(folder.results()).split()
    )


def test_the_findings_describe_the_size_at_which_both_models_ran(tmp_path):
    folder = sweep(Folder(tmp_path, baseline="lstm"), {"lstm": {100: 0.2, 400: 0.6}, "bert": {100: 0.4}})
    text = " ".join(str(folder.results()).split())
    assert "q+train_size=100 (one of 2 variants):" in text
    assert "bert scored +20.0 points of test exact_match against lstm" in text


def test_a_sweep_that_also_changed_the_steps_is_warned_of(tmp_path):
    curves = {"lstm": {100: 0.2, 400: 0.6}, "bert": {100: 0.4, 400: 0.9}}
    folder = sweep(Folder(tmp_path, baseline="lstm"), curves, steps=lambda size: size // 32)
    assert table(folder)[-1].startswith("Warning: the number of steps also changed")


@pytest.mark.parametrize("change", [{"train": {"max_steps": 80}}, {"test": 101}])
def test_runs_share_a_curve_only_if_all_else_agrees(tmp_path, change):
    folder = sweep(
        Folder(tmp_path, baseline="lstm"), {"lstm": {50: 0.1, 200: 0.3}, "bert": {50: 0.2, 200: 0.5}}
    )
    sweep(folder, {"lstm": {100: 0.7, 400: 0.9}, "bert": {100: 0.8, 400: 0.94}}, **change)
    rows = table(folder)
    assert rows[0].startswith("bert lstm test 50 0.200 100 ")
    assert rows[1].startswith("bert lstm test 200 0.500 more than 200 ")
    assert rows[2].startswith("bert (2) lstm (2) test 100 0.")
    headstart.rebuild_report(tmp_path)
    assert "A name with a number marks runs that differ" in (tmp_path / "report.html").read_text()


def test_a_split_that_only_some_sizes_have_does_not_part_them(tmp_path):
    """As when a size is added to a folder from before the split `challenge` existed."""
    folder = sweep(Folder(tmp_path, baseline="lstm"), {"lstm": {100: 0.2}, "bert": {100: 0.4}})
    splits, data = plain_rows(train=400, dev=100, test=100, challenge=5), {"settings": {}}
    folder.add("lstm", right_on(0.6), task="q+train_size=400", splits=splits, data=data)
    assert table(folder)[0].startswith("bert lstm test 100 0.400 200 ")


def test_a_baseline_that_did_not_learn_is_named_and_a_function_is_left_out(tmp_path):
    folder = sweep(Folder(tmp_path, baseline="lstm"), {"bert": {100: 0.4, 400: 0.9}})
    sweep(folder, {"lstm": {100: 0.2, 400: 0.6}}, dev=0.1)
    sweep(folder, {"rule": {100: 0.5, 400: 0.5}}, seeded=False)
    lines = table(folder)
    assert "lstm did not learn the task with 100, 400 examples, in one or more seeds." in lines
    assert not [line for line in lines if line.startswith("rule")]
