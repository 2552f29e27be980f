"""Rows of any form, as examples."""

import gc
import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from headstart.infra.errors import InputError
from headstart.tasks.example import Example
from headstart.tasks.files.columns import ONE_TEXT, TWO_TEXTS, Columns, Row
from headstart.tasks.files.decoding import ZIP, clean, decode, read_bytes, read_lines, split_lines
from headstart.tasks.files.delimited import named_as_table, plain_rows, split_cells
from headstart.tasks.files.faults import excerpt, fault, name_of
from headstart.tasks.files.headers import table_rows
from headstart.tasks.files.markers import PAPER_MARKERS, has_marker, read_marker, split_marker
from headstart.tasks.files.records import is_json, json_rows
from headstart.tasks.files.workbook import workbook_rows

Annotate = Callable[[Example], Example]

_TAG_SEPARATOR = re.compile(r"[,;|]")
_LOCALE = re.compile(r"([a-z]{2,3})[_-][a-z]{2}")
_LANGUAGE_NAMES = {"english": "en", "german": "de", "deutsch": "de"}
_log = logging.getLogger(__name__)


class _Fields(NamedTuple):
    """An example before its marker is split off, which depends on the file's other rows."""

    line: int
    source: str
    target: str
    marker: str | None
    language: str
    tags: tuple[str, ...]
    rivals: dict[str, str]


def read_examples(
    path: Path,
    *,
    markers: Sequence[str] = (),
    target_path: Path | None = None,
    annotate: Annotate | None = None,
) -> list[Example]:
    """Every row of a tab, CSV, xlsx, JSON or JSON lines file, or an `InputError` that names the line.

    Args:
        markers: The task's markers. With none, the paper's are split off if every row has one.
        target_path: The second of two parallel files, of which `path` holds the sources.
        annotate: Applied to each example. Its `InputError` gains the file and line.
    """
    rows = _rows(path, markers) if target_path is None else _parallel_rows(path, target_path)
    examples = _examples(path, rows, markers, annotate, need_target=True)
    if not examples:
        raise fault(path, None, "the file has no examples. Give it a source and a target on each row.")
    return examples


def read_sources(path: Path | None, *, markers: Sequence[str] = ()) -> list[Example]:
    """As `read_examples`, but targets may be missing and plain lines will do, blank ones too.

    None is standard input.
    """
    return _examples(path, _rows(path, markers), markers, None, need_target=False)


def _rows(path: Path | None, markers: Sequence[str]) -> Iterator[Row]:
    data = read_bytes(path)
    if data.startswith(ZIP):
        return workbook_rows(path, data, markers)
    text = decode(path, data)
    del data
    if is_json(path, text):
        return json_rows(path, text)
    lines = split_lines(path, text)
    separator, cells = split_cells(path, lines)
    if separator == "\t" and not named_as_table(path) and not any("\t" in line.strip() for line in lines):
        return plain_rows(lines)
    # Editors strip the tabs before empty cells at the end of a line, but nothing strips commas.
    return table_rows(path, cells, markers, ragged=separator == "\t")


def _parallel_rows(path: Path, target_path: Path) -> Iterator[Row]:
    sources, targets = read_lines(path), read_lines(target_path)
    for lines in (sources, targets):
        while lines and not lines[-1].strip():
            lines.pop()
    if len(sources) != len(targets):
        cause = f"there are {len(sources):,} lines, but {target_path} has {len(targets):,}."
        raise fault(path, None, f"{cause} Parallel files need one target for each source.")
    for line, (source, target) in enumerate(zip(sources, targets, strict=True), 1):
        if source.strip() and not target.strip():
            raise fault(target_path, line, f"the target is empty. Add it, or remove this line of {path} too.")
        yield line, TWO_TEXTS, (source, target)


def _examples(
    path: Path | None,
    rows: Iterable[Row],
    markers: Sequence[str],
    annotate: Annotate | None,
    *,
    need_target: bool,
) -> list[Example]:
    found, examples = [], []
    with _collector_paused():
        for line, columns, cells in rows:
            try:
                if fields := _fields(line, columns, cells, markers, need_target):
                    found.append(fields)
                elif columns is ONE_TEXT and not need_target:  # one line out for each line in
                    found.append(_Fields(line, "", "", None, "", (), {}))
            except InputError as error:
                raise fault(path, line, str(error)) from None
        if not markers and all(fields.marker is None for fields in found):
            markers = _markers_in(path, found)
        for _, source, target, marker, language, tags, rivals in found:
            if markers and not marker:
                source, marker = split_marker(source, markers)
            examples.append(Example(source, target, marker or "", language, tags, rivals))
    if annotate:
        for index, fields in enumerate(found):
            try:
                examples[index] = annotate(examples[index])
            except InputError as error:
                raise fault(path, fields.line, str(error)) from None
    return examples


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Rows hold no cycles, and searching a million of them for some would double the time to read."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def _markers_in(path: Path | None, rows: Sequence[_Fields]) -> Sequence[str]:
    """The paper's markers if every source has one. Otherwise they are ordinary words."""
    unmarked = [row.line for row in rows if row.source and not has_marker(row.source)]
    if 0 < len(unmarked) < len(rows) / 2:
        message = (
            "%s: most sources have a marker but line %d has none, so markers are read as ordinary words."
        )
        _log.warning(message, name_of(path), unmarked[0])
    return () if unmarked else PAPER_MARKERS


def _fields(
    line: int, columns: Columns, cells: Sequence[str], markers: Sequence[str], need_target: bool
) -> _Fields | None:
    """None for an empty row."""
    source = "" if columns.source is None else clean(cells[columns.source])
    target = "" if columns.target is None else clean(cells[columns.target])
    if not source or (need_target and not target):
        if not clean("".join(cells)):
            return None
        raise InputError(_what_is_missing("target" if source else "source", columns, source or target))
    marker = None if columns.marker is None else _marker(cells[columns.marker], tuple(markers))
    language = "" if columns.language is None else _language(cells[columns.language])
    tags = _tags(columns, cells) if columns.tags or columns.tag_lists else ()
    rivals = {}
    for position, rule in columns.rivals:
        if output := clean(cells[position]):
            rivals[rule] = output
    return _Fields(line, source, target, marker, language, tags, rivals)


def _what_is_missing(role: str, columns: Columns, text: str) -> str:
    if getattr(columns, role) is not None:
        beside = f" beside {excerpt(text)}" if text else ""
        return f"the {role}{beside} is empty. Fill it in or remove the row."
    if columns.names:
        return f"there is no {role} among {excerpt(', '.join(columns.names))}. Name a column or key {role!r}."
    return (
        f"{excerpt(text)} has no target. Put a tab between source and target, "
        "or, for another separator, add a header such as source,target."
    )


def _tags(columns: Columns, cells: Sequence[str]) -> tuple[str, ...]:
    tags = [_tag(prefix, cells[position]) for position, prefix in columns.tags]
    for position in columns.tag_lists:
        tags += (_tag("", tag) for tag in _TAG_SEPARATOR.split(cells[position]))
    return tuple(dict.fromkeys(filter(None, tags)))


# A few values fill these columns, so the caches also let a million rows share their strings.
_marker = lru_cache(maxsize=256)(read_marker)


@lru_cache(maxsize=4096)
def _tag(prefix: str, cell: str) -> str:
    text = clean(cell)
    return text and prefix + text


@lru_cache(maxsize=256)
def _language(cell: str) -> str:
    code = clean(cell).lower()
    locale = _LOCALE.fullmatch(code)
    return locale[1] if locale else _LANGUAGE_NAMES.get(code, code)
