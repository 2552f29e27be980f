"""What headstart ships, and copying a study to edit."""

from pathlib import Path

from headstart.infra.errors import InputError, suggest
from headstart.infra.storage import write_text
from headstart.models.kinds import BUILTIN_KINDS, kind_class
from headstart.study.file import shipped_studies
from headstart.tasks.builtin import BUILTIN, builtin_task


def catalogue() -> dict[str, dict[str, str]]:
    """Return the built-in `tasks`, `model kinds` and `studies`, each with a line of description."""
    studies = {name: path.read_text(encoding="utf-8") for name, path in shipped_studies().items()}
    return {
        "tasks": {name: builtin_task(name).description for name in BUILTIN},
        "model kinds": {name: kind_class(name).description for name in BUILTIN_KINDS},
        "studies": {name: text.splitlines()[0].strip("# .") for name, text in studies.items()},
    }


def init(name: str, file: str | Path | None = None) -> Path:
    """Copy a shipped study to `file`, by default NAME.toml. An existing file is left alone."""
    shipped = shipped_studies()
    if name not in shipped:
        raise InputError(f"There is no shipped study {name!r}. {suggest(name, shipped)}")
    path = Path(file or f"{name}.toml")
    if path.exists():
        raise InputError(f"{path} exists already. Name another file: headstart init {name} FILE.")
    write_text(path, shipped[name].read_text(encoding="utf-8"))
    return path
