"""The one sheet of an xlsx workbook that holds the rows."""

import io
import logging
import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from headstart.infra.errors import InputError
from headstart.tasks.files import faults
from headstart.tasks.files.columns import Row
from headstart.tasks.files.faults import fault
from headstart.tasks.files.headers import HEAD, Cells, find_header, table_rows

# openpyxl gives such a cell as empty, and a row of them would vanish.
_UNCOMPUTED = re.compile(
    rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f\b[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
)
_log = logging.getLogger(__name__)


class _Converted(str):
    """A date or an error code, where the spreadsheet has lost the text that was typed."""


def workbook_rows(path: Path | None, data: bytes, markers: Sequence[str]) -> Iterator[Row]:
    for line, columns, cells in table_rows(path, _choose(path, _load(path, data)), markers, ragged=True):
        texts = (columns.source, columns.target, columns.prediction, *(p for p, _ in columns.rivals))
        for position in texts:
            if position is not None and isinstance(cells[position], _Converted):
                cause = f"the spreadsheet holds {str(cells[position])!r} as a date or an error, not as text."
                raise fault(path, line, f"{cause} Format the column as Text and enter the cell again.")
        yield line, columns, cells


def _load(path: Path | None, data: bytes) -> dict[str, list[Cells]]:
    """The visible sheets by name."""
    import openpyxl

    try:
        _check_archive(path, data)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # They concern styles and extensions, not values.
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            return {s.title: _sheet_rows(path, s) for s in book.worksheets if s.sheet_state == "visible"}
    except InputError:
        raise
    except Exception as error:  # A damaged workbook fails in zipfile, zlib, the XML parser or openpyxl.
        message = "this is damaged, or an archive but no xlsx workbook. Save it again as .xlsx or CSV."
        raise fault(path, None, message) from error


def _check_archive(path: Path | None, data: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > faults.MAX_BYTES:
            raise faults.too_large(path)
        for name in archive.namelist():
            if name.startswith("xl/worksheets/") and (formula := _UNCOMPUTED.search(archive.read(name))):
                cause = f"cell {formula[1].decode()} holds a formula that was never computed."
                raise fault(path, None, f"{cause} Open the file in a spreadsheet and save it.")


def _sheet_rows(path: Path | None, sheet: Any) -> list[Cells]:
    # Some programs state too small a size for the sheet, which would cut its rows.
    sheet.reset_dimensions()
    rows: list[Cells] = []
    for line, row in enumerate(sheet.iter_rows(), 1):
        if line > faults.MAX_ROWS:
            raise faults.too_many_rows(path)
        cells = [_text(cell) for cell in row]
        while cells and not cells[-1].strip():
            cells.pop()
        if sum(map(len, cells)) > faults.MAX_CHARACTERS:
            raise faults.too_long(path, line)
        if cells or rows:
            rows.append((line, cells))
    while rows and not rows[-1][1]:
        rows.pop()
    width = max((len(cells) for _, cells in rows), default=0)
    return [(line, cells + [""] * (width - len(cells))) for line, cells in rows]


def _text(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if cell.data_type in ("d", "e"):
        return _Converted(str(value).removesuffix(" 00:00:00"))
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return f"{value:.15g}"  # The digits that Excel shows.
    return str(value).replace("_x000D_", " ")  # Excel's escape for a carriage return.


def _choose(path: Path | None, sheets: dict[str, list[Cells]]) -> list[Cells]:
    used = [name for name, rows in sheets.items() if rows]
    chosen = [name for name in used if find_header(sheets[name][:HEAD]) is not None] or used
    if len(chosen) > 1:
        cause = f"several sheets could hold the rows ({', '.join(chosen)})."
        raise fault(path, None, f"{cause} Save each as a file of its own, or hide the others.")
    if len(used) > 1:
        _log.warning("%s: only the sheet %r has a header, so only it is read.", path, chosen[0])
    return sheets[chosen[0]] if chosen else []
