"""Noticing the data files that a user's code reads, since they decide its results as its text does."""

import os
import site
import sys
import sysconfig
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from headstart.infra.storage import cache_folder

T = TypeVar("T")

_SYSTEM = "/dev", "/etc", "/proc", "/sys", "/usr/lib", "/usr/share"

_opened: list[dict[Path, bool]] = []  # for each block in progress: path -> whether it was only read
_made: dict[Hashable, tuple[Any, set[Path], dict[Path, object]]] = {}


@cache
def _listen() -> None:
    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and _opened and not isinstance(arguments[0], int):
            path, writes = Path(os.fsdecode(arguments[0])).absolute(), os.O_WRONLY | os.O_RDWR
            _opened[-1][path] = _opened[-1].get(path, True) and not arguments[2] & writes

    sys.addaudithook(note)  # it cannot be removed, so it is added only once a user's code runs


@contextmanager
def watching() -> Iterator[None]:
    """Note the files that the block opens, apart from those that an inner block does."""
    _listen()
    _opened.append({})
    try:
        yield
    finally:
        _opened.pop()


def files_opened() -> set[Path]:
    """Return the files that the innermost block of `watching` has read so far, and not also written, as a log."""
    return {path for block in _opened[-1:] for path, only_read in list(block.items()) if only_read}


def files_read() -> set[Path]:
    """Return the data files among them."""
    return data_files(files_opened())


def data_files(paths: Iterable[Path]) -> set[Path]:
    """Leave out code, what is installed or cached, and hidden files, which hold such things as keys."""
    data = [
        path
        for path in map(Path.resolve, paths)
        if path.suffix not in (".py", ".pyc") and path.name[:1] != "." and path.is_file()
    ]
    others = [*installed_folders(), *cache_folders()] if data else []
    return {path for path in data if not any(map(path.is_relative_to, others))}


def installed_folders() -> list[Path]:
    """Return the folders of Python, of its packages and of headstart."""
    found = *site.getsitepackages(), sysconfig.get_path("stdlib"), Path(__file__).parents[1]
    return [Path(str(each)).resolve() for each in found]


def cache_folders() -> list[Path]:
    """Return the folders of caches, of the user's settings and of the system."""
    found = cache_folder(), *Path.home().glob(".*"), os.environ.get("HF_HOME", cache_folder()), *_SYSTEM
    return [Path(str(each)).resolve() for each in found]


def remembered(key: Hashable, make: Callable[[], T]) -> tuple[T, set[Path]]:
    """Return what `make` returns, and the files that it opened. It is called again only once a data file changes."""
    if key not in _made or any(_stamp(path) != stamp for path, stamp in _made[key][2].items()):
        with watching():
            _made[key] = make(), files_opened(), {path: _stamp(path) for path in files_read()}
    return _made[key][:2]


def _stamp(path: Path) -> object:
    return path.exists() and (path.stat().st_mtime_ns, path.stat().st_size)
