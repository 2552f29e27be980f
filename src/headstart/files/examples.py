"""Reading a file of any form as examples."""

import logging
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import chain, islice
from pathlib import Path

from headstart.files.columns import ONE_TEXT, ROLES, TWO_TEXTS, Chosen, Columns, Row, role_of, setting
from headstart.files.delimited import has_suffix, split_cells
from headstart.files.faults import STRAY_CR, excerpt, fault, name_of
from headstart.files.headers import table_rows
from headstart.files.lines import Converted, Joined, as_written, clean, read_bytes, split_lines, text_of
from headstart.files.markers import PAPER_MARKERS, has_marker, layout_of, read_marker, split_marker
from headstart.files.records import is_json, json_records, parquet_records, record_rows
from headstart.files.workbook import has_header, sheet_cells
from headstart.infra.errors import InputError
from headstart.infra.garbage import no_garbage_collection
from headstart.infra.text import name_parts
from headstart.tasks.example import Example

# An example before its marker is split off, which depends on the other rows. None: no column has it.
_Fields = tuple[str, str, str | None, str, tuple[str, ...], dict[str, str]]
_LOCALE = re.compile(r"([a-z]{2,3})[_-][a-z]{2}")
_LANGUAGE_NAMES = {"english": "en", "german": "de", "deutsch": "de"}
_GOLD_NAME = re.compile(r"(ground-?)?truth|gold-(standard|answer|label|target)")
_log = logging.getLogger(__name__)


class Examples(list[Example]):
    """A file's examples, the columns that the first was read from, and the rows that were kept."""

    columns: Columns
    rows: Sequence[Row] = ()
    summary = ""
    """How the file was read, where its columns do not show that."""


def read_examples(
    path: Path,
    *,
    markers: Sequence[str] = (),
    target_path: Path | None = None,
    annotate: Callable[[Example], Example] = lambda example: example,
    columns: Chosen | None = None,
    encoding: str | None = None,
    keep_rows: bool = False,
    written: bool = False,
    rows: Iterator[Row] | None = None,
) -> Examples:
    """Read every row of a file, or raise an `InputError` that names the line.

    Args:
        markers: The task's markers. With none, the paper's are split off if every row has one.
        target_path: The second of two parallel files, of which `path` holds the sources.
        annotate: Applied to each example. Its `InputError` gains the file and line.
        columns: The roles that the user has settled.
        keep_rows: Keep the cells of every example, and not only of the first thousand.
        written: Keep the source and the target as they are written, for a model to score. They have no marker.
        rows: The file's rows, if another reader has made them.
    """
    chosen = {role: column for role, column in (columns or {}).items() if role != "prediction"}
    if rows is None:
        rows = (
            _parallel(path, target_path, encoding) if target_path else _rows(path, markers, chosen, encoding)
        )
    with no_garbage_collection():
        top = list(islice(rows, None if keep_rows else 1000))
        examples, lines = _examples(path, chain(top, rows), markers, need_target=True, written=written)
    if not examples:
        raise fault(path, None, "the file has no examples. Give it a source and a target on each row.")
    examples.rows = [row for row in top if clean("".join(row[2]))]
    for role in ("source", "target"):
        if role not in chosen and not target_path and (doubt := _doubt(role, examples)):
            raise fault(path, None, doubt)
    for index, line in enumerate(lines):
        try:
            examples[index] = annotate(examples[index])
        except InputError as error:
            raise fault(path, line, str(error)) from None
    return examples


def read_sources(path: Path | None, *, markers: Sequence[str] = ()) -> list[Example]:
    """Read a file, or standard input for None, in which targets may be missing and lines may be blank."""
    with no_garbage_collection():
        return _examples(path, _rows(path, markers, {}, None), markers, need_target=False)[0]


def _rows(path: Path | None, markers: Sequence[str], chosen: Chosen, encoding: str | None) -> Iterator[Row]:
    rows, lines, _ = open_rows(path, read_bytes(path), markers, chosen, encoding)
    if rows is not None:
        return rows
    separator, cells = split_cells(path, lines, chosen)
    is_table = separator != "\t" or has_suffix(path, ".csv", ".tsv")
    if not is_table and not any("\t" in line.strip() for line in lines):
        return ((number, ONE_TEXT, (line,)) for number, line in enumerate(lines, 1))
    # Editors strip the tabs before empty cells at the end of a line, but nothing strips commas.
    return table_rows(path, cells, markers, chosen, ragged=separator == "\t")


