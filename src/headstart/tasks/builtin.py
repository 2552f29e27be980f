"""The built-in tasks by name. Each is imported only when asked for."""

import pkgutil
from functools import cache

from headstart.infra.errors import InputError, suggest
from headstart.tasks.task import Task

# Name -> the function that makes the task, and after a space any argument that it takes.
BUILTIN = {
    "question-en": "headstart.tasks.syntax.builtin:question en",
    "question-do-en": "headstart.tasks.syntax.builtin:question en do",
    "question-de": "headstart.tasks.syntax.builtin:question de",
    "passive-en": "headstart.tasks.syntax.builtin:passive en",
    "passive-de": "headstart.tasks.syntax.builtin:passive de",
    "passive-rc-en": "headstart.tasks.syntax.builtin:passive_rc_en",
    "question-en-de": "headstart.tasks.syntax.builtin:question_en_de",
    "passive-en-de": "headstart.tasks.syntax.builtin:passive_en_de",
    "tense-en": "headstart.tasks.syntax.builtin:tense_en",
    "atis": "headstart.tasks.parsing.datasets:ParsingTask atis",
    "geo": "headstart.tasks.parsing.datasets:ParsingTask geo",
    "jobs": "headstart.tasks.parsing.datasets:ParsingTask jobs",
    "cogs": "headstart.tasks.benchmarks.cogs:Cogs",
    "scan-simple": "headstart.tasks.benchmarks.scan:Scan simple",
    "scan-length": "headstart.tasks.benchmarks.scan:Scan length",
    "scan-jump": "headstart.tasks.benchmarks.scan:Scan jump",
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
    function, *arguments = BUILTIN[name].split()
    task: Task = pkgutil.resolve_name(function)(*arguments)
    return task
