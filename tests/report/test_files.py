"""What the report leaves in the output folder, and what it reads from there."""

import json
import shutil

import pytest

import headstart
from headstart.analysis import score_cache
from headstart.report import canvas
from headstart.store.run_folder import RunFolder
from tests.analysis.folders import Folder, curve_of, right_on


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path, baseline="b").add_seeds("a", [0.7]).add_seeds("b", [0.4])


@pytest.mark.parametrize("first_release", [False, True])
def test_outdated_files_are_removed_and_the_users_stay(folder, tmp_path, first_release):
    headstart.rebuild_report(tmp_path)
    stale, mine = tmp_path / "tables/q.comparisons.tex", tmp_path / "tables/paper.comparisons.tex"
    shutil.copy(stale, mine)
    if first_release:
        (tmp_path / ".report-files.json").unlink()
    else:
        (tmp_path / "tables/q.comparisons.md").write_text("edited")
    shutil.rmtree(tmp_path / "runs/q/b")
    folder.study |= {"baseline": None, "runs": []}
    folder.plan("a", 0)
    headstart.rebuild_report(tmp_path)
    assert (stale.exists(), mine.exists()) == (False, True)
    assert (tmp_path / "tables/q.comparisons.md").exists() != first_release
    assert len((tmp_path / "comparisons.csv").read_text().splitlines()) == 1


def test_the_list_of_written_files_cannot_delete_anything_else(folder, tmp_path):
    headstart.rebuild_report(tmp_path)
    digest = RunFolder(tmp_path / "runs/q/a/seed-0").predictions_hash("test")
    (tmp_path / ".report-files.json").write_text(
        json.dumps({"runs/q/a/seed-0/predictions/test.jsonl": digest})
    )
    assert headstart.rebuild_report(tmp_path).mean("q", "a", "test") == 0.7
    assert (tmp_path / "runs/q/a/seed-0/predictions/test.jsonl").exists()


def test_a_second_report_parses_no_predictions(folder, monkeypatch):
    first = folder.results()
    monkeypatch.setattr(RunFolder, "read_predictions", None)
    again = folder.results()
    assert str(again) == str(first)
    assert again.runs[0].splits["test"].shown == first.runs[0].splits["test"].shown


def test_new_predictions_replace_their_cached_scores(folder, tmp_path):
    folder.results()
    before = len(list(tmp_path.glob("cache/*")))
    assert folder.add("a", right_on(0.2)).results().mean("q", "a", "test") == 0.2
    assert len(list(tmp_path.glob("cache/*"))) == before


@pytest.mark.parametrize(
    "damage",
    [
        lambda data, other: data[: len(data) // 2],
        lambda data, other: data.replace(b"0.7", b"0.9"),
        lambda data, other: other,
    ],
)
def test_a_damaged_cache_gives_no_wrong_number(folder, tmp_path, damage):
    expected = str(folder.results())
    files = {path: path.read_bytes() for path in sorted(tmp_path.glob("cache/*"))}
    contents = list(files.values())
    for (path, data), other in zip(files.items(), contents[1:] + contents[:1], strict=True):
        path.write_bytes(damage(data, other))
    assert [path.read_bytes() for path in files] != contents
    assert str(folder.results()) == expected
    assert {path: path.read_bytes() for path in tmp_path.glob("cache/*")} == files


def test_a_cache_that_cannot_be_written_is_done_without(folder, monkeypatch):
    def refuse(path):
        raise PermissionError(path)

    folder.results()
    monkeypatch.setattr(score_cache, "replacing", refuse)
    assert folder.add("a", right_on(0.2)).results().mean("q", "a", "test") == 0.2


@pytest.mark.figures
def test_a_figure_is_drawn_again_only_when_it_would_differ(tmp_path, monkeypatch):
    drawn, render = [], canvas.render
    monkeypatch.setattr(canvas, "render", lambda *figure: drawn.append(figure) or render(*figure))

    def report(score):
        drawn.clear()
        Folder(tmp_path).add("m", right_on(0), curve=curve_of([0, 0], dev=[0, score]))
        headstart.rebuild_report(tmp_path)
        return len(drawn), (tmp_path / "figures/q.curves.pdf").read_bytes()

    _, first = report(0.5)
    assert report(0.5) == (0, first)
    (tmp_path / "figures/q.curves.pdf").write_text("damaged")
    assert report(0.5) == (2, first)
    assert report(0.6)[1] != first


def test_an_edited_file_is_never_lost_and_the_current_version_is_beside_it(folder, tmp_path):
    headstart.rebuild_report(tmp_path)
    table, sheet = tmp_path / "tables/q.scores.tex", tmp_path / "results.csv"
    written = table.read_text(), sheet.read_text()
    for path in (table, sheet):
        path.write_text("edited")
    for _ in range(2):
        headstart.rebuild_report(tmp_path)
        assert (table.with_suffix(".new.tex").read_text(), sheet.read_text()) == written
        assert [path.read_text() for path in (table, *tmp_path.glob("results.edited-*"))] == ["edited"] * 2
    table.unlink()
    headstart.rebuild_report(tmp_path)
    assert (table.read_text(), table.with_suffix(".new.tex").exists()) == (written[0], False)
