"""The manual's tables of results against the files in docs/results."""

import pandas as pd

import headstart
from tools import results


def test_the_manual_agrees_with_its_recorded_runs():
    pages = {path: data for path, data in results.built().items() if path.suffix == ".md"}
    shown = {match[3] for data in pages.values() for match in results.BLOCK.finditer(data.decode())}
    assert shown == {path.stem for path in (results.ROOT / "docs/results").glob("*.csv")} != set()
    for path, data in pages.items():
        assert path.read_text(encoding="utf-8") == data.decode(), "Run: python -m tools.results build"


def test_runs_are_added_once_and_shown_with_their_deviation(tmp_path):
    (tmp_path / "docs/results").mkdir(parents=True)
    (tmp_path / "README.md").write_text("<!-- results s: test exact_match -->\nstale\n<!-- end -->\n")
    (tmp_path / "test.tsv").write_text("a\ta\nb\tc\nd\te\nf\tg\n")
    study = {
        "tasks": {"t": {"test": tmp_path / "test.tsv"}},
        "models": {"m": {"kind": "function", "function": list}},
    }
    headstart.run(study, tmp_path / "out")
    for commit in ("0000001", "0000002"):
        results.add("s", [tmp_path / "out"], commit, "an abacus", "four rows", tmp_path)
    page = results.built(tmp_path)[tmp_path / "README.md"].decode()
    assert "| t | m | 1 | 0.250 |\n\nDeviations: four rows. Commit 0000002, on an abacus, in fp32." in page
    assert "stale" not in page


def test_only_the_named_tags_are_recorded(tmp_path):
    (tmp_path / "docs/results").mkdir(parents=True)
    (tmp_path / "test.tsv").write_text(
        "source\ttarget\tcase\na\ta\teasy\nb\tc\teasy\nd\te\thard\nf\tg\thard\n"
    )
    study = {
        "tasks": {"t": {"test": tmp_path / "test.tsv"}},
        "models": {"m": {"kind": "function", "function": list}},
    }
    headstart.run(study, tmp_path / "out")
    results.add("s", [tmp_path / "out"], "0000001", "an abacus", "", tmp_path, tags=["case=easy"])
    rows = results.read("s", tmp_path).set_index("metric")["value"].filter(like="exact_match")
    assert rows.to_dict() == {"exact_match": 0.25, "case=easy exact_match": 0.5}


def test_a_table_has_the_runs_with_its_first_score_and_every_published_figure():
    rows = pd.DataFrame(
        [
            ("question-en", 0, "gen", "main_aux", 0.1, "one"),
            ("question-en", 1, "gen", "main_aux", 0.3, "one"),
            ("question-en", 0, "test", "exact_match", 1.0, "one"),
            ("question-en", 1, "test", "exact_match", 0.8, "one"),
            ("passive-en", 0, "test", "exact_match", 0.5, "other"),
        ],
        columns=["task", "seed", "split", "metric", "value", "commit"],
    ).assign(model="lstm", verdict="", caveat="", deviation="", hardware="an abacus; threads: 1; bf16")
    header, _, *body = results.table("mueller-2022", rows, ["gen main_aux", "test exact_match"]).splitlines()
    assert header.endswith("| gen main_aux | each seed | published | test exact_match | published |")
    # The paper's Tables 4 and 3 give 0.11 and 0.95.
    row = "| question-en | lstm | 2 | 0.200 | 0.100, 0.300 | 0.110 | 0.900 | 0.950 |"
    assert body == [row, "", "Commit one, on an abacus, in bf16."]