def open_rows(
    path: Path | None, data: bytes, markers: Sequence[str], chosen: Chosen, encoding: str | None
) -> tuple[Iterator[Row] | None, list[str], list[int]]:
    """Return the rows of a workbook, Parquet or JSON. Of other text, return None, its lines and stray CRs."""
    if data.startswith(b"PK\x03\x04"):
        return (
            table_rows(
                path, sheet_cells(path, data, partial(has_header, chosen)), markers, chosen, ragged=True
            ),
            [],
            [],
        )
    if data.startswith(b"PAR1") and b"\0" in data:
        return record_rows(path, parquet_records(path, data), chosen), [], []
    text, stray = text_of(path, data, encoding)
    if is_json(path, text, chosen):
        return record_rows(path, json_records(path, text), chosen), [], []
    return None, split_lines(path, text), stray


def _parallel(path: Path, target_path: Path, encoding: str | None) -> Iterator[Row]:
    source_text, stray = text_of(path, read_bytes(path), encoding)
    target_text, also = text_of(target_path, read_bytes(target_path), encoding)
    sources, targets = split_lines(path, source_text.rstrip()), split_lines(target_path, target_text.rstrip())
    if stray != also and ((stray and also) or len(sources) != len(targets)):
        line = min(set(stray) ^ set(also))
        raise fault(path if line in stray else target_path, line, STRAY_CR)
    if len(sources) != len(targets):
        cause = f"there are {len(sources):,} lines, but {target_path} has {len(targets):,}."
        raise fault(path, None, f"{cause} Parallel files need one target for each source.")
    for line, (source, target) in enumerate(zip(sources, targets, strict=True), 1):
        if source.strip() and not target.strip():
            raise fault(target_path, line, f"the target is empty. Add it, or remove this line of {path} too.")
        yield line, TWO_TEXTS, (source, target)


def _doubt(role: str, examples: Examples) -> str:
    """Say why the source or the target may be another column, or a list of alternatives, and how to settle it."""
    columns, first = examples.columns, getattr(examples[0], role)
    at, top = getattr(columns, role), [cells for _, each, cells in examples.rows[:1000] if each is columns]
    variety = {other: len({cells[other] for cells in top}) for other in (at, *dict(columns.tags))}
    taken = f"the {role} would be {columns.label(at)}"
    varied = [other for other in variety if variety[other] >= 2 * variety[at]]
    # Beside `target`, `source` is the source. Beside `question` and `answer`, it may say where they are from.
    is_sure = columns.name(columns.target).partition("-")[0] in ROLES["target"][0].split()
    for other, name in ((other, columns.name(other)) for other, _ in columns.tags):
        if role == "source":
            rival = role_of(name) == role and (other in varied or (columns.name(at) == role and not is_sure))
        else:
            is_text = variety[other] > max(2, variety[at] / 2)
            rival = not is_sure and bool(_GOLD_NAME.fullmatch(name) or (name == "label" and is_text))
        if rival:
            fix = setting(**{role: columns.key(other)})
            return f"{taken}, but could be {columns.label(other)}. Say which, as in {fix}."
    # Two rows may agree by chance, and one row that is repeated throughout has no other reading.
    telling = varied or (len(examples) > 2 and any(row != examples[0] for row in examples))
    fix = setting(**{role: columns.key([*varied, at][0])})
    if telling and all(getattr(row, role) == first for row in examples):
        return f"{taken}, which repeats {excerpt(first)} from row to row. Say which it is, as in {fix}."
    # Alternatives are distinct words, and are given for a single word or are often single themselves.
    lists = [cells[at].split() for cells in top if type(cells[at]) is Joined and role == "target"]
    if lists and all(len(words) == len(set(filter(name_parts, words))) for words in lists):
        single = sum(" " not in row.source or " " not in row.target for row in examples[: len(top)])
        fix = f"Keep one of each, or if they are tokens, add {setting(target=columns.key(at))}."
        return f"{taken}, whose lists could be alternatives. {fix}" if 2 * single >= len(top) else ""
    return ""


