"""A table of sentences to score, with its header and every cell as it is written."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import dropwhile
from pathlib import Path

from headstart.files.columns import Chosen, Columns, find_column, slug
from headstart.files.delimited import cells_under, has_suffix
from headstart.files.examples import cell_text
from headstart.files.faults import excerpt, fault
from headstart.files.headers import HEAD, Cells, filled, named_rows
from headstart.files.lines import as_written, clean, read_bytes, split_lines, text_of
from headstart.files.records import flat_records, json_records, parquet_records
from headstart.files.workbook import sheet_cells
from headstart.infra.errors import InputError

# A key of the `columns` setting -> the usual names of its column, the surest first.
ROLES = {
    "sentence": "sentence content stimulus sentences stimuli sent text utterance word words",
    "good": "sentence-good",
    "bad": "sentence-bad",
    "item": "item item-number item-id itemid item-no item-nr item-num pair pair-id pairid",
    "condition": "condition condition-name cond",
    "region": "region-number region region-no region-id region-name",
    "prediction": "formula formulas prediction predictions",
    "suite": "suite suite-name test-suite",
}
_USUAL = {name for names in ROLES.values() for name in names.split()}
_OBJECT = re.compile(r'\s*(\[\s*)?\{\s*"')


@dataclass(frozen=True)
class Sheet:
    """Rows that have a cell for each name.

    Attributes:
        chosen: The `columns` setting.
        headed: False if the names are not the file's own.
    """

    path: Path | None
    names: Sequence[str]
    rows: Sequence[Cells]
    chosen: Chosen
    headed: bool = True

    @cached_property
    def roles(self) -> dict[str, int]:
        """The position of each role that the user chose or that a name shows."""
        found = {role: self.find(column, role) for role, column in self.chosen.items() if role in ROLES}
        slugs = {at: slug(name) for at, name in enumerate(self.names) if at not in found.values()}
        for role, usual in ROLES.items():
            for at in (at for name in usual.split() for at in slugs if slugs[at] == name):
                if (
                    role != "sentence" or not self.headed or not all(map(str.isdecimal, self.column(at)))
                ):  # their ids
                    found.setdefault(role, at)
        return found

    def find(self, column: str | int, role: str) -> int:
        """Return the position of a column that the user named, or raise `InputError`."""
        at = find_column(column, self.names)
        if at is None and str(column).isdecimal():
            at = find_column(max(1, int(column)), self.names)
        if at is None:
            raise self.fault(
                f"columns gives {column!r} as the {role}, which is not one column. {self.listed}"
            )
        return at

    @property
    def listed(self) -> str:
        """A sentence that names the columns."""
        return f"The columns are {', '.join(map(excerpt, self.names[:30]))}."

    def text(self, row: Cells, at: int) -> str:
        """Return a cell that a model will read, or raise `InputError` if a spreadsheet has changed it."""
        try:
            return cell_text(row[1], at) and as_written(row[1][at])
        except InputError as error:
            raise self.fault(str(error), row[0]) from None

    def column(self, at: int | None, *, fill: bool = False) -> list[str]:
        """Return a column's clean cells. With `fill`, an empty one repeats that above it, as merged cells do."""
        found = [""]
        for _, cells in self.rows:
            found.append(("" if at is None else clean(cells[at])) or found[-1] * fill)
        return found[1:]

    def fault(self, message: str, line: int | None = None) -> InputError:
        """Return an error that names the file and the line."""
        return fault(self.path, line, message)


def distinct(names: Sequence[str], added: Iterable[str] = ()) -> list[str]:
    """Put `own_` before each name that an earlier column has, or one that will be added."""
    found, taken = [], set(added)
    for name in names:
        new = name
        while new and (new in taken or (new != name and new in names)):
            new = f"own_{new}"
        found.append(new)
        taken.add(new)
    return found


