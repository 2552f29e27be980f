"""Finding the header of a table, or the columns of one that has none, and holding rows to them."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, dropwhile, islice
from pathlib import Path

from headstart.infra.errors import InputError
from headstart.tasks.files.columns import Columns, Row, named_columns, role_of, slug
from headstart.tasks.files.faults import excerpt, fault, name_of
from headstart.tasks.files.markers import PAPER_MARKERS, has_marker

Cells = tuple[int, list[str]]
"""A line number and the cells that begin on it."""

HEAD = 50
"""How many rows at the top are searched for a header."""

_ADD_HEADER = "Give the file a header that names the columns, such as 'source' and 'target'."
_log = logging.getLogger(__name__)


def filled(cells: Sequence[str]) -> list[str]:
    return [cell for cell in cells if cell.strip()]


def find_header(head: Sequence[Cells]) -> int | None:
    """The index of the first row that names two roles, or else of a top row that names one."""
    for index, (_, cells) in enumerate(head):
        roles = {role_of(cell) for cell in cells if len(cell) < 40} - {None}
        if len(roles) > 1 and roles & {"source", "prediction"}:
            return index
    one_column = all(len(filled(cells)) <= 1 for _, cells in head)
    for index, (_, cells) in enumerate(head):
        if len(filled(cells)) > (0 if one_column else 1):
            names_only = all(len(cell.split()) <= 3 for cell in cells)
            roles = set(map(role_of, cells))
            return index if names_only and roles & {"source", "target", "prediction"} else None
    return None


def table_rows(
    path: Path | None, rows: Iterable[Cells], markers: Sequence[str], *, ragged: bool
) -> Iterator[Row]:
    """The rows below the header. `ragged` lets rows leave out empty cells at their end."""
    rows = iter(rows)
    head = _head(rows)
    index = find_header(head)
    if index is None:
        return _unnamed_rows(path, chain(head, rows), markers)
    line, names = head[index]
    while not names[-1].strip():
        names = names[:-1]
    try:
        columns = named_columns(tuple(name.strip() for name in names))
    except InputError as error:
        raise fault(path, line, str(error)) from None
    _check_title(path, head[: index + 1])
    return _named_rows(path, chain(head[index + 1 :], rows), columns, ragged)


def _head(rows: Iterator[Cells]) -> list[Cells]:
    for row in rows:
        if filled(row[1]):
            return [row, *islice(rows, HEAD - 1)]
    return []


def _check_title(path: Path | None, rows: Sequence[Cells]) -> None:
    """What is above the header is left out, so it must not pass for examples."""
    *title, (header_line, _) = rows
    for line, cells in title:
        texts = filled(cells)
        if len(texts) < 2 or texts[0].startswith("#") or texts[0].rstrip().endswith(":"):
            continue
        if filled(title[-1][1]):
            raise fault(
                path,
                line,
                f"this could be an example, but line {header_line} below it looks like the header. "
                "Move the header to the top, or put an empty row between a title and the header.",
            )
        _log.warning("%s: line %d is above the header and is read as a title.", name_of(path), line)


def _named_rows(path: Path | None, rows: Iterable[Cells], columns: Columns, ragged: bool) -> Iterator[Row]:
    names = columns.names
    width = len(names)
    first = next(position for position, name in enumerate(names) if name)
    # An unnamed column before the named ones is a row number, as pandas and R write it.
    unnamed = [position for position in range(first, width) if not names[position]]
    header, last = [slug(name) for name in names], names[-1].lower()
    for line, cells in rows:
        if not "".join(cells).strip():
            # In a single column, an empty row may be an empty prediction.
            if width - first == 1:
                yield line, columns, [""] * width
            continue
        if len(cells) != width or unnamed:
            cells = _fitted(path, line, cells, width, unnamed, ragged)
        # Files joined end to end repeat their header.
        if cells[-1].strip().lower() == last and width > 1 and [slug(cell) for cell in cells] == header:
            continue
        yield line, columns, cells


def _fitted(
    path: Path | None, line: int, cells: list[str], width: int, unnamed: Sequence[int], ragged: bool
) -> list[str]:
    if len(cells) < width and not ragged:
        cause = f"the row has {len(cells)} of the header's {width} columns."
        raise fault(path, line, f"{cause} Give it a cell for each, even an empty one.")
    cells = cells + [""] * (width - len(cells))
    if stray := filled([cells[position] for position in unnamed] + cells[width:]):
        raise fault(
            path,
            line,
            f"{excerpt(stray[0])} is in a column that the header does not name. Name the column, "
            "or, if a separator is part of the text, remove it or (in CSV) put the cell in double quotes.",
        )
    return cells[:width]


def _unnamed_rows(path: Path | None, every_row: Iterable[Cells], markers: Sequence[str]) -> Iterator[Row]:
    rows = list(dropwhile(_is_comment, (row for row in every_row if "".join(row[1]).strip())))
    if not rows:
        return
    width, widest_line = 0, 0
    for line, cells in rows:
        if len(cells) > width and filled(cells[width:]):
            width, widest_line = _width(cells), line
    for line, cells in rows:
        if len(cells) == 1 < width:
            cause = f"{excerpt(cells[0])} has no target, unlike line {widest_line}."
            raise fault(path, line, f"{cause} Add the target after a tab or separator, or remove the line.")
        if len(cells) < width:
            cause = f"the row has {width} columns, but line {line} has {len(cells)}."
            raise fault(path, widest_line, f"{cause} Remove a stray tab or separator, or add a header.")
    columns = _guess_columns(path, rows, width, markers)
    for line, cells in rows:
        yield line, columns, cells


def _is_comment(row: Cells) -> bool:
    return row[1][0].startswith("# ") and len(filled(row[1])) == 1


def _width(cells: Sequence[str]) -> int:
    width = len(cells)
    while not cells[width - 1].strip():
        width -= 1
    return width


def _guess_columns(path: Path | None, rows: Sequence[Cells], width: int, markers: Sequence[str]) -> Columns:
    """Source, target and tags, in that order. A column of nothing but markers may stand anywhere."""
    start = next(p for p in range(width) if any(cells[p].strip() for _, cells in rows))
    positions = list(range(start, width))
    (line, top), below = rows[0], [cells for _, cells in rows[1:HEAD]]
    marker = None
    if len(positions) > 2:
        known = {name.lower() for name in markers or PAPER_MARKERS}
        marker = next((p for p in positions if all(c[p].strip(" :").lower() in known for _, c in rows)), None)
        positions = [position for position in positions if position != marker]
    if len(positions) == 1:
        return Columns(source=start)
    source, target, *tags = positions
    if tags and all(cells[source].strip().isdigit() for cells in below or [top]):
        raise fault(path, line, f"the first column could be row numbers or sources. {_ADD_HEADER}")
    if all(has_marker(cells[target]) and not has_marker(cells[source]) for cells in (top, *below)):
        raise fault(
            path, line, f"the markers are in the second column, which should be the target. {_ADD_HEADER}"
        )
    if _looks_like_header(top, below, (source, target)):
        cause = f"{excerpt(top[source])} and {excerpt(top[target])} could be column names or an example."
        raise fault(path, line, f"{cause} {_ADD_HEADER}")
    return Columns(source=source, target=target, marker=marker, tags=tuple((p, "") for p in tags))


def _looks_like_header(top: Sequence[str], below: Sequence[Sequence[str]], positions: Sequence[int]) -> bool:
    """Single words above columns of sentences."""
    if len(below) < 2 or not all(len(top[p].split()) == 1 and top[p].strip()[0].isalpha() for p in positions):
        return False
    return any(all(len(cells[p].split()) > 2 for cells in below) for p in positions)
