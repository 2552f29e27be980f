"""JSON, JSON lines and Parquet, flattened into rows of cells."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from headstart.files import faults
from headstart.files.columns import (
    ONE_TEXT,
    TWO_TEXTS,
    Chosen,
    Columns,
    Row,
    named_columns,
    role_of,
    slug,
)
from headstart.files.delimited import has_suffix
from headstart.files.faults import fault
from headstart.files.lines import Converted, Joined, Padded
from headstart.infra.errors import InputError, at_place, first_line

# JSON objects stay tuples of pairs, so that a repeated key is seen. Numbers stay as they were spelt.
_DECODER = json.JSONDecoder(object_pairs_hook=tuple, parse_int=str, parse_float=str, parse_constant=str)
_OPENING = re.compile(r'\s*(\[\s*)?\{\s*"')
_KEY = re.compile(r'"([\w -]{1,40})"\s*:')
_ROW_LIST = re.compile(r"\s*\[(?=\s*[\[{\]])")
_VALUE = re.compile(r"[^\s,]")
_HALF_CHARACTER = re.compile("[\ud800-\udfff]")
_EXAMPLE = '{"source": "...", "target": "..."}'
_TOO_DEEP = f"the JSON is nested deeper than the limit of {faults.MAX_NESTING}. Flatten it."


def is_json(path: Path | None, text: str, chosen: Chosen) -> bool:
    """Return whether the name or known keys show JSON. A model's plain output may be JSON too."""
    keys = _KEY.findall(text[:10_000]) if _OPENING.match(text) else []
    return has_suffix(path, ".json", ".jsonl", ".ndjson") or any(
        role_of(key) or key in chosen.values() for key in keys
    )


def parquet_records(path: Path | None, data: bytes) -> Iterator[tuple[int, Any]]:
    """Yield each row of a Parquet file with its number."""
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(data))
        rows = (row for batch in file.iter_batches() for row in batch.to_pylist(maps_as_pydicts="lossy"))
        yield from enumerate(rows, 1)
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        raise fault(
            path, None, f"this Parquet file is damaged ({first_line(error)}). Save it again."
        ) from None


def json_records(path: Path | None, text: str) -> Iterator[tuple[int, Any]]:
    """Yield each row of JSON lines, of one list, or of an object that wraps one list, with its line."""
    opening = _ROW_LIST.match(text)
    values = _values(path, text, opening.end() if opening else 0)
    top = list(islice(values, 2))
    if opening or len(top) != 1:
        yield from chain(top, values)
        return
    line, value = top[0]
    pairs = value if isinstance(value, tuple) else ()
    is_row = {"source", "target"} <= {role_of(key) for key, member in pairs if isinstance(member, str)}
    lists = {key: member for key, member in pairs if isinstance(member, list) and member and not is_row}
    tables = {key: items for key, items in lists.items() if isinstance(items[0], tuple)}
    if len(tables) > 1:
        raise fault(path, line, f"there are several lists of rows ({', '.join(tables)}). Give each a file.")
    if not tables and "predicted_tokens" not in lists and any(role_of(k) and "token" not in k for k in lists):
        cause = "a list here could be the words of one row or a column of many rows."
        raise fault(path, line, f"{cause} Write one object a row: {_EXAMPLE}.")
    rows = value if isinstance(value, list) else next(iter(tables.values()), [value])
    yield from ((line, row) for row in rows)


def _values(path: Path | None, text: str, position: int) -> Iterator[tuple[int, Any]]:
    """Yield one value at a time, to spare memory. A position past the start is inside a list."""
    line, counted, in_list = 1, 0, position > 0
    while found := _VALUE.search(text, position):
        position = found.start()
        line, counted = line + text.count("\n", counted, position), position
        if in_list and found[0] == "]":
            if text[position + 1 :].strip():
                raise fault(path, line, "there is more after the list of rows. Put all rows in one list.")
            return
        try:
            value, position = _DECODER.raw_decode(text, position)
        except json.JSONDecodeError as error:
            cause = f"{error.msg.removesuffix(' at')} at line {error.lineno}, column {error.colno}"
            raise fault(path, line, f"this row is not valid JSON ({cause}). Correct it.") from None
        except RecursionError:
            raise fault(path, line, _TOO_DEEP) from None
        yield line, value
    if in_list:
        cause = "the list is never closed, so the file is cut short."
        raise fault(path, text.count("\n") + 1, f"{cause} Write it again.")


