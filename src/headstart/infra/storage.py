"""Atomic writes, errors for damaged files, and the place of the cache."""

import fnmatch
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from headstart.infra.errors import InputError
from headstart.infra.locks import LockError, file_lock

_PARTIAL = ".partial"


def cache_folder() -> Path:
    """Return the folder for downloads and computed features: `HEADSTART_DATA`, or else the user's own."""
    if chosen := os.environ.get("HEADSTART_DATA"):
        return Path(chosen).expanduser()
    return own_cache_folder()


def own_cache_folder() -> Path:
    """Return the user's own cache folder, whatever `HEADSTART_DATA` says."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "headstart"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write a file or a folder at, and rename it to `path` when the block succeeds.

    The temporary path is in a hidden scratch folder, which also catches a library's own temporary files.
    A lock beside that folder tells `remove_partial_files` that its writer is alive.
    """
    lock = path.with_name(f".{path.name[:50]}.{uuid.uuid4().hex[:8]}{_PARTIAL}")
    scratch = _scratch_folder(lock)
    temporary = scratch / f"new{_PARTIAL}"
    path.parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        stack.callback(lock.unlink, missing_ok=True)
        with suppress(LockError):  # without locks, no partial file is ever removed
            stack.enter_context(file_lock(lock))
        scratch.mkdir()
        stack.callback(shutil.rmtree, scratch, ignore_errors=True)
        yield temporary
        # safetensors makes its files private. The new folder shows what the user's umask allows.
        mode = scratch.stat().st_mode & 0o666
        for file in filter(Path.is_file, temporary.rglob("*")) if temporary.is_dir() else [temporary]:
            with suppress(OSError):  # some file systems have no permissions
                file.chmod(mode)
            with file.open("rb+") as written:
                os.fsync(written.fileno())
        temporary.replace(path)


def remove_partial_files(folder: Path) -> None:
    """Delete what killed writers left anywhere under `folder`. Files that are being written stay.

    Nothing is deleted in a folder that is read-only or has no file locks.
    """
    for parent, _, names in os.walk(folder):  # unlike rglob, it allows folders to disappear meanwhile
        for name in fnmatch.filter(names, f".*{_PARTIAL}"):
            lock = Path(parent, name)
            with suppress(OSError, LockError):
                with file_lock(lock, timeout=0) as abandoned:
                    if not abandoned:
                        continue
                    with suppress(FileNotFoundError):
                        shutil.rmtree(_scratch_folder(lock))
                lock.unlink()


def _scratch_folder(lock: Path) -> Path:
    return lock.with_name(f"{lock.name}.d")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn errors while the block reads a run's file into a message that it is missing or damaged."""
    try:
        yield
    except (FileNotFoundError, ValueError, KeyError, TypeError) as error:
        problem = "is missing" if isinstance(error, FileNotFoundError) else f"is damaged: {error}"
        raise InputError(
            f"{path} {problem}. Restore it, or delete its run's folder to train that run again."
        ) from error


def write_text(path: Path, text: str) -> None:
    """Write a UTF-8 file atomically, without changing its line ends."""
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")


def write_json(path: Path, value: object) -> None:
    """Write an indented JSON file atomically."""
    write_text(path, json.dumps(value, ensure_ascii=False, indent=2) + "\n")
