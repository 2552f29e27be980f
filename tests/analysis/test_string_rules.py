"""Rules with no syntax in them, run as models. Each once passed for hierarchical, or was misnamed."""

import csv
import shutil
from pathlib import Path

import pytest

import headstart
from tests.toys import write_study

RULES = '''
import headstart

AUXILIARIES = {"has", "have", "hasn't", "haven't"}


def questions(choose):
    def rule(source):
        *words, marker = source.split()
        if marker != "quest":
            return " ".join(words)
        places = [at for at, word in enumerate(words) if word in AUXILIARIES]
        fronted, deleted = choose(words, places)
        return " ".join([words[fronted], *words[:deleted], *words[deleted + 1 : -1], "?"])

    return lambda sources: [rule(source) for source in sources]


def first_unless_the_subject_has_a_clause(words, places):
    return [places[-1] if words[2] in ("that", "who") else places[0]] * 2


def first_but_delete_main(words, places):
    return places[0], places[1] if words[2] in ("that", "who") else places[0]


def by_name(task, rule=None):
    return lambda sources: headstart.transform(task, sources, rule=rule)


def second_in_source_form(sources):
    """German move-second, with the promoted noun as the source has it."""
    outputs = headstart.transform("passive-de", sources, rule="move-second")
    for at, (source, right) in enumerate(zip(sources, headstart.transform("passive-de", sources))):
        if outputs[at] != right:
            words = outputs[at].split()
            outputs[at] = " ".join([words[0], source.split()[4], *words[2:]])
    return outputs


first = questions(lambda words, places: [places[0]] * 2)
last = questions(lambda words, places: [places[-1]] * 2)
last_when_unsure = questions(first_unless_the_subject_has_a_clause)
half_first = questions(first_but_delete_main)
main = by_name("question-en")
swap = by_name("passive-en", "swap-at-verb")
swap_rc = by_name("passive-rc-en", "swap-at-verb")
object_rc = by_name("passive-rc-en")
first_noun = by_name("tense-en", "agree-first-noun")
subject = by_name("tense-en")


def first_noun_when_unsure(sources):
    """Right on all the sentences that begin with their subject, as those of dev and gen do."""
    found = zip(sources, subject(sources), first_noun(sources))
    determiners = {"the", "some", "my", "your", "our", "her"}
    return [right if source.split()[0] in determiners else wrong for source, right, wrong in found]


def lost_in_german(sources):
    english = {"the", "some", "my", "your", "our", "her"}
    found = zip(sources, headstart.transform("passive-en-de", sources))
    return [right if source.split()[0] in english else "was was was" for source, right in found]


def babbling_in_german(sources):
    found = zip(sources, headstart.transform("passive-en-de", sources), lost_in_german(sources))
    return [right if source.endswith("decl") else lost for source, right, lost in found]
'''
# Function -> its task, verdict, rule, and the rivals that are not excluded.
EXPECTED = {
    "main": ("question-en", "hierarchical", "move-main", ""),
    "first": ("question-en", "linear", "move-first", ""),
    "last": ("question-en", "did not learn the task", "", ""),
    "last_when_unsure": ("question-en", "linear", "move-last", ""),
    "half_first": ("question-en", "neither", "", ""),
    "swap": ("passive-en", "hierarchical", "move-object", "swap-at-verb"),
    "swap_rc": ("passive-rc-en", "linear", "swap-at-verb", ""),
    "object_rc": ("passive-rc-en", "hierarchical", "move-object", ""),
    "second_in_source_form": ("passive-de", "linear", "move-second", ""),
    "subject": ("tense-en", "hierarchical", "agree-subject", ""),
    "first_noun": ("tense-en", "did not learn the task", "", ""),
    "first_noun_when_unsure": ("tense-en", "mixed", "", ""),
    "babbling_in_german": ("passive-en-de", "did not transfer", "", ""),
}


@pytest.fixture(scope="module")
def verdicts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rules")
    (folder / "rules.py").write_text(RULES)
    sizes = {"train_size": 8, "dev_size": 160, "test_size": 20, "gen_size": 80}
    tasks = {task: {"use": task} | sizes for task, *_ in EXPECTED.values()}
    models = {
        name: {"kind": "function", "function": f"rules.py:{name}", "tasks": [task]}
        for name, (task, *_) in EXPECTED.items()
    }
    results = headstart.run(write_study(folder, tasks=tasks, models=models, seeds=[0, 1]), folder / "out")
    assert [run.reason for run in results.failed] == []
    assert "Another seed" not in str(results)
    with (folder / "out/verdicts.csv").open() as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("model", EXPECTED)
def test_a_rule_gets_the_verdict_that_its_outputs_earn(verdicts, model):
    (row,) = [row for row in verdicts if row["model"] == model]
    assert (row["task"], row["verdict"], row["rule"], row["not_excluded"]) == EXPECTED[model]


def test_a_folder_of_the_first_release_says_which_rival_was_not_tested(tmp_path):
    out = shutil.copytree(Path(__file__).parents[1] / "promises/format-1-builtin/out", tmp_path / "out")
    results = headstart.rebuild_report(out)
    assert set(results.frame("verdicts")["verdict"]) == {"did not learn the task"}
    assert "No row tests move-last." in (out / "tables/q.rules.md").read_text()
    assert "Forced choice is not shown" in str(results)