def record_rows(path: Path | None, records: Iterable[tuple[int, Any]], chosen: Chosen) -> Iterator[Row]:
    """Yield each record as a row of cells."""
    for count, (line, value) in enumerate(records, 1):
        if count > faults.MAX_ROWS:
            raise fault(path, None, faults.TOO_MANY_ROWS)
        try:
            columns, cells = _row(value, chosen)
        except InputError as error:
            raise fault(path, line, str(error)) from None
        _check(path, line, "".join(cells))
        yield line, columns, cells


def flat_records(path: Path, records: Iterable[tuple[int, Any]]) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield each record's cells by name, with no roles. A bare string is a `sentence`."""
    for line, value in records:
        members = {"sentence": value} if isinstance(value, str) else value
        with at_place(f"{path}, line {line}"):
            if not isinstance(members, tuple | dict):
                raise InputError('this is not a row. Write each as an object: {"sentence": "..."}.')
            cells = dict(_flatten(members, "", 1, {}))
        _check(path, line, "".join(cells.values()))
        yield line, cells


def _check(path: Path | None, line: int, text: str) -> None:
    if len(text) > faults.MAX_CHARACTERS:
        raise fault(path, line, faults.TOO_LONG)
    if "\0" in text or (not text.isascii() and _HALF_CHARACTER.search(text)):
        raise fault(path, line, "the text holds NUL or half of a character. Correct or remove it.")


def _row(value: Any, chosen: Chosen) -> tuple[Columns, list[str]]:
    if isinstance(value, tuple | dict):
        flat = list(_flatten(value, "", 1, chosen))
        columns = named_columns(tuple(name for name, _ in flat), tuple(chosen.items()))
        return columns, [cell for _, cell in flat]
    if isinstance(value, str):
        return ONE_TEXT, [value]
    if isinstance(value, list) and len(value) == 2 and all(isinstance(item, str) for item in value):
        return TWO_TEXTS, value[::-1] if chosen.get("source") == 2 or chosen.get("target") == 1 else value
    raise InputError(f"this is not a row. Write each as an object: {_EXAMPLE}.")


def _flatten(members: Any, prefix: str, depth: int, chosen: Chosen) -> Iterator[tuple[str, str]]:
    """Yield the name and text of each cell of an object."""
    if depth > faults.MAX_NESTING:
        raise InputError(_TOO_DEEP)
    for key, value in members.items() if isinstance(members, dict) else members:
        name = f"{prefix}{key}"
        if isinstance(value, str):
            yield name, value if value == value.strip() else Padded(value)
        elif isinstance(value, tuple | dict):
            # The paper's rows are wrapped in "translation", after Hugging Face's translation script.
            yield from _flatten(value, "" if slug(name) == "translation" else f"{name} ", depth + 1, chosen)
        elif isinstance(value, bytes):
            text = value.decode(errors="replace")
            yield name, Converted() if "\0" in text or "\ufffd" in text else text
        elif not isinstance(value, list):
            yield name, "" if value is None else str(value).lower()
        elif role_of(name) or slug(name).startswith("rival") or name in chosen.values():
            yield name, _joined(name, value)
        else:
            each = "tag" if slug(name) == "tags" else name
            yield from _flatten([(each, item) for item in value], "", depth + 1, chosen)


def _joined(name: str, words: list[Any]) -> str:
    """A list of tokens as text. The blog's predictions may be a beam of such lists, the best first."""
    if words and isinstance(words[0], list) and role_of(name) == "prediction":
        words = words[0]
    tokens = [word for word in words if isinstance(word, str)]
    if len(tokens) < len(words) or (len(tokens) > 1 and any(" " in token.strip() for token in tokens)):
        raise InputError(f"{name!r} holds a list that is not of single words. Give it one text.")
    return (Joined if len(tokens) > 1 and "token" not in name else str)(" ".join(tokens))
