"""The built-in syntax tasks."""

from functools import cache
from pathlib import Path

from headstart.tasks.syntax import Grammar, GrammarTask, brackets, passives, questions, tense
from headstart.tasks.syntax.passive_errors import PassiveErrors
from headstart.tasks.syntax.question_errors import QuestionErrors
from headstart.tasks.syntax.structure import structure_tags
from headstart.tasks.syntax.zero_shot import ZeroShotTask

FOLDER = Path(__file__).with_name("grammars")
VERSION = "2"  # of the challenge grammars. The other splits are those of version 1.
LANGUAGES = {"en": "English", "de": "German"}
OTHER_LANGUAGE = {"en": "de", "de": "en"}
LEXICONS = {
    "question-en": ("english", "english-verbs"),
    "question-do-en": ("english", "question-do-en"),
    "passive-en": ("english", "english-verbs"),
    "passive-rc-en": ("english", "english-verbs"),
    "tense-en": ("english", "tense-en"),
    "question-de": ("german", "question-de"),
    "passive-de": ("german", "passive-de"),
}


def question(language: str, auxiliary: str = "") -> GrammarTask:
    """Return question formation in `en` or `de`. English has "have", or the `auxiliary` "do"."""
    name = "-".join(filter(None, ("question", auxiliary, language)))
    about = f"{LANGUAGES[language]} question formation" + f' with "{auxiliary}"' * bool(auxiliary)
    return GrammarTask(
        name,
        _grammar(name),
        rules={"move-main": questions.move_main, "move-first": questions.move_first},
        extra_rivals={"move-last": questions.move_last},
        challenge=_grammar(name, f"question-{language}.challenge"),
        version=VERSION,
        marker="quest",
        word_metric="main_aux",
        word_position=0,
        tags=questions.question_tags,
        challenge_keeps=questions.hides_main_auxiliary,
        diagnose=QuestionErrors(_grammar(name), _grammar(f"question-{OTHER_LANGUAGE[language]}")),
        brackets=brackets.question if language == "en" else None,
        language=language,
        description=f"{about}: move the main auxiliary or the first?",
    )


def passive(language: str) -> GrammarTask:
    """Return passivisation in `en` or `de`."""
    name = f"passive-{language}"
    rules = passives.Passive(_grammar(name), verb_final=language == "de")
    variants = {
        "move-object": rules.move_object_in_standard_german,
        "move-second": rules.move_second_keeping_case,
    }
    return GrammarTask(
        name,
        _grammar(name),
        rules={"move-object": rules.move_object, "move-second": rules.move_second},
        extra_rivals={"swap-at-verb": rules.swap_at_verb},
        challenge=_grammar(name, f"{name}.challenge"),
        version=VERSION,
        variants=variants if language == "de" else None,
        marker="passiv",
        word_metric="object_noun",
        word_position=1,
        tags=passives.passive_tags,
        diagnose=PassiveErrors(rules, _grammar(name), _grammar(f"passive-{OTHER_LANGUAGE[language]}")),
        language=language,
        description=f"{LANGUAGES[language]} passivisation: move the object or the second noun phrase?",
    )


def passive_rc_en() -> GrammarTask:
    """Return English passivisation with relative clauses, whose `gen` separates swap-at-verb too."""
    grammar = _grammar("passive-rc-en")
    rules = passives.Passive(grammar, verb_final=False)
    return GrammarTask(
        "passive-rc-en",
        grammar,
        rules={
            "move-object": rules.move_object,
            "move-second": rules.move_second,
            "swap-at-verb": rules.swap_at_verb,
        },
        challenge=_grammar("passive-rc-en", "passive-rc-en.challenge"),
        version=VERSION,
        marker="passiv",
        word_metric="object_noun",
        word_position=1,
        tags=structure_tags,
        diagnose=PassiveErrors(rules, grammar, _grammar("passive-de")),
        language="en",
        description="English passivisation with relative clauses, which rule out swapping at the verb",
    )


def question_en_de() -> ZeroShotTask:
    """Return question formation that is trained in English and tested in German."""
    return ZeroShotTask(
        "question-en-de",
        question("en"),
        question("de"),
        in_test=questions.has_competing_auxiliary_in_object,
        description="Question formation, learned in English and tested in German",
    )


def passive_en_de() -> ZeroShotTask:
    """Return passivisation that is trained in English and tested in German."""
    return ZeroShotTask(
        "passive-en-de",
        passive("en"),
        passive("de"),
        in_test=passives.has_pp_on_object,
        description="Passivisation, learned in English and tested in German",
    )


def tense_en() -> GrammarTask:
    """Return English tense reinflection."""
    return GrammarTask(
        "tense-en",
        _grammar("tense-en"),
        rules={"agree-subject": tense.agree_subject, "agree-recent": tense.agree_recent},
        extra_rivals={"agree-first-noun": tense.agree_first_noun},
        challenge=_grammar("tense-en", "tense-en.challenge"),
        version=VERSION,
        marker="PRESENT",
        identity_marker="PAST",
        word_metric="main_verb",
        word_position=tense.main_verb_position,
        tags=structure_tags,
        brackets=brackets.same_shape,
        language="en",
        description="English tense reinflection: agree with the subject or with the most recent noun?",
    )


@cache
def _grammar(task: str, file: str = "") -> Grammar:
    lexicons = (FOLDER / f"{name}.lexicon" for name in LEXICONS[task])
    return Grammar(FOLDER / f"{file or task}.grammar", *lexicons)
