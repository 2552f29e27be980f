"""Getting a study's tables from a file or a dict, and applying `--set` to them."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path, PurePath
from typing import Any

from headstart.files import read_lines
from headstart.infra.errors import InputError, suggest
from headstart.infra.validation import Table

UNSET = {"unset": True}
"""Python's None in a study file."""
_SHIPPED = Path(__file__).parent / "studies"
_DOT_OUTSIDE_QUOTES = re.compile(r'\.(?=(?:[^"]*"[^"]*")*[^"]*$)')


def shipped_studies() -> dict[str, Path]:
    """Return the file of each study that comes with headstart, by name."""
    return {path.stem: path for path in sorted(_SHIPPED.glob("*.toml"))}


def find_study(study: str | Path) -> Path:
    """Return the file of a study, given its path or a shipped study's name."""
    if Path(study).is_file():
        return Path(study)
    shipped = shipped_studies()
    if str(study) not in shipped:
        raise InputError(
            f"{str(study)!r} is neither a file nor a shipped study. {suggest(str(study), shipped)}"
        )
    return shipped[str(study)]


def parse_override(text: str) -> tuple[str, object]:
    """Split `train.max_steps=100` into key and value. The value is TOML, or else plain text."""
    key, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"--set {text} has no value. Write it as --set train.max_steps=100.")
    try:
        return key.strip(), tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key.strip(), value.strip()


def read_study(path: Path) -> Table:
    """Return the tables of a study file."""
    try:
        return dict(as_document(tomllib.loads("\n".join(read_lines(path)))))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(
            f"This is not valid TOML: {error}. Text needs straight quotes, and a path with backslashes single ones."
        ) from None


def as_document(value: Any) -> Any:
    """Return a copy of a study written in Python, with the types that TOML would give.

    Tasks, kinds and functions stay as they are.
    """
    if isinstance(value, Mapping):
        return None if value == UNSET else {str(key): as_document(each) for key, each in value.items()}
    if isinstance(value, list | tuple | range):
        return [as_document(each) for each in value]
    if isinstance(value, PurePath):
        return str(value)
    return value.tolist() if type(value).__module__ == "numpy" else value


def apply_overrides(document: Table, overrides: Mapping[str, object]) -> Table:
    """Set values by dotted key, and return the document."""
    # The more general first, so that a model's own override is not taken back.
    for key in sorted(overrides, key=lambda key: key.startswith(("models.", "tasks."))):
        _override(document, key, overrides[key])
    return document


def _override(document: Table, key: str, value: object) -> None:
    *parents, last = (part.strip('"') for part in _DOT_OUTSIDE_QUOTES.split(key))
    table = document
    for depth, name in enumerate(parents):
        if depth == 1 and parents[0] in ("tasks", "models") and name not in table:
            dotted = [each for each in table if each.startswith(f"{name}.")]
            fix = f'Quote a name with a dot: {parents[0]}."{dotted[0]}".' if dotted else suggest(name, table)
            raise InputError(f"--set {key}: there is no {parents[0]}.{name}. {fix}")
        table = table.setdefault(name, {})
        if not isinstance(table, dict):
            raise InputError(f"--set {key}: {name} is a value, not a table. Set it as a whole.")
    table[last] = value
    # What is set for the whole study from outside holds for every model and task.
    for group, own in (("models", "train"), ("tasks", "training")):
        entries = document.get(group)
        for entry in entries.values() if isinstance(entries, dict) else ():
            if isinstance(entry, dict):
                if parents == ["train"]:
                    tune = entry.get("tune")
                    for each in (entry.get(own), tune, isinstance(tune, dict) and tune.get("train")):
                        if isinstance(each, dict):
                            each.pop(last, None)
                elif key == "seeds":
                    entry.pop("seeds", None)
