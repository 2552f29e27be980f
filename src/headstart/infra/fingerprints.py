"""Hashes of a user's code, so that the results of old code are never shown as those of new code."""

import ast
import dis
import hashlib
import inspect
import os
import re
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

from headstart.infra.user_code import files_used_by

_BY_NAME = re.compile(r"\b(locals|vars|eval|exec)\(|sys\.modules")  # with these, code can find any function
_CONSTANTS = (str, int, float, type(None))


def fingerprint(code: Any, *, registered: bool = False) -> str:
    """Return a hash that changes when the code of `file.py:name`, or of a function or class, does.

    It covers what the code uses of its own file, and not installed packages or data files. With `registered`, it
    also covers what may be reached without being named, such as a function that a decorator puts in a table.
    """
    if isinstance(code, str):
        file, _, name = code.rpartition(":")
        own, *beside = (ast.parse(path.read_bytes()) for path in files_used_by(Path(file)))
        parts = [_used_by(name, own, registered), *map(ast.unparse, beside)]
    else:
        module = getattr(code.func if isinstance(code, partial) else code, "__module__", None)
        parts = list(_Walk({module, *(_modules_beside(module) if registered else ())}).parts(code))
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()[:16]


def _modules_beside(name: str | None) -> Iterator[str]:
    """Yield the user's own imported modules: those in the folder of this one, or in the working directory."""
    home = Path(getattr(sys.modules.get(name or ""), "__file__", None) or "prompt").absolute().parent
    for other, module in list(sys.modules.items()):
        file = str(getattr(module, "__dict__", {}).get("__file__"))
        if file.startswith(f"{home}{os.sep}") and not re.search(r"(site|dist)-packages|lib.python", file):
            yield from () if other.partition(".")[0] == "headstart" else [other]


def _used_by(name: str, module: ast.Module, registered: bool) -> str:
    """Return the module's code without comments, and without the functions and classes that `name` never reaches."""
    unused = [node for node in module.body if isinstance(node, ast.FunctionDef | ast.ClassDef)]
    names, used = {name}, [node for node in module.body if node not in unused]
    while True:
        names.update(each.id for node in used for each in ast.walk(node) if isinstance(each, ast.Name))
        reaches_all = "globals" in names or (registered and _BY_NAME.search(ast.unparse(module)))
        new = [
            node
            for node in unused
            if node.name in names or reaches_all or (registered and _registers(node, names))
        ]
        if not new:
            return "\n".join(ast.unparse(node) for node in module.body if node in used)
        used += new
        unused = [node for node in unused if node not in new]


def _registers(node: ast.FunctionDef | ast.ClassDef, used: set[str]) -> bool:
    """Whether defining it runs code that may keep it: a decorator, or that of a base class that is in use."""
    bases = {each.id for each in getattr(node, "bases", ()) if isinstance(each, ast.Name)}
    return bool(node.decorator_list or bases & used)


class _Walk:
    """Follows a live function or class to the code and the constants that it uses, within these modules."""

    def __init__(self, modules: set[str | None]) -> None:
        self._modules = modules
        self._seen: dict[int, object] = {}

    def parts(self, value: Any, *, mutable: bool = False) -> Iterator[str]:
        """Yield the texts to hash. A constant in a `mutable` place may be a log or a counter, and is left out."""
        if isinstance(value, _CONSTANTS):
            yield from () if mutable else [repr(value)]
        elif id(value) not in self._seen:
            self._seen[id(value)] = value
            if inspect.isfunction(value) and value.__module__ in self._modules:
                yield _source(value)
            inner, can_change = self._inside(value)
            for each in inner:
                yield from self.parts(each, mutable=can_change or (mutable and isinstance(value, tuple)))

    def _inside(self, value: Any) -> tuple[list[Any], bool]:
        if isinstance(value, tuple | list | dict):
            return list(value.values() if isinstance(value, dict) else value), not isinstance(value, tuple)
        if isinstance(value, partial):
            return [value.func, value.args, tuple(value.keywords.items())], False
        if inspect.ismodule(value) and len(self._modules) > 1 and value.__name__ in self._modules:
            return [each for name, each in vars(value).items() if not name.startswith("__")], False
        if getattr(value, "__module__", "") not in self._modules:
            return [], False
        if inspect.isfunction(value):
            return [
                value.__defaults__,
                tuple((value.__kwdefaults__ or {}).items()),
                *_variables(value),
            ], False
        if inspect.isclass(value):
            return [*value.__bases__, *vars(value).values()], True
        # A method, a decorated function, or an object that can be called.
        wrapped = [getattr(value, name, None) for name in ("__func__", "__wrapped__")]
        return [type(value), *filter(None, wrapped)], False


def _source(function: FunctionType) -> str:
    try:
        return inspect.getsource(function)
    except OSError:  # typed at a prompt
        return repr([(each.opname, each.argval) for each in _instructions(function.__code__)])


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    for each in dis.get_instructions(code):
        yield from _instructions(each.argval) if isinstance(each.argval, CodeType) else [each]


def _variables(function: FunctionType) -> list[Any]:
    """Return the values of the global and enclosing variables that a function reads and never assigns."""
    steps = list(_instructions(function.__code__))
    assigned = {each.argval for each in steps if each.opname in ("STORE_GLOBAL", "STORE_DEREF")}
    read = {
        each.argval: function.__globals__.get(each.argval) for each in steps if each.opname == "LOAD_GLOBAL"
    }
    found = read | dict(inspect.getclosurevars(function).nonlocals)
    return [value for name, value in found.items() if name not in assigned]
