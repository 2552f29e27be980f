"""Measure what pre-training gives a sequence-to-sequence model.

    import headstart
    results = headstart.run("quick", out="results/quick")
    print(results)

The names here are the public API. Each is imported on first use, so importing headstart is quick and
changes nothing in the process.
"""

import importlib
from typing import TYPE_CHECKING, Any

from headstart.version import __version__ as __version__

if TYPE_CHECKING:
    from headstart.analysis.results import Results as Results
    from headstart.analysis.systems import score as score
    from headstart.corpus import search_corpus as search_corpus
    from headstart.errors import HeadstartError as HeadstartError
    from headstart.errors import InputError as InputError
    from headstart.executors import Interrupted as Interrupted
    from headstart.study.audit import check as check
    from headstart.study.catalogue import catalogue as catalogue
    from headstart.study.catalogue import init as init
    from headstart.study.collect import rebuild_report as rebuild_report
    from headstart.study.collect import status as status
    from headstart.study.planning import plan as plan
    from headstart.study.runner import run as run
    from headstart.study.trained import export as export
    from headstart.study.trained import predict as predict
    from headstart.tasks.access import transform as transform
    from headstart.tasks.access import write_data as write_data
    from headstart.tasks.example import Example as Example
    from headstart.tasks.syntax import Grammar as Grammar
    from headstart.tasks.syntax import GrammarTask as GrammarTask
    from headstart.tasks.syntax import Tree as Tree
    from headstart.tasks.task import Task as Task

_HOMES = {
    "Example": "tasks.example",
    "Grammar": "tasks.syntax",
    "GrammarTask": "tasks.syntax",
    "HeadstartError": "errors",
    "InputError": "errors",
    "Interrupted": "executors",
    "Results": "analysis.results",
    "Task": "tasks.task",
    "Tree": "tasks.syntax",
    "catalogue": "study.catalogue",
    "check": "study.audit",
    "export": "study.trained",
    "init": "study.catalogue",
    "plan": "study.planning",
    "predict": "study.trained",
    "rebuild_report": "study.collect",
    "run": "study.runner",
    "score": "analysis.systems",
    "search_corpus": "corpus",
    "status": "study.collect",
    "transform": "tasks.access",
    "write_data": "tasks.access",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'headstart' has no attribute {name!r}")
    return getattr(importlib.import_module(f"headstart.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
