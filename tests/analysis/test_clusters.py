import json

import pytest

import headstart
from headstart import InputError
from headstart.tasks.example import Example
from tests.analysis.folders import Folder

ROWS = [
    (f"s {item} {condition}", f"t {item} {condition}", item, condition)
    for item in range(24)
    for condition in "abcd"
]
# Seven rows of four items: 2 / 2^7 over rows, and 2 / 2^4 over items.
WRONG = {"s 0 a", "s 0 b", "s 1 a", "s 1 b", "s 2 a", "s 2 b", "s 3 a"}
FORMS = {
    "gold.csv": "source,target,Item,condition\n" + "".join(f"{a},{b},{c},{d}\n" for a, b, c, d in ROWS),
    "gold.jsonl": "".join(json.dumps({"source": a, "target": b, "item": c}) + "\n" for a, b, c, _ in ROWS),
    "id.tsv": "id\tsource\ttarget\n\n" + "".join(f"{c}\t{a}\t{b}\n" for a, b, c, _ in ROWS),
    "bare.tsv": "".join(f"{a}\t{b}\ti{c}\n" for a, b, c, _ in ROWS),
}


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FORMS.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "a.txt").write_text("".join(f"{row[1]}\n" for row in ROWS))
    (tmp_path / "b.txt").write_text("".join("no\n" if row[0] in WRONG else f"{row[1]}\n" for row in ROWS))
    return tmp_path


@pytest.mark.parametrize(("gold", "column"), list(zip(FORMS, ("item", "item", "id", 3), strict=True)))
def test_score_tests_over_the_declared_clusters(files, cli, gold, column):
    command = "score", "--gold", gold, "--pred", "a.txt", "--pred", "b.txt", "--json"
    assert json.loads(cli(*command)[1])["comparisons"][0]["p_value"] == pytest.approx(2 / 2**7)
    scores = json.loads(cli(*command, "--columns", f"cluster={column}")[1])
    assert scores["comparisons"][0]["p_value"] == pytest.approx(2 / 2**4)
    assert scores["systems"][0]["intervals"]["exact_match"] == pytest.approx([0.025 ** (1 / 24), 1])


def test_a_cluster_that_is_no_column_of_its_own_is_refused(files):
    with pytest.raises(InputError, match="'itme' as the cluster"):
        headstart.score("gold.csv", "a.txt", columns={"cluster": "itme"})
    with pytest.raises(InputError, match="line 1: column 1 is both"):
        headstart.score("bare.tsv", "a.txt", columns={"cluster": 1})


def test_a_study_tests_over_them_and_its_training_file_needs_none(files):
    (files / "train.tsv").write_text("t 1\tyes\nt 2\tno\n")
    (files / "f.py").write_text(
        "def a(sources): return ['t' + each[1:] for each in sources]\n"
        f"def b(sources): return ['t' + each[1:] * (each not in {WRONG}) for each in sources]\n"
    )
    study = {
        "baseline": "b",
        "tasks": {"q": {"train": "train.tsv", "test": "gold.csv", "columns": {"cluster": "item"}}},
        "models": {name: {"kind": "function", "function": f"f.py:{name}"} for name in "ab"},
    }
    results = headstart.run(study, out="out")
    assert results.frame("comparisons")["p_value"].tolist() == pytest.approx([2 / 2**4])
    assert "each cluster counts as one item" in str(results)
    assert "item=3," in (files / "out/results_by_tag.csv").read_text()


@pytest.mark.parametrize(
    ("use", "tags"),
    [
        ("blimp", [f"paradigm={each}" for each in "abcd"]),
        ("minimal-pairs", [f"paradigm={each}" for each in "abcd"]),
        ("cogs", ["cp_recursion", "pp_recursion", "active_to_passive", "type=prim_to_inf_arg"]),
    ],
)
def test_paradigms_and_cases_are_clusters_in_an_old_folder(tmp_path, use, tags):
    rows = [Example(f"{tag} {at}", "good", tags=(tag, "all")) for tag in tags for at in range(50)]
    folder = Folder(tmp_path, use, {"test": rows}, baseline="b")
    folder.add("a", lambda row: row.target, seeded=False)
    folder.add("b", lambda row: row.source if row.source.endswith("0") else row.target, seeded=False)
    (row,) = folder.rows("comparisons")
    assert (row["difference"], row["p_value"]) == pytest.approx((0.1, 2 / 2**4))
    headstart.rebuild_report(tmp_path)
    within_one = f"1.000 [{int(100 * 0.025 ** (1 / 50)) / 100}, 1.00]"
    assert within_one in (tmp_path / "tables/q.tags-test.md").read_text()
