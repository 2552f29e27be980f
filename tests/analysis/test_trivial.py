import pytest

import headstart
from headstart.analysis.trivial import CHANCE, SHORTER, trivial_scores
from headstart.tasks.example import Example
from headstart.tasks.scoring import Predicted
from headstart.tasks.task import Task
from tests.analysis.folders import Folder
from tests.toys import LSTM

# The good sentence is the longer in 90 pairs, and as long in 10.
PAIRS = [Example(f"bad {at}", f"{'yes' if at < 10 else 'a good'} {at}", tags=("x",)) for at in range(100)]


def prefers_good(count):
    return lambda row: row.target if int(row.source.split()[1]) < count else row.source


def test_a_forced_choice_has_the_chance_of_its_distinct_outputs():
    row = Example("s", "a b", rivals={"same": "a b", "one": "b a", "two": "b a", "long": "a b c"})
    predicted = [
        Predicted(row, "", log_probs=dict.fromkeys(scored, -1.0))
        for scored in (("target", "one", "two", "long"), ("target", "long"))
    ]
    found = trivial_scores(Task(), predicted)
    assert [*found[CHANCE + "forced_choice"], *found[SHORTER + "forced_choice"]] == pytest.approx(
        [1 / 3, 1 / 2, 1 / 2, 1]
    )


@pytest.mark.parametrize(
    ("twin", "worth"),
    [(0, "+31.0 points of test pair_accuracy to lm, against chance"), (52, "+29.0 points")],
)
def test_pairs_are_shown_beside_chance_and_length(tmp_path, twin, worth):
    folder = Folder(tmp_path, "minimal-pairs", {"test": PAIRS})
    for name, weights, right in (("lm", "pretrained", 81), ("twin", "random", twin)):
        folder.add(name, prefers_good(right), settings={"features": {"checkpoint": "t5", "weights": weights}})
    lines = [" ".join(line.split()) for line in str(headstart.rebuild_report(tmp_path)).splitlines()]
    assert {"(chance) - 0.500", "(prefer the shorter) - 0.050"} <= set(lines)
    (sentence,) = (line for line in lines if f"Pre-training was worth {worth}" in line)
    assert sentence.endswith("Chance is 0.500, and preferring the shorter sentence gives 0.050.")
    assert "| 0.500 | 0.050 |" in (tmp_path / "tables/q.tags-test.md").read_text()
    assert "(prefer the shorter)" in (tmp_path / "tables/q.seeds.md").read_text()


def test_score_shows_them_too(tmp_path, cli):
    gold, output = tmp_path / "pairs.csv", tmp_path / "out.txt"
    gold.write_text("sentence_good,sentence_bad\n" + "".join(f"{row.target},{row.source}\n" for row in PAIRS))
    output.write_text("".join(f"{row.target}\n" for row in PAIRS))
    printed = " ".join(cli("score", "--task", "minimal-pairs", "--gold", gold, "--pred", output)[1].split())
    assert "(chance) 0.5000 (prefer the shorter) 0.0500" in printed


def test_forced_choice_is_shown_beside_them(tmp_path):
    """A question with the first auxiliary fronted has as many words and letters as the right one."""
    task = {"use": "question-en", "train_size": 16, "dev_size": 4, "test_size": 4, "gen_size": 8}
    study = {"tasks": {"q": task | {"challenge_size": 4}}, "models": {"m": LSTM}, "train": {"max_steps": 0}}
    table = str(headstart.run(study, tmp_path)).partition("Forced choice\n")[2].splitlines()
    assert table[0].split()[-4:] == ["chance", "prefer", "the", "shorter"]
    assert table[2].split()[:2] + table[2].split()[-2:] == ["m", "gen", "0.500", "0.500"]
