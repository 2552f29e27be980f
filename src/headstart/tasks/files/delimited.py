"""Splitting the lines of tab and CSV files into cells."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from headstart.infra.errors import InputError
from headstart.tasks.files.columns import ONE_TEXT, Row, role_of
from headstart.tasks.files.faults import fault
from headstart.tasks.files.headers import HEAD, Cells, filled, find_header
from headstart.tasks.files.markers import PAPER_MARKERS

_SEPARATORS = "\t,;|"
_DECLARED = re.compile(r'"?sep=([\t,;|])"?[,;\t]*', re.IGNORECASE)
_QUOTED_CELL = re.compile(r'(?<![^\t\n])"((?:[^"\t]++|"")*+)"(?![^\t\n])')


def split_cells(path: Path | None, lines: list[str]) -> tuple[str, Iterator[Cells]]:
    """The separator, and every row. A file that gives no sign of another separator is a tab file."""
    if lines and (declared := _DECLARED.fullmatch(lines[0])):
        separator, lines = declared[1], ["", *lines[1:]]
    else:
        separator = _find_separator(path, lines)
    if separator == "\t" and not _saved_with_quoting(lines):
        return separator, ((number, line.split("\t")) for number, line in enumerate(lines, 1))
    return separator, _quoted_rows(path, lines, separator)


def is_csv(path: Path | None) -> bool:
    return path is not None and path.suffix.lower() == ".csv"


def named_as_table(path: Path | None) -> bool:
    return path is not None and path.suffix.lower() in (".csv", ".tsv")


def plain_rows(lines: Sequence[str]) -> Iterator[Row]:
    return ((number, ONE_TEXT, (line,)) for number, line in enumerate(lines, 1))


def _find_separator(path: Path | None, lines: Sequence[str]) -> str:
    top = list(islice((line for line in lines if line.strip()), HEAD))
    headers = {}
    for separator in _SEPARATORS:
        # Line by line, so that a stray quote in a title cannot hide the header.
        head = [(0, [cell.strip(' "') for cell in line.split(separator)]) for line in top]
        index = find_header(head)
        if index is not None and len(head[index][1]) > 1:
            roles = sum(role_of(cell) is not None for cell in head[index][1])
            # "question, please" at the top of a text file is a sentence.
            if roles > 1 or separator == "\t" or is_csv(path):
                headers[separator] = roles
    if headers:
        return max(headers, key=headers.__getitem__)
    if all("\t" in line for line in top):
        return "\t"
    if not is_csv(path):
        # Sentences have commas too, but not each of them just after a marker.
        return next((separator for separator in ";," if _follows_markers(top, separator)), "\t")
    if role_of(top[0].strip('"')):
        return ","
    fitting = [separator for separator in ",;" if _is_rectangular(top, separator)]
    if len(fitting) > 1:
        cause = "the columns could be separated by commas or by semicolons."
        raise fault(path, lines.index(top[0]) + 1, f"{cause} Add a header, such as source;target.")
    return fitting[0] if fitting else max(",;", key=lambda separator: sum(separator in line for line in top))


def _follows_markers(lines: Sequence[str], separator: str) -> bool:
    if any("\t" in line for line in lines) or not _is_rectangular(lines, separator):
        return False
    sources = (cells[0] for _, cells in _quoted_rows(None, lines, separator) if filled(cells))
    return all(source.strip().rpartition(" ")[2] in PAPER_MARKERS for source in sources)


def _is_rectangular(lines: Sequence[str], separator: str) -> bool:
    with suppress(InputError):
        widths = {len(cells) for _, cells in _quoted_rows(None, lines, separator) if filled(cells)}
        return len(widths) == 1 and widths != {1}
    return False


def _saved_with_quoting(lines: Sequence[str]) -> bool:
    """Whether the quotes of a tab file were added by a spreadsheet, R or pandas. Otherwise they are text."""
    if not any('"' in line for line in lines):
        return False
    head = [(0, line.split("\t")) for line in lines[:HEAD]]
    index = find_header(head)
    if index is not None and any(cell.startswith('"') and role_of(cell) for cell in head[index][1]):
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
    ended = (line.rstrip(" ") + "\n" for line in lines)
    reader = csv.reader(ended, delimiter=separator, strict=True, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error:
        raise fault(
            path,
            line,
            "a cell opens with a double quote that does not close at the cell's end. "
            'Put the whole cell in quotes and double those inside it: """Hi"" she said".',
        ) from None
