"""Opening a finished run. Its folder alone never makes code run: a user's code must be named again."""

import inspect
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from headstart.infra import user_code
from headstart.infra.errors import InputError
from headstart.infra.validation import validate
from headstart.models.description import saved_settings
from headstart.models.kinds import BUILTIN_KINDS, Kind, kind_class
from headstart.models.model import Model
from headstart.runs.plan import run_type
from headstart.store.job_folder import JobFolder
from headstart.store.provenance import differences
from headstart.store.run_folder import RunFolder
from headstart.study.runs import ModelSpec


class FinishedRun:
    """A finished run's folder, record and kind. The model is loaded on first use.

    `code` is a user's kind or function: `file.py:name`, relative to the working directory, or the thing itself.
    """

    def __init__(self, path: str | Path, code: object = None, device: str = "auto") -> None:
        self.folder, self.device = find_run(Path(path)), device
        self.record = self.folder.record()
        self.code = user_code.resolve(str(code), Path.cwd()) if user_code.is_reference(code) else code
        if not self.record.data.trains:
            raise InputError(
                f"The run in {self.folder.path} only scored text. To score more, add a task to its study, "
                "or give surprisal the checkpoint or function itself."
            )
        if self.record.seeded and not self.folder.model.is_dir():
            raise InputError(
                f"The run in {self.folder.path} has no weights. Train it with keep_weights = true."
            )
        self.folder.check_model()
        self.kind = self._open_kind().pinned_to(self.record.origins)

    @cached_property
    def model(self) -> Model:
        """The model with its selected weights, in the precision that it was trained in."""
        with user_code.errors_in(self.code):
            model: Model = run_type(self.kind).load(self.kind, self.folder, self.device)
        return model

    def _open_kind(self) -> Kind:
        settings = (
            saved_settings(self.folder.model) if self.record.seeded else dict(self.record.settings.model)
        )
        builtin = kind_class(settings["kind"]) if settings["kind"] in BUILTIN_KINDS else None
        key = builtin.code_setting if builtin else "kind"
        if key:
            self._check_code(key)
        elif self.code:
            raise InputError(f"The run in {self.folder.path} uses no code of yours. Leave out --code.")
        found = builtin or kind_class(self.code)
        settings |= {key: self.code} if key and builtin else {}
        return found(validate(found.Settings, settings, f"The model in {self.folder.path}"))

    def _check_code(self, key: str) -> None:
        named = self.record.settings.model.get(key)
        if not self.code or (isinstance(self.code, str) and not user_code.is_reference(self.code)):
            raise InputError(
                f"The run in {self.folder.path} has {key} = {named!r}, and opening a folder never runs code. "
                "If you trust that code, name it again with --code FILE.py:NAME, or code= in Python."
            )
        # A study may have named by its file what is now given as an object, or the other way round.
        code, recorded = self.code, self.record.origins
        if isinstance(code, str):
            loaded = user_code.load(code)
            code = code if user_code.is_reference(named) else loaded
        elif user_code.is_reference(named):
            with suppress(TypeError, InputError):
                code = user_code.resolve(f"{inspect.getfile(code)}:{user_code.name_of(code)}", Path.cwd())  # type: ignore[arg-type]
        spec = ModelSpec(code, {}, {}, {}, {key: code})
        if changes := differences(recorded, spec.code_origins() | spec.file_origins(recorded=recorded)):
            raise InputError(
                f"This is not the code that the run in {self.folder.path} was made with, which was {named!r} as it "
                f"stood then: {'; '.join(changes)}. Restore that code, or run the study with a new name for the model."
            )


@contextmanager
def model_at(job: JobFolder[Any], step: int | None) -> Iterator[Path]:
    """Yield the folder of a job's model, or of a copy that has the weights of a kept step."""
    if step is None or ((result := job.result()) and step == result.selected_step):
        yield job.model
        return
    from headstart.training.checkpoint import step_file

    weights = step_file(job.steps, step)
    with TemporaryDirectory() as scratch:
        copy = shutil.copytree(
            job.model, Path(scratch, "model"), ignore=shutil.ignore_patterns("*.safetensors")
        )
        shutil.copy(weights, copy / "weights.safetensors")
        yield copy


def find_run(path: Path) -> RunFolder:
    """Return the finished run in or under a folder."""
    found = (
        [path] if (path / "run.json").exists() else sorted(each.parent for each in path.glob("**/run.json"))
    )
    if not found:
        cause = "holds no run" if path.exists() else "does not exist"
        example = next((each for each in path.parents if (each / "run.json").exists()), None)
        raise InputError(
            f"{path} {cause}. Name a run's folder, such as {example or 'OUT/runs/TASK/MODEL/seed-0'}."
        )
    if len(found) > 1:
        raise InputError(f"{path} holds {len(found)} runs. Name the folder of one, such as {found[0]}.")
    folder = RunFolder(found[0])
    if not folder.result():
        raise InputError(f"The run in {folder.path} is not finished. Run its study again to continue it.")
    return folder
