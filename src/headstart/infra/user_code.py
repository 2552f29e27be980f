"""Loading a function or class that a study names as `file.py:name`, and reporting its faults."""

import ast
import hashlib
import importlib.util
import inspect
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from headstart.infra.errors import InputError, suggest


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
    """Run the file, unless it has run since it was last saved, and return the function or class."""
    file, _, name = reference.rpartition(":")
    with blaming(reference):
        module = _module(Path(file), Path(file).read_bytes())
    if not callable(found := getattr(module, name, None)):
        names = [each for each, value in vars(module).items() if callable(value)]
        raise InputError(f"{file} has no function or class {name!r}. {suggest(name, names)}")
    return found


@cache
def _module(path: Path, source: bytes) -> ModuleType:
    spec = importlib.util.spec_from_file_location(f"headstart_user_{abs(hash(path))}", path)
    assert spec
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(path.parent))  # for the modules beside it
    try:
        # Compiled here, because a cached .pyc would hide a second edit within the same second.
        exec(compile(source, str(path), "exec", dont_inherit=True), vars(module))
    finally:
        sys.path.remove(str(path.parent))
    return module


@contextmanager
def blaming(reference: object) -> Iterator[None]:
    """Turn an exception that passes through the referenced file into a message with the line's number."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        path = reference.rpartition(":")[0] if isinstance(reference, str) else ""
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == path]
        if isinstance(error, SyntaxError) and error.filename == path:
            lines.append(error.lineno)
        if not lines:
            raise
        raise InputError(
            f"{path}, line {lines[-1]}: {type(error).__name__}: {error}. Mend the file and run again."
        ) from error


def fingerprint(code: Any) -> str:
    """Return a hash that changes when the referenced code, or the function or class itself, does.

    It covers the functions and classes of the same file that the code names. Imported modules are not followed.
    """
    if isinstance(code, str):
        file, _, name = code.rpartition(":")
        text = _code_used_by(name, ast.parse(Path(file).read_bytes()))
    else:
        start = code.func if isinstance(code, partial) else code
        start = start if inspect.isroutine(start) or inspect.isclass(start) else type(start)
        text = "\n".join(_sources(start, getattr(start, "__module__", None), []))
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _sources(value: Any, module: str | None, seen: list[object]) -> Iterator[str]:
    """Yield the source of a function or of a class's methods, and of all that they name in the same module."""
    value = getattr(value, "__func__", value)
    if getattr(value, "__module__", None) != module or any(value is each for each in seen):
        return
    seen.append(value)
    if inspect.isclass(value):
        named = [*value.__bases__, *vars(value).values()]
    elif inspect.isfunction(value):
        try:
            yield inspect.getsource(value)
        except OSError:  # typed at a prompt
            yield from map(_bytecode, _code_objects(value.__code__))
        named = [
            value.__globals__.get(name) for each in _code_objects(value.__code__) for name in each.co_names
        ]
        named += inspect.getclosurevars(value).nonlocals.values()
    else:
        return
    for each in named:
        yield from _sources(each, module, seen)


def _bytecode(code: CodeType) -> str:
    constants = [each for each in code.co_consts if isinstance(each, str | int | float)]
    return f"{code.co_code.hex()} {code.co_names} {constants}"


def _code_objects(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _code_objects(constant)


def _code_used_by(name: str, module: ast.Module) -> str:
    unused = [node for node in module.body if isinstance(node, ast.FunctionDef | ast.ClassDef)]
    names, used = {name}, [node for node in module.body if node not in unused]
    while True:
        names.update(each.id for node in used for each in ast.walk(node) if isinstance(each, ast.Name))
        if not (new := [node for node in unused if node.name in names]):
            return "\n".join(ast.unparse(node) for node in module.body if node in used)
        used += new
        unused = [node for node in unused if node not in new]
