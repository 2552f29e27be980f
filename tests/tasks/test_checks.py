from dataclasses import replace

from headstart.files import find_splits, read_examples
from headstart.tasks.builtin import builtin_task
from headstart.tasks.checks import check_data
from headstart.tasks.example import Example
from headstart.tasks.task import Judgement, Task

AMBIGUOUS = Example("a b", "b a", rivals={"linear": "b a"})
TELLING = Example("a a b", "b a a", rivals={"linear": "a a b"})


class FirstWordTask(Task):
    headline = ("exact_match", "first_word", "linear")

    def judge(self, example, prediction):
        judged = super().judge(example, prediction)
        first_word = float(prediction.split()[0] == example.target.split()[0])
        return Judgement({**judged.scores, "first_word": first_word}, judged.category)


def only(check, splits, task=None):
    (finding,) = (found for found in check_data(task or FirstWordTask(), splits) if found.check == check)
    return f"{finding.status}: {finding.message}"


def test_sound_data_passes_every_check():
    findings = check_data(FirstWordTask(), {"train": [AMBIGUOUS], "gen": [TELLING]})
    assert [finding.status for finding in findings] == ["pass"] * 7


def test_overlap_fails_only_when_nothing_is_held_out():
    seen, typed, new = Example("a b .", "c"), Example("a b.", "c"), Example("b a .", "c")
    assert only("overlap", {"test": [typed, new], "train": [seen]}).startswith("warn: 1 of 2 test rows")
    assert only("overlap", {"train": [seen, new], "test": [typed]}).startswith("fail: 1 of 1 test rows")
    assert only("overlap", {"train": [seen], "dev": [seen]}).startswith("warn")
    assert only("overlap", {"train": [seen], "test": [replace(seen, marker="quest")]}).startswith("pass")


def test_a_repeat_is_a_duplicate_and_another_target_is_a_conflict():
    splits = {"train": [Example("a", "b")] * 3 + [Example("a", "c"), Example("d", "b")]}
    assert only("duplicates", splits).startswith("warn: 2 of 5 train rows")
    assert only("conflicting-targets", splits).startswith("warn: 1 of 2 sources")


def test_giving_the_rule_away_warns_unless_it_is_meant():
    assert only("rule-given-away", {"train": [AMBIGUOUS, TELLING]}).startswith("warn: 1 of 2 train rows")
    meant = replace(TELLING, tags=("disambiguating",))
    assert only("rule-given-away", {"train": [AMBIGUOUS, meant]}).startswith("pass: 1 of 2 train rows")


def test_rows_that_separate_nothing():
    assert only("inseparable-rows", {"gen": [AMBIGUOUS, TELLING]}).startswith("warn: 1 of 2 gen rows")
    assert only("inseparable-rows", {"gen": [AMBIGUOUS]}).startswith("fail: 1 of 1 gen rows")
    same_start = replace(TELLING, rivals={"linear": "b b b"})
    assert only("inseparable-rows", {"gen": [same_start, TELLING]}).startswith(
        "warn: 1 of 2 gen rows cannot separate the correct rule from linear on first_word"
    )


def test_unseen_words_are_counted_and_named():
    splits = {"train": [Example("a b.", "c?")], "test": [Example("b .", "c ?"), Example("yak", "newt yak")]}
    assert '1 of 2 test rows have words not in train (2 in all), such as "newt", "yak"' in only(
        "unseen-words", splits
    )


def published(folder, task, names):
    files = find_splits(folder)
    return {n: read_examples(files[n][0], markers=task.markers, annotate=task.annotate) for n in names}


def test_geo_has_104_test_questions_in_train(shared):
    task = builtin_task("geo")
    splits = published(shared / "geo", task, ["train", "test"])
    assert only("overlap", splits, task).startswith("warn: 104 of 280 test rows")


def test_the_standard_corpora_never_fail(shared):
    for name in ("atis", "geo", "jobs"):
        task = builtin_task(name)
        findings = check_data(task, published(shared / name, task, ["train", "dev", "test"]))
        assert "fail" not in {finding.status for finding in findings}


def test_the_published_english_passives_have_379_inseparable_rows(shared):
    task = builtin_task("passive-en")
    finding = only("inseparable-rows", published(shared / "syntax/passive-en", task, ["gen"]), task)
    assert finding.startswith("warn: 379 of 10,000 gen rows")
    assert "object_noun" in finding
