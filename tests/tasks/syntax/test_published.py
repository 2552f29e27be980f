"""The built-in tasks against the files of Mueller et al. (2022) and McCoy et al. (2020)."""

import json
import re
import runpy
from collections import Counter
from pathlib import Path

import pytest

from headstart.tasks.builtin import builtin_task
from headstart.tasks.example import Example
from headstart.tasks.task import DataSettings

FILES = {
    "question-en": "syntax/question-en/question_have",
    "question-de": "syntax/question-de/question_have_can.de",
    "passive-en": "syntax/passive-en/passiv_en_nps",
    "passive-de": "syntax/passive-de/passiv_de_nps",
    "question-do-en": "mccoy/question",
    "tense-en": "mccoy/tense",
}
TUTORIAL = Path(__file__).parents[3] / "examples" / "do-questions" / "task.py"
FUNCTION_WORDS = {
    "R": "who|that|,",
    "P": "above|around|behind|below|by|near|upon|with|bei|hinter|neben|unter|über",
    "A": "(has|have|does|do)(n't)?|hat|haben|kann|können",
}


def read(path):
    rows = []
    for line in Path(path).read_text(encoding="utf-8").splitlines():
        marked, target = line.split("\t")
        source, marker = marked.rsplit(" ", 1)
        rows.append(Example(source, target, marker))
    return rows


def published(shared, name, split):
    return read(shared / f"{FILES[name]}.{split}")


@pytest.mark.parametrize("name", FILES)
def test_transform_gives_every_published_target(shared, name):
    task = builtin_task(name)
    for split in ("dev", "gen") if "mccoy" in FILES[name] else ("dev", "test", "gen"):
        for row in published(shared, name, split):
            assert task.transform(f"{row.source} {row.marker}") == row.target


def test_move_last_is_right_on_the_published_generalisation_rows_but_not_on_dev(shared):
    task = builtin_task("question-en")
    for split, accuracy in (("dev", 0.76), ("gen", 1)):
        rows = [row for row in published(shared, "question-en", split)[:1000] if row.marker == "quest"]
        right = [task.rival_outputs(row)["move-last"] == row.target for row in rows]
        assert sum(right) / len(rows) == pytest.approx(accuracy, abs=0.005)


def test_agree_first_noun_is_right_on_most_published_generalisation_rows(shared):
    task, rows = builtin_task("tense-en"), published(shared, "tense-en", "gen")
    judged = [task.judge(row, task.rival_outputs(row)["agree-first-noun"]).scores for row in rows]
    assert all(scores["main_verb"] for scores in judged)
    assert 0.6 < sum(scores["exact_match"] for scores in judged) / len(rows) < 0.8


def test_the_tutorial_gives_every_published_target(shared):
    task = runpy.run_path(str(TUTORIAL))["do_questions"]()
    for row in read(shared / "mccoy/question.dev") + read(shared / "mccoy/question.gen"):
        assert task.transform(f"{row.source} {row.marker}") == row.target


def test_the_published_predictions_get_the_published_scores(shared):
    task = builtin_task("question-en")
    predictions = (shared / "predictions/question-en/mt5-random.test.txt").read_text().splitlines()
    rows = published(shared, "question-en", "test")
    judged = [task.judge(row, prediction) for row, prediction in zip(rows, predictions, strict=True)]
    assert sum(judgement.scores["exact_match"] for judgement in judged) == 1939
    assert sum(judgement.scores["main_aux"] for judgement in judged) == 6963
    assert sum(judgement.category == "correct" for judgement in judged) == 1939


def test_the_linear_rule_gets_the_object_noun_where_it_equals_the_second_noun(shared):
    task = builtin_task("passive-en")
    rows = map(task.annotate, published(shared, "passive-en", "gen"))
    assert sum(task.judge(row, row.rivals["move-second"]).scores["object_noun"] for row in rows) == 379


@pytest.mark.parametrize("name", FILES)
def test_the_rival_fits_published_training_rows_and_no_generalisation_row(shared, name):
    task = builtin_task(name)
    for row in map(task.annotate, published(shared, name, "dev")):
        assert list(row.rivals.values()) == ([] if row.marker in ("decl", "PAST") else [row.target])
    for row in map(task.annotate, published(shared, name, "gen")[:500]):
        assert row.target not in row.rivals.values()
        assert {"rc-on-subject", "pp-on-subject"} & set(row.tags)


def shape(row):
    """A sentence's structure, read off its function words without a parser."""
    kinds = [[k for k, words in FUNCTION_WORDS.items() if re.fullmatch(words, w)] for w in row.source.split()]
    return "".join(kind[0] if kind else "-" for kind in kinds)


@pytest.mark.parametrize("name", FILES)
def test_generated_rows_have_the_published_words_and_structures(shared, name):
    task = builtin_task(name)
    ours = task.splits(DataSettings(train_size=1, dev_size=1, test_size=3000, gen_size=2000))
    theirs = {"test": published(shared, name, "dev" if "mccoy" in FILES[name] else "test")[:5000]}
    theirs["gen"] = published(shared, name, "gen")[:2000]

    def vocabulary(splits):
        rows = [*splits["test"], *splits["gen"]]
        return {word for row in rows for word in f"{row.source} {row.target}".split()}

    assert vocabulary(ours) == vocabulary(theirs)
    for split, marker in (("test", task.markers[0]), ("test", task.markers[1]), ("gen", task.markers[1])):
        a, b = (Counter(shape(r) for r in s[split] if r.marker == marker) for s in (ours, theirs))
        assert max(abs(a[key] / a.total() - b[key] / b.total()) for key in a | b) < 0.05


def test_the_mixed_language_file_is_recognised_as_german(shared):
    task = builtin_task("passive-en-de")
    for line in (shared / "syntax/zero-shot/passiv_de_nps.dev.lang_id.json").read_text().splitlines():
        row = json.loads(line)["translation"]
        assert task.annotate(Example(row["src"], row["tgt"], "decl")).language == "de"
