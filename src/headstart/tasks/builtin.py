"""The built-in tasks by name. Each is imported only when asked for."""

import pkgutil
from functools import cache

from headstart.infra.errors import InputError, suggest
from headstart.tasks.task import Task

# Name -> the function that makes the task.
BUILTIN = {
    "question-en": "headstart.tasks.syntax.builtin:question_en",
    "question-de": "headstart.tasks.syntax.builtin:question_de",
    "passive-en": "headstart.tasks.syntax.builtin:passive_en",
    "passive-de": "headstart.tasks.syntax.builtin:passive_de",
    "passive-rc-en": "headstart.tasks.syntax.builtin:passive_rc_en",
    "question-en-de": "headstart.tasks.syntax.builtin:question_en_de",
    "passive-en-de": "headstart.tasks.syntax.builtin:passive_en_de",
    "tense-en": "headstart.tasks.syntax.builtin:tense_en",
    "atis": "headstart.tasks.parsing.datasets:atis",
    "geo": "headstart.tasks.parsing.datasets:geo",
    "jobs": "headstart.tasks.parsing.datasets:jobs",
    "cogs": "headstart.tasks.benchmarks.cogs:Cogs",
    "scan-simple": "headstart.tasks.benchmarks.scan:simple",
    "scan-length": "headstart.tasks.benchmarks.scan:length",
    "scan-jump": "headstart.tasks.benchmarks.scan:jump",
    "blimp": "headstart.tasks.benchmarks.blimp:Blimp",
    "minimal-pairs": "headstart.tasks.pairs:MinimalPairs",
    "syntaxgym": "headstart.tasks.benchmarks.syntaxgym:SyntaxGym",
    "suite": "headstart.tasks.suites:Suite",
}


@cache
def builtin_task(name: str) -> Task:
    """Return the built-in task of this name."""
    if name not in BUILTIN:
        raise InputError(f"There is no built-in task {name!r}. {suggest(name, BUILTIN)}")
    task: Task = pkgutil.resolve_name(BUILTIN[name])()
    return task