def _examples(
    path: Path | None,
    rows: Iterable[Row],
    markers: Sequence[str],
    *,
    need_target: bool,
    written: bool = False,
) -> tuple[Examples, list[int]]:
    """The examples and their lines."""
    found: deque[_Fields] = deque()
    examples, lines, laid_out = Examples(), list[int](), {}
    for line, columns, cells in rows:
        try:
            fields = _fields(columns, cells, markers, need_target)
        except InputError as error:
            raise fault(path, line, str(error)) from None
        if fields and written:
            source, target = (as_written(cells[at or 0]) for at in (columns.source, columns.target))
            fields = source, target, fields[2] or "", *fields[3:]
        elif fields and not (cell := cells[columns.source or 0]).isprintable():
            laid_out[len(lines)] = cell, not fields[2]
        if fields or (columns is ONE_TEXT and not need_target):  # one line out for each line in
            found.append(fields or ("", "", None, "", (), {}))
            lines.append(line)
            if len(lines) == 1:
                examples.columns = columns
    if not markers and all(fields[2] is None for fields in found):
        markers = _markers_in(path, [fields[0] for fields in found], lines)
    while found:
        source, target, marker, language, tags, rivals = found.popleft()
        if markers and not marker:
            source, marker = split_marker(source, markers)
        examples.append(Example(source, target, marker or "", language, tags, rivals))
    for at, (cell, has_own_marker) in laid_out.items():
        examples[at] = replace(examples[at], layout=layout_of(cell, markers if has_own_marker else ()))
    return examples, lines


def _markers_in(path: Path | None, sources: Sequence[str], lines: Sequence[int]) -> Sequence[str]:
    """The paper's markers if every source has one. Otherwise they are ordinary words."""
    ends = tuple(f" {marker}" for marker in PAPER_MARKERS)  # the usual place, and a much quicker test
    numbered = zip(lines, sources, strict=True)
    unmarked = [line for line, text in numbered if text and not (text.endswith(ends) or has_marker(text))]
    if 0 < len(unmarked) < len(sources) / 2:
        message = "%s: most sources have a marker but line %d has none, so markers are read as words."
        _log.warning(message, name_of(path), unmarked[0])
    return () if unmarked else PAPER_MARKERS


def cell_text(cells: Sequence[str], position: int | None) -> str:
    """Return the clean text of a cell, or raise `InputError` if the file does not hold it as text."""
    cell = "" if position is None else cells[position]
    if type(cell) is Converted:
        cause = f"the file holds {str(cell)!r} as a date, an error, a formatted number or bytes, not as text."
        raise InputError(f"{cause} Format the column as Text and enter the cell again.")
    return clean(cell)


def _fields(columns: Columns, cells: Sequence[str], markers: Sequence[str], whole: bool) -> _Fields | None:
    """None for an empty row. `whole` asks for a target too."""
    source, target = cell_text(cells, columns.source), cell_text(cells, columns.target)
    if not source or (whole and not target):
        if not clean("".join(cells)):
            return None
        raise InputError(_what_is_missing("target" if source else "source", columns, source or target))
    marker = None if columns.marker is None else _marker(cells[columns.marker], tuple(markers))
    language = "" if columns.language is None else language_code(cells[columns.language])
    if not (columns.tags or columns.rivals):
        return source, target, marker, language, (), {}
    tags = dict.fromkeys(tag for at, prefix in columns.tags for tag in _tags(prefix, cells[at]))
    rivals = {rule: text for at, rule in columns.rivals if (text := cell_text(cells, at))}
    return source, target, marker, language, tuple(tags), rivals


def _what_is_missing(role: str, columns: Columns, text: str) -> str:
    if getattr(columns, role) is not None:
        return f"the {role}{text and f' beside {excerpt(text)}'} is empty. Fill it in or remove the row."
    if columns.names:
        missing = [each for each in ("source", "target") if getattr(columns, each) is None]
        fix = setting(**dict(zip(missing, [*map(columns.key, dict(columns.tags)), "NAME"], strict=False)))
        return f"there is no {role} among {', '.join(columns.names)[:300]!r}. Say which it is, as in {fix}."
    return f"{excerpt(text)} has no target. Put a tab before the target, or add a header like source,target."


# A few values fill these columns, so the caches also let a million rows share their strings.
_marker = lru_cache(maxsize=256)(read_marker)


@lru_cache(maxsize=4096)
def _tags(prefix: str | None, cell: str) -> tuple[str, ...]:
    texts = map(clean, re.split(r"[,;|]", cell) if prefix is None else [cell])
    return tuple((prefix or "") + text for text in texts if text)


@lru_cache(maxsize=256)
def language_code(cell: str) -> str:
    """Return a language's code: `de` for `de_DE` or `German`."""
    code = clean(cell).lower()
    locale = _LOCALE.fullmatch(code)
    return locale[1] if locale else _LANGUAGE_NAMES.get(code, code)