def read_sheet(path: Path, chosen: Chosen, encoding: str | None) -> Sheet:
    """Read a table of any form. Plain lines are the one column `sentence`."""
    data = read_bytes(path)
    named = {slug(str(column)) for column in chosen.values() if not str(column).isdecimal()}
    if data.startswith(b"PK\x03\x04"):
        sheet = _table(
            path, sheet_cells(path, data, lambda rows: bool(_header(rows, named))), chosen, named, ragged=True
        )
    elif data.startswith(b"PAR1") and b"\0" in data:
        sheet = _records(path, parquet_records(path, data), chosen)
    elif is_json(path, text := text_of(path, data, encoding)[0]):
        sheet = _records(path, json_records(path, text), chosen)
    else:
        sheet = _text(path, split_lines(path, text), chosen, named)
    if not sheet.rows:
        raise sheet.fault("the file has no sentences. Add some.")
    return sheet


def is_json(path: Path, text: str) -> bool:
    """Return whether a file's name or its beginning shows JSON."""
    return has_suffix(path, ".json", ".jsonl", ".ndjson") or bool(_OBJECT.match(text))


def _records(path: Path, records: Iterable[tuple[int, object]], chosen: Chosen) -> Sheet:
    rows = list(flat_records(path, records))
    names = list(dict.fromkeys(name for _, row in rows for name in row))
    return Sheet(path, names, [(line, [row.get(name, "") for name in names]) for line, row in rows], chosen)


def _text(path: Path, lines: list[str], chosen: Chosen, named: set[str]) -> Sheet:
    """The separator is that which shows most of a header. Only a table may have a title above it."""
    is_table = has_suffix(path, ".csv", ".tsv")
    top = [(number, line) for number, line in enumerate(lines, 1) if line.strip()][:HEAD]
    found = []
    for separator in "\t,;|":
        split = [(number, [cell.strip(' "') for cell in line.split(separator)]) for number, line in top]
        known, line = _header(split if is_table or separator == "\t" else split[:1], named) or (0, 0)
        width = len(dict(split).get(line, ()))
        # "Text, please" at the top of a text file is a sentence.
        if known and width > 1 and (is_table or separator == "\t" or known > 1 or named):
            found.append((known, width, line, separator))
    if found:
        _, _, line, separator = max(found)
        header = {"first": filled(lines[line - 1].split(separator))[0].strip(' "')}
        rows = cells_under(path, [""] * (line - 1) + lines[line - 1 :], separator, header)
        return _table(path, list(rows), chosen, named, ragged=separator == "\t")
    if top and all("\t" in line.strip() for _, line in top):
        return _table(path, list(cells_under(path, lines, "\t", {})), chosen, named, ragged=True)
    if has_suffix(path, ".csv"):
        separator = ";" if top and all(";" in line for _, line in top) else ","
        return _table(path, list(cells_under(path, lines, separator, {})), chosen, named, ragged=False)
    return _table(
        path, [(number, [line]) for number, line in enumerate(lines, 1)], chosen, named, ragged=True
    )


def _header(rows: Sequence[Cells], named: set[str]) -> tuple[int, int] | None:
    """How many known names the likeliest header has, and its line."""
    rows = [row for row in rows if filled(row[1])][:HEAD]
    wide = [row for row in rows if len(filled(row[1])) > 1]
    counts = [
        (
            len(
                {
                    slug(cell)
                    for cell in cells
                    if not cell.endswith((".", "?", "!")) or slug(cell) in named or " " in cell
                }
                & (_USUAL | named) - {""}
            ),
            -line,
        )
        for line, cells in wide or rows[:1]
    ]
    # One name alone may be a word of a sentence, unless its row is the table's first.
    known, line = max((each for at, each in enumerate(counts) if each[0] > (at > 0)), default=(0, 0))
    return (known, -line) if known else None


def _table(path: Path, rows: list[Cells], chosen: Chosen, named: set[str], *, ragged: bool) -> Sheet:
    used = [row for row in rows if filled(row[1])]
    if header := _header(used, named):
        (_, cells), *used = dropwhile(lambda row: row[0] < header[1], used)
        names = [cell.strip() for cell in cells]
        while not names[-1]:
            names.pop()
    else:
        width = max((at for _, cells in used for at, cell in enumerate(cells, 1) if cell.strip()), default=1)
        names = ["sentence"] if width == 1 else [f"column {at + 1}" for at in range(width)]
    checked = named_rows(path, used, Columns(tuple(names)), ragged or not header)
    return Sheet(path, names, [(line, list(cells)) for line, _, cells in checked], chosen, bool(header))
