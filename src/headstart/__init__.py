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
    from headstart.analysis.systems import score as score
    from headstart.api.loading import LoadedModel as LoadedModel
    from headstart.api.loading import load as load
    from headstart.api.merging import merge as merge
    from headstart.api.models import evaluate as evaluate
    from headstart.api.models import export as export
    from headstart.api.models import predict as predict
    from headstart.api.probing import probe as probe
    from headstart.api.results import Results as Results
    from headstart.api.results import rebuild_report as rebuild_report
    from headstart.api.studies import check as check
    from headstart.api.studies import plan as plan
    from headstart.api.studies import run as run
    from headstart.api.surprisal import surprisal as surprisal
    from headstart.corpus import search_corpus as search_corpus
    from headstart.infra.errors import HeadstartError as HeadstartError
    from headstart.infra.errors import InputError as InputError
    from headstart.infra.executors import Interrupted as Interrupted
    from headstart.models.kind import ModelKind as ModelKind
    from headstart.models.seq2seq import Seq2Seq as Seq2Seq
    from headstart.models.settings import ModelSettings as ModelSettings
    from headstart.store.folder import status as status
    from headstart.study.catalogue import catalogue as catalogue
    from headstart.study.catalogue import init as init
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
    "HeadstartError": "infra.errors",
    "InputError": "infra.errors",
    "Interrupted": "infra.executors",
    "LoadedModel": "api.loading",
    "ModelKind": "models.kind",
    "ModelSettings": "models.settings",
    "Results": "api.results",
    "Seq2Seq": "models.seq2seq",
    "Task": "tasks.task",
    "Tree": "tasks.syntax",
    "catalogue": "study.catalogue",
    "check": "api.studies",
    "evaluate": "api.models",
    "export": "api.models",
    "init": "study.catalogue",
    "load": "api.loading",
    "merge": "api.merging",
    "plan": "api.studies",
    "predict": "api.models",
    "probe": "api.probing",
    "rebuild_report": "api.results",
    "run": "api.studies",
    "score": "analysis.systems",
    "search_corpus": "corpus",
    "status": "store.folder",
    "surprisal": "api.surprisal",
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
