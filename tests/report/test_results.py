"""`Results` as DataFrames, in the terminal and in a notebook."""

import json
import subprocess
import sys
from dataclasses import replace

import pandas as pd
import pytest

import headstart
from tests.analysis.folders import Folder, curve_of, plain_rows, right_on


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    folder = Folder(
        tmp_path_factory.mktemp("swept"), splits=plain_rows(train=4, dev=100, gen=100), baseline="b"
    )
    for task, gain in (("q+disambiguating=0", 0), ("q+disambiguating=8", 0.3)):
        for model, score in (("a+attention=none", 0.1), ("a+attention=content", 0.2), ("b", 0.5)):
            folder.add(model, right_on(score + gain), task=task, curve=curve_of([0.1, score + gain]))
    return folder.path, headstart.rebuild_report(folder.path)


@pytest.mark.parametrize("name", ["results", "curves", "comparisons", "verdicts"])
def test_a_frame_is_its_file_with_a_column_for_each_factor(swept, name):
    out, results = swept
    frame, file = results.frame(name), pd.read_csv(out / f"{name}.csv")
    assert list(frame) == [*file, "disambiguating", "attention"]
    pd.testing.assert_frame_equal(frame[list(file)].replace("", float("nan")), file, check_dtype=False)
    assert set(zip(frame["task"], frame["disambiguating"], strict=True)) == {
        (f"q+disambiguating={n}", n) for n in (0, 8)
    }
    assert set(frame["attention"].dropna()) == {"none", "content"}


def test_the_frame_of_predictions_has_texts_and_scores(swept):
    frame = swept[1].frame("predictions").query("split == 'gen' and attention == 'none'")
    assert frame.groupby("disambiguating")["exact_match"].mean().to_dict() == {0: 0.1, 8: 0.4}
    assert frame.iloc[10][["source", "target", "prediction"]].tolist() == ["gen 10", "yes", "no"]
    with pytest.raises(headstart.InputError, match="Did you mean 'verdicts'"):
        swept[1].frame("verdict")


def test_every_swept_factor_gets_a_plot(swept):
    assert {path.name for path in swept[0].glob("figures/*sweep*.pdf")} == {
        "q.sweep-disambiguating.pdf",
        *(f"q+disambiguating={n}.sweep-attention.pdf" for n in (0, 8)),
    }


def test_a_study_with_no_finished_run_has_empty_frames(tmp_path):
    Folder(tmp_path, baseline="m", published={"q": {"m": {"gen main_aux": 0.5}}}).plan("m", 0)
    results = headstart.rebuild_report(tmp_path)
    assert "m, seed 0: pending" in str(results)
    for name in ("results", "curves", "predictions", "comparisons", "verdicts"):
        assert results.frame(name).empty and "model" in results.frame(name)


def test_the_notebook_table_is_escaped(tmp_path):
    html = Folder(tmp_path).add("m", right_on(0.5), caveat="<script>").results()._repr_html_()
    assert "0.500 [0.39, 0.61]</td>" in html  # 0.398 to 0.602
    assert "&lt;script&gt;" in html and "<script>" not in html


def test_a_task_needs_no_train_no_dev_and_no_exact_match(tmp_path):
    folder = Folder(tmp_path, splits=plain_rows(test=10), baseline="b")
    data = {"judge": "own", "trains": False, "headline": ["pair_accuracy"]}
    for model, score in (("a+revision=step1", 0), ("a+revision=main", 1), ("b", 0)):
        curve = [(0, "test", "pair_accuracy", "", score, 10)]
        folder.add(model, right_on(0), scores={"pair_accuracy": score}, data=data, steps=0, curve=curve)
    results = headstart.rebuild_report(tmp_path)
    assert "a+revision=main had the highest test pair_accuracy, 1.000 [0.69, 1.00]" in str(results)
    assert results.frame("comparisons")["difference"].tolist() == [0, 1]
    assert (tmp_path / "figures/q.sweep-revision.pdf").exists()


def test_seeds_may_differ_in_their_splits(tmp_path):
    early = Folder(tmp_path / "early").add_seeds("a", [0.2]).add_seeds("b", [0.1])
    late = Folder(tmp_path / "late", splits=plain_rows() | plain_rows(extra=100)).add(
        "a", right_on(0.4), seed=1
    )
    results = headstart.Results("study", "b", [*early.results().runs, *late.results().runs])
    assert "a has extra scores for only 1 seed." in str(results)
    assert results.frame("comparisons")["split"].tolist() == ["test"]


def test_each_tag_has_an_interval_over_its_own_rows(tmp_path):
    splits = plain_rows()
    splits["test"] = [replace(row, tags=("all", f"part-{at // 25}")) for at, row in enumerate(splits["test"])]
    headstart.rebuild_report(Folder(tmp_path, splits=splits).add("m", right_on(0.3)).path)
    assert (tmp_path / "tables/q.tags-test.md").read_text().splitlines()[2:5] == [
        "| all | 100 | 0.300 [0.21, 0.40] |",  # 0.212 to 0.400
        "| part-0 | 25 | 1.000 [0.86, 1.00] |",  # from 0.025 ** (1 / 25)
        "| part-1 | 25 | 0.200 [0.06, 0.41] |",  # 0.068 to 0.407
    ]


def test_forced_choice_is_shown_only_beside_its_controls(tmp_path):
    controls = {"forced_choice_untrained": 0.5, "forced_choice_no_source": 0}
    folder = Folder(tmp_path).add("old", right_on(0), scores={"forced_choice": 0.75})
    text = str(folder.add("new", right_on(0), scores={"forced_choice": 1} | controls).results())
    assert "new test 1.000 [0.96, 1.00] 0.500 [0.39, 0.61] 0.000 [0.00, 0.04]" in " ".join(text.split())
    assert "not shown for old: it cannot be read without its controls" in text
    assert "0.75" not in text


def test_a_published_mean_stands_beside_ours_over_the_checkpoints_that_had_learned(tmp_path):
    published = {"q": {"m": {"gen exact_match": 0.11}}}
    folder = Folder(tmp_path, splits=plain_rows(train=4, dev=100, gen=100), published=published)
    folder.add("m", right_on(0.9), curve=curve_of([0, 0.7, 0.9], dev=[0.2, 1, 1]))
    assert "m gen exact_match 0.900 0.800 0.110" in " ".join(str(folder.results()).split())


def test_light_commands_load_neither_torch_nor_pandas(tmp_path):
    sizes = [f"--set={split}_size=2" for split in ("train", "dev", "test", "gen")]
    commands = [
        ["--help"],
        ["data", "question-en", "--out", str(tmp_path), *sizes],
        ["transform", "question-en"],
    ]
    code = f"""
import sys
from headstart.cli import main
for sys.argv[1:] in {json.dumps(commands)}:
    try:
        main()
    except SystemExit as stop:
        assert not stop.code
assert not {{"torch", "pandas"}} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", code], input=b"", check=True)
