"""JSON and JSON lines, flattened into rows of cells."""

import json
import re
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import TypeAlias

from headstart.infra.errors import InputError
from headstart.tasks.files import faults
from headstart.tasks.files.columns import ONE_TEXT, TWO_TEXTS, Columns, Row, named_columns, role_of, slug
from headstart.tasks.files.faults import fault

# Objects stay tuples of pairs, so that a repeated key is seen. Numbers stay as they were spelt.
Pairs: TypeAlias = tuple[tuple[str, "Value"], ...]
Value: TypeAlias = "str | bool | list[Value] | Pairs | None"
_DECODER = json.JSONDecoder(object_pairs_hook=tuple, parse_int=str, parse_float=str, parse_constant=str)

_SUFFIXES = (".json", ".jsonl", ".ndjson")
_OPENING = re.compile(r'\s*(\[\s*)?\{\s*"')
_KEY = re.compile(r'"([\w -]{1,40})"\s*:')
_ROW_LIST = re.compile(r"\s*\[(?=\s*[\[{\]])")
_GAP = re.compile(r"[\s,]*")
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")


def is_json(path: Path | None, text: str) -> bool:
    """By name, or by keys that we know: a model's plain output may be JSON too."""
    if path is not None and path.suffix.lower() in _SUFFIXES:
        return True
    return bool(_OPENING.match(text)) and any(map(role_of, _KEY.findall(text[:10_000])))


def json_rows(path: Path | None, text: str) -> Iterator[Row]:
    for count, (line, value) in enumerate(_records(path, text), 1):
        if count > faults.MAX_ROWS:
            raise faults.too_many_rows(path)
        try:
            columns, cells = _row(value)
        except InputError as error:
            raise fault(path, line, str(error)) from None
        joined = "".join(cells)
        if len(joined) > faults.MAX_CHARACTERS:
            raise faults.too_long(path, line)
        if "\0" in joined or (not joined.isascii() and _NOT_TEXT.search(joined)):
            raise fault(path, line, "a \\u escape gives NUL or half of a character. Correct or remove it.")
        yield line, columns, cells


def _records(path: Path | None, text: str) -> Iterator[tuple[int, Value]]:
    """The rows of JSON lines, of one list, or of an object that wraps one list."""
    if opening := _ROW_LIST.match(text):
        end = yield from _values(path, text, opening.end(), in_list=True)
        if rest := text[end:].strip():
            line = text.count("\n", 0, text.index(rest[0], end)) + 1
            raise fault(path, line, "there is more after the list of rows. Put all rows in one list.")
        return
    values = _values(path, text, 0, in_list=False)
    first, second = next(values, None), next(values, None)
    if first and second:
        yield from (first, second)
        yield from values
    elif first:
        yield from _unwrapped(path, text, *first)


def _unwrapped(path: Path | None, text: str, line: int, value: Value) -> Iterator[tuple[int, Value]]:
    if isinstance(value, list):
        yield from _values(path, text, text.index("[") + 1, in_list=True)
        return
    pairs = value if isinstance(value, tuple) else ()
    if {"source", "target"} <= {role_of(key) for key, member in pairs if isinstance(member, str)}:
        yield line, value
        return
    lists = {key: member for key, member in pairs if isinstance(member, list) and member}
    tables = [key for key, items in lists.items() if isinstance(items[0], tuple)]
    if len(tables) > 1:
        raise fault(path, line, f"there are several lists of rows ({', '.join(tables)}). Give each a file.")
    if tables:
        openings = list(re.finditer(rf'"{re.escape(tables[0])}"\s*:\s*\[', text))
        if len(openings) == 1:
            yield from _values(path, text, openings[0].end(), in_list=True)
        else:
            yield from ((line, item) for item in lists[tables[0]])
    elif any(role_of(key) and "token" not in key for key in lists) and "predicted_tokens" not in lists:
        cause = "a list here could be the words of one row or a column of many rows."
        raise fault(path, line, f'{cause} Write one object a row: {{"source": "...", "target": "..."}}.')
    else:
        yield line, value


def _values(
    path: Path | None, text: str, position: int, *, in_list: bool
) -> Generator[tuple[int, Value], None, int]:
    """Yield each value with its line, one at a time to spare memory, and return where they end."""
    line, counted = 1, 0
    while True:
        gap = _GAP.match(text, position)
        position = gap.end() if gap else position
        line, counted = line + text.count("\n", counted, position), position
        if in_list and text.startswith("]", position):
            return position + 1
        if position == len(text):
            if in_list:
                raise fault(path, line, "the list is never closed, so the file is cut short. Write it again.")
            return position
        try:
            value, position = _DECODER.raw_decode(text, position)
        except json.JSONDecodeError as error:
            cause = f"{error.msg.removesuffix(' at')} at line {error.lineno}, column {error.colno}"
            raise fault(path, line, f"this row is not valid JSON ({cause}). Correct it.") from None
        except RecursionError:
            raise fault(path, line, str(_too_deep())) from None
        yield line, value


def _row(value: Value) -> tuple[Columns, list[str]]:
    if isinstance(value, tuple):
        names: list[str] = []
        cells: list[str] = []
        _flatten(value, "", 1, names, cells)
        return named_columns(tuple(names)), cells
    if isinstance(value, str):
        return ONE_TEXT, [value]
    if isinstance(value, list) and len(value) == 2 and all(isinstance(item, str) for item in value):
        return TWO_TEXTS, [str(item) for item in value]
    raise InputError('this is not a row. Write each as an object: {"source": "...", "target": "..."}.')


def _flatten(pairs: Pairs, prefix: str, depth: int, names: list[str], cells: list[str]) -> None:
    if depth > faults.MAX_NESTING:
        raise _too_deep()
    for key, value in pairs:
        name = prefix + key
        if isinstance(value, str):
            names.append(name)
            cells.append(value)
        elif isinstance(value, tuple):
            # The paper's rows are wrapped in "translation", after Hugging Face's translation script.
            _flatten(value, "" if slug(name) == "translation" else f"{name} ", depth + 1, names, cells)
        elif isinstance(value, list) and (role_of(name) or slug(name).startswith("rival")):
            names.append(name)
            cells.append(_joined(name, value))
        elif isinstance(value, list):
            each = "tag" if slug(name) == "tags" else name
            _flatten(tuple((each, item) for item in value), "", depth + 1, names, cells)
        else:
            names.append(name)
            cells.append("" if value is None else str(value).lower())


def _joined(name: str, words: list[Value]) -> str:
    """A list of tokens as text. The blog's predictions may be a beam of such lists, the best first."""
    if words and isinstance(words[0], list) and role_of(name) == "prediction":
        words = words[0]
    tokens = [word for word in words if isinstance(word, str)]
    if len(tokens) < len(words) or (len(tokens) > 1 and any(" " in token.strip() for token in tokens)):
        raise InputError(f"{name!r} holds a list that is not of single words. Give it one text.")
    return " ".join(tokens)


def _too_deep() -> InputError:
    return InputError(f"the JSON is nested deeper than the limit of {faults.MAX_NESTING}. Flatten it.")
