"""The built-in syntax tasks."""

from functools import cache
from pathlib import Path

from headstart.tasks.syntax import Grammar, GrammarTask, brackets, questions, tense
from headstart.tasks.syntax.passives import Passive, PassiveErrors, passive_tags
from headstart.tasks.syntax.structure import modifiers
from headstart.tasks.syntax.zero_shot import ZeroShotTask

FOLDER = Path(__file__).with_name("grammars")
LANGUAGES = {"en": "English", "de": "German"}
OTHER_LANGUAGE = {"en": "de", "de": "en"}
LEXICONS = {
    "question-en": ("english", "english-verbs"),
    "passive-en": ("english", "english-verbs"),
    "tense-en": ("english", "tense-en"),
    "question-de": ("german", "question-de"),
    "passive-de": ("german", "passive-de"),
}


def question_en() -> GrammarTask:
    return _question("en")


def question_de() -> GrammarTask:
    return _question("de")


def passive_en() -> GrammarTask:
    return _passive("en")


def passive_de() -> GrammarTask:
    return _passive("de")


def question_en_de() -> ZeroShotTask:
    return ZeroShotTask(
        "question-en-de",
        question_en(),
        question_de(),
        test_tag="rc-on-object",
        description="Question formation, learned in English and tested in German",
    )


def passive_en_de() -> ZeroShotTask:
    return ZeroShotTask(
        "passive-en-de",
        passive_en(),
        passive_de(),
        test_tag="pp-on-object",
        description="Passivisation, learned in English and tested in German",
    )


def tense_en() -> GrammarTask:
    return GrammarTask(
        "tense-en",
        _grammar("tense-en"),
        rules={"agree-subject": tense.agree_subject, "agree-recent": tense.agree_recent},
        extra_rivals={"agree-first-noun": tense.agree_first_noun},
        brackets=brackets.same_shape,
        marker="PRESENT",
        identity_marker="PAST",
        word_metric="main_verb",
        word_position=tense.main_verb_position,
        tags=modifiers,
        language="en",
        description="English tense reinflection: agree with the subject or with the most recent noun?",
    )


def _question(language: str) -> GrammarTask:
    grammar = _grammar(f"question-{language}")
    return GrammarTask(
        f"question-{language}",
        grammar,
        rules={"move-main": questions.move_main, "move-first": questions.move_first},
        extra_rivals={"move-last": questions.move_last},
        brackets=brackets.question if language == "en" else None,
        marker="quest",
        word_metric="main_aux",
        word_position=0,
        tags=modifiers,
        diagnose=questions.QuestionErrors(grammar, _grammar(f"question-{OTHER_LANGUAGE[language]}")),
        language=language,
        description=f"{LANGUAGES[language]} question formation: move the main auxiliary or the first?",
    )


def _passive(language: str) -> GrammarTask:
    grammar = _grammar(f"passive-{language}")
    passive = Passive(grammar, verb_final=language == "de")
    return GrammarTask(
        f"passive-{language}",
        grammar,
        rules={"move-object": passive.move_object, "move-second": passive.move_second},
        extra_rivals={"swap-at-verb": passive.swap_at_verb},
        variants={"move-second": passive.move_second_keeping_case} if language == "de" else None,
        marker="passiv",
        word_metric="object_noun",
        word_position=1,
        tags=passive_tags,
        diagnose=PassiveErrors(passive, grammar, _grammar(f"passive-{OTHER_LANGUAGE[language]}")),
        language=language,
        description=f"{LANGUAGES[language]} passivisation: move the object or the second noun phrase?",
    )


@cache
def _grammar(task: str) -> Grammar:
    return Grammar(FOLDER / f"{task}.grammar", *(FOLDER / f"{name}.lexicon" for name in LEXICONS[task]))
