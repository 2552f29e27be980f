"""A list in place of a value makes one variant of a task or model for each of its entries."""

import re
from collections.abc import Iterator
from itertools import product
from typing import Any

from headstart.infra.errors import InputError
from headstart.infra.validation import Table

_LIST_VALUED = {"curve_splits"}


def is_sweep(key: str, value: object) -> bool:
    return isinstance(value, list) and (
        key not in _LIST_VALUED or any(isinstance(each, list) for each in value)
    )


def _label(key: str, value: object) -> str:
    if isinstance(value, dict):
        return "".join(_label(f"{key}.{inner}", each) for inner, each in value.items())
    parts = value if isinstance(value, list) else [value]
    text = "_".join(str(part).lower() if isinstance(part, bool) else str(part) for part in parts)
    return f"+{key}=" + re.sub(r"[^\w.-]+", "_", text).strip("_.")


def _options(key: str, value: Any, place: str) -> list[tuple[str, Any]]:
    if isinstance(value, dict):
        return list(variants(value, f"{place}.{key}", "" if key in ("train", "training") else f"{key}."))
    name = key.rpartition(".")[2]
    if not is_sweep(name, value):
        return [("", value)]
    options = [(_label(key, each), each) for each in value]
    if not options or len({label for label, _ in options}) < len(options):
        raise InputError(
            f"{place}.{name} is {value!r}. A sweep needs one or more values, each with a name of its own."
        )
    return options


def variants(table: Table, place: str, prefix: str = "") -> Iterator[tuple[str, Table]]:
    """Each combination, with the suffix of its name, such as `+layers=2`. Keys are named in sorted order."""
    keys = sorted(table)
    for choice in product(*(_options(prefix + key, table[key], place) for key in keys)):
        yield (
            "".join(label for label, _ in choice),
            {key: value for key, (_, value) in zip(keys, choice, strict=True)},
        )
