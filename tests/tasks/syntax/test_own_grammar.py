"""`GrammarTask`, as the author of a new task meets it."""

import re
import runpy
import shutil
from pathlib import Path

import pytest

from headstart.infra.errors import InputError
from headstart.tasks.example import Example
from headstart.tasks.syntax import GrammarTask
from headstart.tasks.task import DataSettings

ROOT = Path(__file__).parents[3]
TUTORIAL = ROOT / "examples" / "do-questions"
TINY = DataSettings(train_size=4, dev_size=2, test_size=2, gen_size=20)


def first_noun(tree):
    return tree.find_all("N")[0].words


def last_noun(tree):
    return tree.find_all("N")[-1].words


@pytest.mark.parametrize(
    ("rules", "correct", "message"),
    [
        ("S -> N P N", first_noun, "too small to fill gen: it ran out of .* after 12"),
        ("S -> N P N", lambda tree: tree.child("VP").words, "for right failed on .* has no child 'VP'"),
        ("S -> N P N", lambda tree: tree.words[9], "for right failed on .* IndexError"),
        ("S -> N P N", lambda tree: "cat", "must return a list of words"),
        ("S -> N P N\nGen -> N N N", first_noun, "Gen must make only ordinary sentences"),
        ("S -> A N | N B\nA -> N N N\nB -> N N N", lambda tree: tree.children[0].words, "has two trees"),
    ],
)
def test_mistakes_in_a_task(grammar, rules, correct, message):
    functions = {"right": correct, "last": last_noun}
    task = GrammarTask("mine", grammar(rules), rules=functions, marker="go", word_metric="n", word_position=0)
    with pytest.raises(InputError, match=message):
        task.splits(TINY)


@pytest.mark.parametrize(
    ("rules", "correct", "rival", "message"),
    [
        (
            "S -> N P N",
            lambda tree: ["so", *first_noun(tree)],
            lambda tree: ["so", *last_noun(tree)],
            r"gen: .* right gives 'so \w+' and rival gives 'so \w+', .* same word at word_position 0",
        ),
        (
            "S -> P N",
            first_noun,
            last_noun,
            "Cannot fill gen: .* Add sentences on which the output of right differs",
        ),
        (
            "S -> N P N",
            first_noun,
            lambda tree: ["no"],
            "Cannot fill test: .* no sentences on which all rules agree",
        ),
    ],
    ids=["word_position", "never differ", "never agree"],
)
def test_rules_that_cannot_fill_a_split(grammar, rules, correct, rival, message):
    functions = {"right": correct, "rival": rival}
    task = GrammarTask("mine", grammar(rules), rules=functions, marker="go", word_metric="n", word_position=0)
    with pytest.raises(InputError, match=message):
        task.splits(DataSettings(gen_size=1))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"extra_rivals": {"last": last_noun}}, "two metrics share a name"),
        ({"extra_rivals": {"last-exact": last_noun}}, "two metrics share a name"),
        ({"extra_rivals": {"right": last_noun}}, "both the correct rule and a rival"),
        ({"variants": {"lats": list}}, "Did you mean 'last'"),
        ({"challenge": "my.grammar"}, "challenge must be a Grammar"),
    ],
)
def test_mistakes_in_the_arguments(grammar, arguments, message):
    functions = {"right": first_noun, "last": last_noun}
    with pytest.raises(InputError, match=message):
        GrammarTask(
            "mine",
            grammar("S -> N P N"),
            rules=functions,
            marker="go",
            word_metric="n",
            word_position=0,
            **arguments,
        )


def test_the_manuals_challenge_split_leaves_the_tutorials_rows_alone(tmp_path):
    manual = (ROOT / "docs" / "grammars.md").read_text(encoding="utf-8")
    section = manual[manual.index("## More rivals") :]
    rules, function, arguments = re.findall(r"```\w*\n(.*?)```", section, re.DOTALL)[:3]
    shutil.copytree(TUTORIAL, tmp_path, dirs_exist_ok=True)
    (tmp_path / "challenge.grammar").write_text(rules)
    code = (tmp_path / "task.py").read_text().replace('language="en",', f'language="en",\n{arguments}')
    (tmp_path / "task.py").write_text(f"{code}\n\n{function}")
    before, after = (runpy.run_path(str(f / "task.py"))["do_questions"]() for f in (TUTORIAL, tmp_path))

    drawn = dict(after.splits(TINY))
    challenge = drawn.pop("challenge")
    assert drawn == before.splits(TINY)
    assert len(challenge) == TINY.gen_size
    for row in challenge:
        assert len({row.target, row.rivals["move-first"], row.rivals["move-last"]}) == 3
    row = Example(
        "the yak does amuse my newt who doesn't read .", "does the yak amuse my newt who doesn't read ?"
    )
    assert after.rival_outputs(row)["move-last"] == "doesn't the yak does amuse my newt who read ?"
    with pytest.raises(InputError, match="has no challenge split"):
        before.splits(DataSettings(challenge_size=5))


def test_the_tutorial_is_short_quoted_in_the_docs_and_makes_a_task():
    sources = [
        (TUTORIAL / name).read_text(encoding="utf-8") for name in ("do.grammar", "task.py", "do.lexicon")
    ]
    assert sum(len(text.splitlines()) for text in sources) < 100
    manual = (ROOT / "docs" / "grammars.md").read_text(encoding="utf-8")
    assert all(text in manual for text in sources[:2])

    task = runpy.run_path(str(TUTORIAL / "task.py"))["do_questions"]()
    assert task.transform("The yak that doesn't read does swim.") == "does the yak that doesn't read swim ?"
    for row in task.splits(TINY)["gen"]:
        assert "rc-on-subject" in row.tags
        assert {row.target.split()[0], row.rivals["move-first"].split()[0]} in (
            {"do", "don't"},
            {"does", "doesn't"},
        )
