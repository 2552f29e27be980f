"""A list in place of a value makes one variant of a task or model for each of its entries."""

import hashlib
import math
import re
from collections.abc import Collection, Iterator
from itertools import product
from typing import Any

from headstart.infra.errors import InputError
from headstart.infra.user_code import name_of
from headstart.infra.validation import Table

MOST_VARIANTS = 10_000
_LIST_VALUED = ("curve_splits",)


def is_sweep(key: str, value: object, list_valued: Collection[str] = ()) -> bool:
    """Return whether the value is swept. A setting that is itself a list is swept by a list of lists."""
    if not isinstance(value, list):
        return False
    return key not in (*_LIST_VALUED, *list_valued) or any(isinstance(each, list) for each in value)


def suffix(values: Table) -> str:
    """Return what the swept values add to a name, such as `+layers=2`."""
    return "".join(f"+{key}={_label(value)}" for key, value in values.items())


def variants(
    table: Table, place: str, list_valued: Collection[str] = (), prefix: str = ""
) -> Iterator[tuple[Table, Table]]:
    """Yield each combination: its swept values by dotted key, in sorted order, and its whole table."""
    keys = sorted(table)
    options = [_options(prefix + key, table[key], place, list_valued) for key in keys]
    if (count := math.prod(map(len, options))) > MOST_VARIANTS:
        raise InputError(
            f"{place} sweeps {count:,} combinations, and the limit is {MOST_VARIANTS:,}. Sweep fewer values."
        )
    for choice in product(*options):
        yield (
            {key: value for values, _ in choice for key, value in values.items()},
            {key: value for key, (_, value) in zip(keys, choice, strict=True)},
        )


def _options(key: str, value: Any, place: str, list_valued: Collection[str]) -> list[tuple[Table, Any]]:
    if isinstance(value, dict):
        prefix = "" if key in ("train", "training") else f"{key}."
        return list(variants(value, f"{place}.{key}", list_valued, prefix))
    name = key.rpartition(".")[2]
    if not is_sweep(name, value, list_valued):
        return [({}, value)]
    options = [(_flat(key, each), each) for each in value]
    if not options or len({suffix(values) for values, _ in options}) < len(options):
        raise InputError(
            f"{place}.{name} is {value!r}. A sweep needs one or more values, each with a name of its own."
        )
    return options


def _flat(key: str, value: Any) -> Table:
    """Return the value by dotted key. A task, function or class in a dict study stands as its name."""
    if isinstance(value, dict):
        return {k: v for inner, each in value.items() for k, v in _flat(f"{key}.{inner}", each).items()}
    plain = value is None or isinstance(value, str | int | float | list)
    return {key: value if plain else getattr(value, "name", None) or name_of(value)}


def _label(value: object) -> str:
    if isinstance(value, str) and "{" in value:
        # A template can be long, and two can differ in punctuation alone.
        start, digest = _label(value.partition("{")[0][:24]), hashlib.sha256(value.encode()).hexdigest()[:6]
        return f"{start}-{digest}".lstrip("-")
    parts = value if isinstance(value, list) else [value]
    text = "_".join(str(part).lower() if isinstance(part, bool) else str(part) for part in parts)
    return re.sub(r"[^\w.-]+", "_", text).strip("_.")
