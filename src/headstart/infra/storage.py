"""Writing files whole or not at all, and where the cache lives."""

import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from headstart.infra.errors import InputError

PARTIAL = ".partial"


def cache_folder() -> Path:
    """Where downloads and computed features are kept: `HEADSTART_DATA`, or the user's cache."""
    if chosen := os.environ.get("HEADSTART_DATA"):
        return Path(chosen).expanduser()
    return own_cache_folder()


def own_cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "headstart"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which takes the place of `path` once the block has written it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}{PARTIAL}")
    try:
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Around the reading of a file that a run wrote, which a broken copy may have lost or cut."""
    try:
        yield
    except (FileNotFoundError, ValueError, KeyError, TypeError) as error:
        problem = "is missing" if isinstance(error, FileNotFoundError) else f"is damaged: {error}"
        raise InputError(
            f"{path} {problem}. Restore it, or delete its run's folder to train that run again."
        ) from error


def write_text(path: Path, text: str) -> None:
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, ensure_ascii=False, indent=2) + "\n")
