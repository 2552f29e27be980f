"""Making the copy of a study that its output folder keeps, which gives the same runs in any other place."""

import inspect
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from headstart.files import find_splits
from headstart.infra import user_code
from headstart.infra.project import Project, secrets
from headstart.infra.validation import Table
from headstart.models.kinds import kind_class
from headstart.store.older import EARLIER_READING, READING
from headstart.store.study_copy import StudyCopy, keep_copy, latest_copy
from headstart.study.file import UNSET
from headstart.study.runs import READ_FILE
from headstart.tasks.builtin import BUILTIN
from headstart.tasks.loading import task_and_files
from headstart.tasks.task import Task

if TYPE_CHECKING:
    from headstart.runs.plan import Plan


def keep_study(plan: "Plan") -> None:
    """Write the copy of the plan's study."""
    project = Project(plan.study.base)
    for name, data in plan.tasks.items():
        for path in filter(None, chain(*data.source.files.values())):
            project.add_named(path)
        if data.earlier:
            release = data.earlier.chosen_by
            project.lacks.add(f"headstart {release}, which chose the rows of {name}. ../data/ has them.")
    if any(run.origins.get(READING) == EARLIER_READING for run in plan.runs.values()):
        project.lacks.add(f"headstart {EARLIER_READING}, whose reading of text the pre-trainings here have.")
    document = _Portable(plan, project).document()
    project.add_read({*_code_and_its_files(plan), *_read_by_jobs(plan)})
    copy = StudyCopy(plan.study.name, document, project.files, sorted(project.lacks), [*plan.runs])
    keep_copy(plan.folder.path, copy)


def keep_what_jobs_read(plan: "Plan") -> None:
    """Add the files that a user's code opened only as it worked. The others stay as they were at the start."""
    if (read := {*_read_by_jobs(plan)}) and (copy := latest_copy(plan.folder.path)):
        project = Project(plan.study.base)
        project.add_read(path for path in read if project.name_of(path) not in copy.files)
        more = replace(copy, files=project.files | copy.files, lacks=sorted({*copy.lacks, *project.lacks}))
        if {*copy.runs} == {*plan.runs}:  # or else another study has begun there since
            keep_copy(plan.folder.path, more)


def _code_and_its_files(plan: "Plan") -> Iterator[Path]:
    models = [each.model_spec for run in plan.study.runs for each in run.candidates or [run]]
    uses = [data.source.use for data in plan.tasks.values()]
    uses += [model.pretrain.corpus.use for model in models if model.pretrain]
    tasks = {str(use) for use in uses if user_code.is_reference(use)}
    for code in tasks | {each for model in models for each in model.code.values() if isinstance(each, str)}:
        yield from user_code.files_used_by(Path(code.rpartition(":")[0]))
        yield from user_code.read_on_loading(code)
        yield from task_and_files(code)[1] if code in tasks else ()
    for data in plan.tasks.values():
        yield from data.read


def _read_by_jobs(plan: "Plan") -> Iterator[Path]:
    for run in plan.runs.values():
        for code in run.spec.model_spec.code.values() if run.folder.has_work() else ():
            names = (key for key in run.folder.record().origins if key.startswith(READ_FILE))
            yield from (user_code.home(code) / name.removeprefix(READ_FILE) for name in names)


