"""Rules with no syntax in them, run as models."""

import csv
import shutil
from pathlib import Path

import pytest

import headstart
from tests.toys import write_study

# Function -> its task, verdict, rule, and the rivals that are not excluded.
EXPECTED = {
    "main": ("question-en", "hierarchical", "move-main", ""),
    "first": ("question-en", "linear", "move-first", ""),
    "last": ("question-en", "did not learn the task", "", ""),
    "last_when_unsure": ("question-en", "linear", "move-last", ""),
    "half_first": ("question-en", "linear", "move-first", ""),
    "swap": ("passive-en", "hierarchical", "move-object", "swap-at-verb;shortcut: act on the first V"),
    "swap_rc": ("passive-rc-en", "linear", "swap-at-verb", ""),
    "object_rc": ("passive-rc-en", "hierarchical", "move-object", ""),
    "second_in_source_form": ("passive-de", "linear", "move-second", ""),
    "subject": ("tense-en", "hierarchical", "agree-subject", ""),
    "first_noun": ("tense-en", "did not learn the task", "", ""),
    "first_noun_when_unsure": ("tense-en", "mixed", "agree-subject", ""),
    "babbling_in_german": ("passive-en-de", "did not transfer", "", ""),
    "no_comma": (
        "question-de",
        "hierarchical",
        "move-main",
        'shortcut: act on the first Aux that is not directly before ","',
    ),
}
# Function -> its task. Each is right on dev, and on all or most of gen.
SHORTCUTS = (
    dict.fromkeys(
        [
            *("farthest", "second", "middle", "counting", "unlike_the_first", "spelled_once", "agreeing"),
            *(
                "not_after_pronoun",
                "last_not_after_pronoun",
                "before_last_pronoun",
                "nearest_the_middle",
                "flipped_copy",
                "flipped_and_deleted",
                "agreeing_copy",
            ),
        ],
        "question-en",
    )
    | {f"passive_{name}": "passive-rc-en" for name in ("second", "farthest", "counting", "before_determiner")}
    | {"tense_by_counting": "tense-en"}
)


@pytest.fixture(scope="module")
def verdicts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rules")
    shutil.copy(Path(__file__).with_name("string_rules.py"), folder / "rules.py")
    used = {name: task for name, (task, *_) in EXPECTED.items()} | SHORTCUTS
    sizes = {"train_size": 8, "dev_size": 160, "test_size": 20, "gen_size": 120}
    tasks = {task: {"use": task} | sizes for task in used.values()}
    models = {
        name: {"kind": "function", "function": f"rules.py:{name}", "tasks": [task]}
        for name, task in used.items()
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


@pytest.mark.parametrize("model", SHORTCUTS)
def test_a_shortcut_is_not_hierarchical_and_is_told_where_it_fails(verdicts, model):
    (row,) = [row for row in verdicts if row["model"] == model]
    assert (row["verdict"], row["rule"][:4]) == ("mixed", "agre" if "tense" in model else "move")
    assert "outputs have that choice" in row["description"]


def test_a_folder_of_the_first_release_says_which_rival_was_not_tested(tmp_path):
    out = shutil.copytree(Path(__file__).parents[1] / "promises/format-1-builtin/out", tmp_path / "out")
    results = headstart.rebuild_report(out)
    assert set(results.frame("verdicts")["verdict"]) == {"did not learn the task"}
    assert "No row tests move-last." in (out / "tables/q.rules.md").read_text()
    assert "Forced choice is not shown" in str(results)
