"""Loading a function or class that a study names as `file.py:name`, and reporting its faults."""

import ast
import importlib.util
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from types import ModuleType
from typing import Any

from headstart.infra.errors import InputError, suggest
from headstart.infra.reads import remembered


def is_reference(text: object) -> bool:
    """Return whether `text` has the form `file.py:name`."""
    return isinstance(text, str) and text.rpartition(":")[0].endswith(".py")


def name_of(code: object) -> str:
    """Return a reference as it is, or the name under which a function or class is recorded."""
    return code if isinstance(code, str) else getattr(code, "__qualname__", type(code).__qualname__)


def resolve(reference: str, base: Path) -> str:
    """Return the reference with the absolute path of its file, which is relative to `base`."""
    file, _, name = reference.rpartition(":")
    path = (base / Path(file).expanduser()).resolve()
    if not path.is_file():
        raise InputError(f"{reference!r} needs the file {path}, which does not exist.")
    return f"{path}:{name}"


def load(reference: str) -> Any:
    """Return the function or class. The file runs unless it has run since it, or a file that it reads, was saved."""
    file, _, name = reference.rpartition(":")
    module, _ = _loaded(reference)
    if not callable(found := getattr(module, name, None)):
        names = [each for each, value in vars(module).items() if callable(value)]
        raise InputError(f"{file} has no function or class {name!r}. {suggest(name, names)}")
    return found


def read_on_loading(code: object) -> set[Path]:
    """Return the files that a reference's file reads as it is run."""
    return _loaded(code)[1] if isinstance(code, str) else set()


def home(code: object) -> Path:
    """Return the folder to which the data files of a reference, or of a function or class, are relative."""
    return Path(code.rpartition(":")[0]).parent if isinstance(code, str) else Path.cwd()


def _loaded(reference: str) -> tuple[ModuleType, set[Path]]:
    with errors_in(reference):
        files = tuple(files_used_by(Path(reference.rpartition(":")[0])))
        sources = tuple(each.read_bytes() for each in files)
        return remembered((files, sources), lambda: _module(files, sources[0]))


def files_used_by(path: Path) -> list[Path]:
    """Return the file, then the Python files beside it that it imports, directly or through one another."""
    files = [path]
    for file in files:
        names = _imported(file.read_bytes(), file, path.parent)
        for parts in sorted(name.split(".") for name in names):
            if parts[0] not in ("headstart", *sys.stdlib_module_names):
                top = path.parent / parts[0]
                # A folder without __init__.py may hold anything, so only the modules that are named count.
                named = [
                    path.parent.joinpath(*parts[: end + 1]).with_suffix(".py") for end in range(len(parts))
                ]
                found = sorted(top.rglob("*.py")) if (top / "__init__.py").exists() else named
                files += [each for each in found if each.is_file() and each not in files]
    return files


@lru_cache(64)  # each job, and each look at one, asks again
def _imported(source: bytes, file: Path, top: Path) -> frozenset[str]:
    nodes = list(ast.walk(ast.parse(source, str(file))))
    names = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    for node in nodes:
        if isinstance(node, ast.ImportFrom):
            package = file.relative_to(top).parts[: -node.level] if node.level else ()
            names |= {".".join(filter(None, [*package, node.module, each.name])) for each in node.names}
    return frozenset(names)


def _module(files: tuple[Path, ...], source: bytes) -> ModuleType:
    path = files[0]
    spec = importlib.util.spec_from_file_location(f"headstart_user_{abs(hash(path))}", path)
    assert spec
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    beside = {file.relative_to(path.parent).parts[0].removesuffix(".py") for file in files[1:]}
    with _importing_from(path.parent, beside):
        # Compiled here, because a cached .pyc would hide a second edit within the same second.
        exec(compile(source, str(path), "exec", dont_inherit=True), vars(module))
    return module


@contextmanager
def _importing_from(folder: Path, names: set[str]) -> Iterator[None]:
    """Import these modules anew from the folder, and then forget them: another folder may use the same names."""

    def take_out() -> dict[str, ModuleType]:
        return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] in names}

    earlier, before = take_out(), (sys.path, sys.dont_write_bytecode)
    if names:
        sys.path, sys.dont_write_bytecode = [str(folder), *sys.path], True
        importlib.invalidate_caches()
    try:
        yield
    finally:
        if names:
            sys.path, sys.dont_write_bytecode = before
        take_out()
        sys.modules.update(earlier)


@contextmanager
def errors_in(reference: object) -> Iterator[None]:
    """Turn an exception that passes through the referenced file into a message with the line's number."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        path = reference.rpartition(":")[0] if isinstance(reference, str) else ""
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == path]
        if (
            isinstance(error, SyntaxError)
            and path
            and Path(str(error.filename)).is_relative_to(Path(path).parent)
        ):
            path, lines = str(error.filename), [error.lineno]
        if not lines:
            raise
        raise InputError(
            f"{path}, line {lines[-1]}: {type(error).__name__}: {error}. Mend the file and run again."
        ) from error
