"""Question formation with "do" (McCoy, Frank and Linzen 2020)."""

from pathlib import Path

from headstart import Grammar, GrammarTask, Tree

HERE = Path(__file__).parent


def front(sentence: Tree, auxiliary: Tree) -> list[str]:
    return [*auxiliary.words, *sentence.without(auxiliary, sentence.child(".")), "?"]


def move_main(sentence: Tree) -> list[str]:
    return front(sentence, sentence.child("Aux"))


def move_first(sentence: Tree) -> list[str]:
    return front(sentence, sentence.find_all("Aux")[0])


def structure(sentence: Tree) -> list[str]:
    subject = sentence.children[0]
    return ["rc-on-subject"] if subject.has("RC") else []


def do_questions() -> GrammarTask:
    return GrammarTask(
        "do-questions",
        Grammar(HERE / "do.grammar", HERE / "do.lexicon"),
        rules={"move-main": move_main, "move-first": move_first},
        marker="quest",
        word_metric="main_aux",
        word_position=0,
        tags=structure,
        language="en",
    )
