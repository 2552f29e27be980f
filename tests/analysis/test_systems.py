import json

import pytest

import headstart
from headstart import InputError
from headstart.analysis.statistics import holm
from headstart.analysis.systems import score_outputs
from headstart.tasks.example import Example
from headstart.tasks.task import Task


@pytest.fixture
def files(tmp_path):
    (tmp_path / "gold.tsv").write_text("".join(f"s{at}\t{at} ?\n" for at in range(10)))
    (tmp_path / "a.txt").write_text("".join(f"{at}?\n" for at in range(9)) + "\n")
    (tmp_path / "b.txt").write_text("no\n" * 7 + "7 ?\n8 ?\n9 ?\n\n\n")
    return [tmp_path / name for name in ("gold.tsv", "a.txt", "b.txt")]


def test_scores_and_an_exact_paired_test(files, cli):
    gold, a, b = files
    scores = json.loads(cli("score", "--gold", gold, "--pred", a, "--pred", b, "--json")[1])
    assert [(each["n"], each["metrics"]) for each in scores["systems"]] == [
        (10, {"exact_match": 0.9}),
        (10, {"exact_match": 0.3}),
    ]
    (comparison,) = scores["comparisons"]
    # Seven rows for a and one for b: twice the chance of at most one head in eight tosses.
    assert (comparison["difference"], comparison["p_value"]) == pytest.approx((0.6, 2 * 9 / 256))
    assert f"headstart:{headstart.__version__}" in scores["signature"]
    assert "0.9000 (9 of 10)" in cli("score", "--gold", gold, "--pred", a, "--pred", b)[1]


def test_identical_systems_get_p_1(files):
    assert headstart.score(files[0], [files[1], files[1]])["comparisons"][0]["p_value"] == 1


def test_outputs_in_memory_are_scored_as_files_are(files):
    gold, a, _ = files
    examples = [Example(f"s{at}", f"{at} ?") for at in range(10)]
    assert score_outputs(Task(), examples, [(str(a), a.read_text().splitlines())]) == headstart.score(gold, a)


def test_a_printed_interval_is_rounded_outwards(tmp_path, cli):
    """None right of 10,000 has the upper end 1 - 0.025 ** (1 / 10,000) = 0.00037."""
    (tmp_path / "gold.tsv").write_text("".join(f"a {at}\tb {at}\n" for at in range(10_000)))
    (tmp_path / "out.txt").write_text("no\n" * 10_000)
    printed = cli("score", "--gold", tmp_path / "gold.tsv", "--pred", tmp_path / "out.txt")[1]
    assert "(0 of 10,000) [0.0000, 0.0004]" in printed


def test_holm_by_hand():
    assert holm([0.01, 0.04, 0.03, 0.5]) == pytest.approx([0.04, 0.09, 0.09, 0.5])


def test_files_that_do_not_line_up_are_refused(files):
    gold, a, _ = files
    a.write_text("yes ?\n" * 9)
    with pytest.raises(InputError, match=r"9 predictions, but .* 10 rows"):
        headstart.score(gold, a)
    a.write_text(
        "".join(json.dumps({"source": f"s{9 - at}", "prediction": "yes ?"}) + "\n" for at in range(10))
    )
    with pytest.raises(InputError, match="same order"):
        headstart.score(gold, a)


def test_the_authors_published_counts(shared):
    gold, predictions = (
        shared / "syntax/question-en/question_have.test",
        shared / "predictions/question-en/mt5-random.test.txt",
    )
    metrics = headstart.score(gold, predictions, task="question-en")["systems"][0]["metrics"]
    assert (metrics["exact_match"], metrics["main_aux"]) == (0.1939, 0.6963)


def test_the_blogs_count_and_its_seen_questions(shared):
    predictions = shared / "predictions/geo/seq2seq.jsonl"
    (system,) = headstart.score(
        shared / "geo/geo.test", predictions, task="geo", train=shared / "geo/geo.train"
    )["systems"]
    assert (system["metrics"]["exact_match"], system["by_tag"]["seen"]["exact_match"]["n"]) == (
        193 / 280,
        104,
    )