class _Portable:
    """Turns a study's tables into those of a file that may move, and adds what they name to the project."""

    def __init__(self, plan: "Plan", project: Project) -> None:
        self._plan, self._project, self._secrets = plan, project, secrets()
        kinds = {run.model_spec.kind for run in plan.study.runs}
        self._path_settings = {key for kind in kinds for key in kind_class(kind).path_settings}
        self._ran_in: Table = {}

    def document(self) -> Table:
        tables = dict(self._plan.study.document)
        if "slurm" in tables:  # its text is about one cluster, and may pass on a token
            tables["slurm"] = {
                key: each for key, each in tables["slurm"].items() if isinstance(each, int | float)
            }
        found = {key: self._value(value, key) for key, value in tables.items()}
        return self._ran_in | found

    def _value(self, value: Any, *place: str) -> Any:
        if isinstance(value, dict):
            return {key: self._value(each, *place, key) for key, each in value.items()}
        if isinstance(value, list):
            return [self._value(each, *place) for each in value]
        if value is None or isinstance(value, int | float):
            return UNSET if value is None else value
        if not isinstance(value, str):
            return self._object(value, ".".join(place))
        if any(each in value for each in self._secrets):
            self._project.lacks.add(f"The value of {'.'.join(place)}, which holds a secret.")
            return "<secret>"
        if place[0] == "models" and place[-1] == "init":
            return self._init(value)
        return self._path(value, place[-1]) if self._may_be_path(value, *place) else value

    def _may_be_path(self, text: str, group: str, *keys: str) -> bool:
        if group == "models":
            return user_code.is_reference(text) or keys[-1].rpartition(".")[2] in self._path_settings
        if group not in ("tasks", "corpora") or (keys[1] == "use" and text in BUILTIN):
            return False
        return keys[1] not in ("columns", "encoding", "training", "format", "only", "without")

    def _path(self, text: str, key: str) -> str:
        project, is_code = self._project, user_code.is_reference(text)
        file = text.rpartition(":")[0] if is_code else text
        path = (project.base / Path(file).expanduser()).resolve()
        if not os.path.exists(path):  # noqa: PTH110 - a URL may be too long for a file's name
            return text
        if is_code:
            project.add_read([path])
        elif key not in ("use", "folder"):
            project.add_named(path)
        elif not any(each.parent == path for each in project.files.values()) and project.name_of(path):
            # No model uses this folder, but a study is refused without it.
            for each in filter(None, chain(*find_splits(path).values())):
                project.add_named(each)
        name = project.name_of(path)
        return text if name is None or Path(name) == Path(file) else name + text.removeprefix(file)

    def _init(self, text: str) -> str:
        """A first stage among the study's own runs is found in whatever folder the copy is run to."""
        base, document = self._project.base, self._plan.study.document
        out = (base / document.get("ran_in", self._plan.folder.path)).resolve()
        path = (base / Path(text).expanduser()).resolve()
        own = [run for run in self._plan.runs.values() if path == out / "runs" / run.spec.label]
        if not own:
            self._project.lacks.add(f"The run {'/'.join(path.parts[-3:])}, which an init names.")
            return text
        self._ran_in = {"ran_in": Path(os.path.relpath(out, base)).as_posix()}
        plain = Path(os.path.relpath(path, base))
        return text if plain == Path(text) else plain.as_posix()

    def _object(self, value: Any, place: str) -> str:
        """A function or class at the top of a file can be named by that file. A script is kept for any other."""
        project, module = self._project, inspect.getmodule(value)
        parts = [*vars(value).values()] if isinstance(value, Task) else []
        parts += [each for part in parts if isinstance(part, dict) for each in part.values()]
        project.add_read(path for part in parts for path in getattr(part, "files", ()))
        self._add_source(value, *filter(callable, parts))
        name, file = user_code.name_of(value), Path(getattr(module, "__file__", None) or "").absolute()
        if (
            module
            and getattr(module, name, None) is value
            and "." not in module.__name__
            and project.name_of(file) in project.files
            and (module.__name__ != "__main__" or b"__main__" in file.read_bytes())
        ):
            project.lacks.add(f"Any data file that {file.name} read when it was imported.")
            return f"{project.name_of(file)}:{name}"
        self._add_source(sys.modules["__main__"])
        project.lacks.add(
            f'{place}, which was a Python object. Name it as "FILE.py:NAME", or run the script that made it.'
        )
        return f"<the Python object {getattr(value, 'name', name)}>"

    def _add_source(self, *values: object) -> None:
        for module in map(inspect.getmodule, values):
            file = Path(getattr(module, "__file__", None) or "").absolute()
            if file.suffix == ".py" and self._project.name_of(file):
                with suppress(OSError, SyntaxError):  # edited since it was imported
                    self._project.add_read(user_code.files_used_by(file))
