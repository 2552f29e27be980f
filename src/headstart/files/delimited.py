"""Splitting the lines of tab, CSV and SCAN files into cells."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

from headstart.files.columns import Chosen, role_of, slug
from headstart.files.faults import fault
from headstart.files.headers import HEAD, Cells, filled, find_header
from headstart.files.markers import PAPER_MARKERS
from headstart.infra.errors import InputError

_SEPARATORS = "\t,;|"
_DECLARED = re.compile(r'"?sep=([\t,;|])"?[,;\t]*', re.IGNORECASE)
_SCAN_LINE = re.compile(r"\s*IN:\s(.*?)\sOUT:(.*)")
_QUOTED_CELL = re.compile(r'(?<![^\t\n])"((?:[^"\t]++|"")*+)"(?![^\t\n])')


def split_cells(path: Path | None, lines: list[str], chosen: Chosen) -> tuple[str, Iterator[Cells]]:
    """Return the separator and every row. A file that gives no sign of another separator is a tab file."""
    top = list(islice((line for line in lines if line.strip()), HEAD))
    if top and _SCAN_LINE.fullmatch(top[0]):
        matches = ((line, _SCAN_LINE.fullmatch(line)) for line in lines)
        rows = (list(match.groups()) if match else [line, ""] for line, match in matches)
        return "OUT:", enumerate(chain([["input", "output"]], rows))
    if lines and (declared := _DECLARED.fullmatch(lines[0])):
        separator, lines = declared[1], ["", *lines[1:]]
    else:
        separator = _find_separator(path, top, chosen)
    return separator, cells_under(path, lines, separator, chosen)


def cells_under(path: Path | None, lines: Sequence[str], separator: str, chosen: Chosen) -> Iterator[Cells]:
    """Return every row, given the separator."""
    if separator == "\t" and not _saved_with_quoting(lines, chosen):
        return ((number, line.split("\t")) for number, line in enumerate(lines, 1))
    return _quoted_rows(path, lines, separator)


def has_suffix(path: Path | None, *suffixes: str) -> bool:
    """Return whether the file's name ends in one of the suffixes, in any case."""
    return path is not None and path.suffix.lower() in suffixes


def _find_separator(path: Path | None, top: Sequence[str], chosen: Chosen) -> str:
    is_csv, named = has_suffix(path, ".csv"), {slug(str(column)) for column in chosen.values()}
    headers = {}
    for separator in _SEPARATORS:
        # Line by line, so that a stray quote in a title cannot hide the header.
        head = [(0, [cell.strip(' "') for cell in line.split(separator)]) for line in top]
        index = find_header(head, chosen)
        if index is not None and len(head[index][1]) > 1:
            roles = sum(bool(role_of(cell)) or slug(cell) in named for cell in head[index][1])
            # "question, please" at the top of a text file is a sentence.
            if roles > 1 or (roles and (separator == "\t" or is_csv)):
                headers[separator] = roles
    if headers:
        return max(headers, key=headers.__getitem__)
    if all("\t" in line for line in top):
        return "\t"
    fitting = {separator: cells for separator in ";," if (cells := _first_cells(top, separator))}
    if not is_csv:
        # Sentences have commas too, but not each of them just after a marker.
        marked = (
            each
            for each in fitting
            if all(cell.rpartition(" ")[2] in PAPER_MARKERS for cell in fitting[each])
        )
        return "\t" if any("\t" in line for line in top) else next(marked, "\t")
    if role_of(top[0].strip('"')):
        return ","
    if len(fitting) > 1:
        cause = "the columns could be separated by commas or by semicolons."
        raise fault(path, 1, f"{cause} Add a header, such as source;target.")
    return next(iter(fitting), max(",;", key=lambda separator: sum(separator in line for line in top)))


def _first_cells(lines: Sequence[str], separator: str) -> list[str]:
    """The first column, if the separator gives every row the same two or more columns."""
    with suppress(InputError):
        rows = [cells for _, cells in _quoted_rows(None, lines, separator) if filled(cells)]
        if all(len(cells) == len(rows[0]) > 1 for cells in rows):
            return [cells[0].strip() for cells in rows]
    return []


def _saved_with_quoting(lines: Sequence[str], chosen: Chosen) -> bool:
    """Whether the quotes of a tab file were added by a spreadsheet, R or pandas. Otherwise they are text."""
    if not any('"' in line for line in lines):
        return False
    head = [(0, line.split("\t")) for line in lines[:HEAD]]
    index = find_header(head, chosen)
    if index is not None and any(
        cell.startswith('"') and (role_of(cell) or cell.strip('"') in chosen.values())
        for cell in head[index][1]
    ):
        return True
    text = "\n".join(lines)
    rest = _QUOTED_CELL.sub("", text)
    if '"' in rest:
        return False
    quoted = _QUOTED_CELL.findall(text)
    if not rest.strip():
        return len(quoted) > 2 and "\t" in rest
    # Programs quote only cells that need it. Excel thinks that every cell with a comma does.
    if not all('"' in cell or "," in cell or "\n" in cell for cell in quoted):
        return False
    if any("\n" in cell for cell in quoted) and len({line.count("\t") for line in lines if line}) > 1:
        return True
    return any('""' in cell for cell in quoted) or (len(quoted) > 2 and "," not in rest)


def _quoted_rows(path: Path | None, lines: Sequence[str], separator: str) -> Iterator[Cells]:
    ended = ((bare if (bare := line.rstrip(" ")).endswith('"') else line) + "\n" for line in lines)
    reader = csv.reader(ended, delimiter=separator, strict=True, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error:
        cause = "a cell opens with a double quote that does not close at the cell's end."
        fix = 'Put the whole cell in quotes and double those inside it: """Hi"" she said".'
        raise fault(path, line, f"{cause} {fix}") from None
