"""The manual's tables of results against the files in docs/results."""

import re

import pandas as pd
import pytest

import headstart
from tools import measures, results

TABLE = re.compile(r"^(.*\|.*)\n[ :|-]*-[ :|-]*\n((?:.*\|.*\n?)+)", re.MULTILINE)
FIGURE = re.compile(r"[*`+-]*\d[\d.,]*[%*`]*( *([\[(±]|to |of ).*)?")
SCORE = re.compile(r"_match|exact|accuracy|main_aux|object_noun", re.IGNORECASE)
# A column of figures counts as scores unless its table's header says that they are something else.
NOT_SCORES = re.compile(
    r"/s\b|seconds|\bms\b|MiB|Xeon|\bratio\b"  # speed and memory
    r"|\b(default|limit|exit status|difference)\b|^\W*\| file"  # settings, checks and numbered steps
    r"|\| train \||\| rows \|"  # sizes of data
    r"|interval|\| edit \|",  # the simulation, and an example of edits.csv
    re.IGNORECASE,
)


def unrecorded(page):
    """Return the header of each table of scores that is written by hand."""

    def cells(line):
        return [cell.strip() for cell in line.strip().strip("|").split("|")]

    found = []
    for header, body in TABLE.findall(results.BLOCK.sub("", page)):
        for name, *column in zip(cells(header), *map(cells, body.splitlines()), strict=False):
            figures = sum(bool(FIGURE.fullmatch(cell)) for cell in column)
            if 2 * figures > sum(map(bool, column)) and (SCORE.search(name) or not NOT_SCORES.search(header)):
                found.append(header)
                break
    return found


def test_every_table_of_scores_has_a_recorded_file():
    pages = [results.ROOT / "README.md", *(results.ROOT / "docs").rglob("*.md")]
    found = [(page.name, header) for page in pages for header in unrecorded(page.read_text(encoding="utf-8"))]
    assert not found, "Record the runs with tools.results, or add to NOT_SCORES if these are no scores."


@pytest.mark.parametrize(
    "table",
    [
        "| model | gen main_aux |\n| --- | ---: |\n| lstm | 0.457 [0.42, 0.49] |\n",
        "| corpus | lstm | bert |\n|---|---|---|\n| GEO | | **70%** |\n",
        "model | GEO, of 119\n:-- | --:\nlstm | 99\n",
        "| Training | exact match | Peak MiB |\n|---|---|---|\n| LoRA | 0.85 | 2,938 |",
    ],
)
def test_a_table_of_scores_is_found_unless_it_is_built(table):
    assert unrecorded(f"Text.\n\n{table}") == table.splitlines()[:1]
    assert not unrecorded(f"<!-- results s: test exact_match -->\n{table}<!-- end -->")


def test_every_image_is_shown():
    pages = [results.ROOT / "README.md", *(results.ROOT / "docs").glob("*.md")]
    text = "".join(page.read_text(encoding="utf-8") for page in pages)
    assert set(re.findall(r"images/(\S+)\)", text)) == {
        path.name for path in (results.ROOT / "docs/images").iterdir()
    }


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
    scores = ["gen main_aux", "test exact_match"]
    header, _, *body = results.table("mueller-2022-small", rows, scores).splitlines()
    assert header.endswith("| gen main_aux | each seed | published | test exact_match | published |")
    # The paper's Tables 4 and 3 give 0.11 and 0.95.
    row = "| question-en | lstm | 2 | 0.200 | 0.100, 0.300 | 0.110 | 0.900 | 0.950 |"
    assert body == [row, "", "Commit one, on an abacus, in bf16."]


def test_a_probe_table_has_the_mean_of_each_seed_at_its_best_held_out_layer():
    scores = {
        0: [(0.9, 0.5), (0.8, 0.7)],
        1: [(0.1, 0.9), (0.2, 0.3)],
    }  # seed -> each layer's held-out and gen
    rows = pd.DataFrame(
        [
            ("t", "m", seed, "trained", layer, split, "uuas", value)
            for seed, layers in scores.items()
            for layer, pair in enumerate(layers)
            for split, value in zip(("held-out", "gen"), pair, strict=True)
        ],
        columns=["task", "model", "seed", "weights", "layer", "split", "metric", "value"],
    )
    assert "| t | m | 0.40 |" in measures.probe_table(rows, ["gen"]).markdown()


def test_only_the_named_curve_is_recorded(tmp_path):
    (tmp_path / "docs/results").mkdir(parents=True)
    (tmp_path / "docs/page.md").write_text("<!-- curves s.curves: gen main_aux, 2=0.5 -->\n<!-- end -->\n")
    (tmp_path / "README.md").touch()
    sizes = {f"{split}_size": 4 for split in ("train", "dev", "test", "gen")}
    study = {
        "seeds": [0],
        "tasks": {"question-en": {"use": "question-en", **sizes}},
        "train": {"max_steps": 4, "eval_every": 2, "curve_splits": ["dev", "gen"]},
        "models": {"m": {"kind": "lstm", "hidden_size": 8, "max_output_tokens": 3}},
    }
    headstart.run(study, tmp_path / "out")
    results.add("s", [tmp_path / "out"], "0000001", "an abacus", "", tmp_path, curve="gen main_aux")
    rows = results.read("s.curves", tmp_path)
    assert rows[["step", "split", "metric"]].values.tolist() == [
        [2, "gen", "main_aux"],
        [4, "gen", "main_aux"],
    ]
    assert b"published" in results.built(tmp_path)[tmp_path / "docs/images/s.curves.svg"]
