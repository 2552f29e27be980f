"""The one sheet of an xlsx workbook that holds the rows."""

import io
import logging
import re
import warnings
import zipfile
from pathlib import Path
from typing import Any

from headstart.infra.errors import InputError
from headstart.tasks.files import faults
from headstart.tasks.files.columns import Chosen, find_column
from headstart.tasks.files.faults import fault
from headstart.tasks.files.headers import HEAD, Cells, find_header

# openpyxl gives such a cell as empty, and a row of them would vanish.
_UNCOMPUTED = re.compile(
    rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f\b[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
)
_log = logging.getLogger(__name__)


class Converted(str):
    """A date or an error code, where the spreadsheet has lost the text that was typed."""


def sheet_cells(path: Path | None, data: bytes, chosen: Chosen) -> list[Cells]:
    """Return the rows of the one visible sheet that has a header, or else of the only one with content."""
    sheets = {name: rows for name, rows in _load(path, data).items() if rows}
    named = [name for name, rows in sheets.items() if _has_header(rows, chosen)] or list(sheets)
    if len(named) > 1:
        cause = f"several sheets could hold the rows ({', '.join(named)})."
        raise fault(path, None, f"{cause} Save each as a file of its own, or hide the others.")
    if len(sheets) > 1:
        _log.warning("%s: only the sheet %r has a header, so only it is read.", path, named[0])
    return sheets[named[0]] if named else []


def _has_header(rows: list[Cells], chosen: Chosen) -> bool:
    names = (name for name in chosen.values() if isinstance(name, str))
    found = [any(find_column(name, cells) is not None for _, cells in rows[:HEAD]) for name in names]
    return all(found) if found else find_header(rows[:HEAD], {}) is not None


def _load(path: Path | None, data: bytes) -> dict[str, list[Cells]]:
    """The visible sheets by name."""
    import openpyxl

    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
        if sum(member.file_size for member in archive.infolist()) > faults.MAX_BYTES:
            raise fault(path, None, faults.TOO_LARGE)
        for name in archive.namelist():
            if name.startswith("xl/worksheets/") and (formula := _UNCOMPUTED.search(archive.read(name))):
                cause = f"cell {formula[1].decode()} holds a formula that was never computed."
                raise fault(path, None, f"{cause} Open the file in a spreadsheet and save it.")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # They concern styles and extensions, not values.
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            return {s.title: _sheet_rows(path, s) for s in book.worksheets if s.sheet_state == "visible"}
    except InputError:
        raise
    except Exception as error:  # A damaged workbook fails in zipfile, zlib, the XML parser or openpyxl.
        message = "this is damaged, or an archive but no xlsx workbook. Save it again as .xlsx or CSV."
        raise fault(path, None, message) from error


def _sheet_rows(path: Path | None, sheet: Any) -> list[Cells]:
    # Some programs state too small a size for the sheet, which would cut its rows.
    sheet.reset_dimensions()
    rows: list[Cells] = []
    for line, row in enumerate(sheet.iter_rows(), 1):
        if line > faults.MAX_ROWS:
            raise fault(path, None, faults.TOO_MANY_ROWS)
        cells = [_text(cell) for cell in row]
        while cells and not cells[-1].strip():
            cells.pop()
        if sum(map(len, cells)) > faults.MAX_CHARACTERS:
            raise fault(path, line, faults.TOO_LONG)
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
        return Converted(str(value).removesuffix(" 00:00:00"))
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return f"{value:.15g}"  # The digits that Excel shows.
    return str(value).replace("_x000D_", " ")  # Excel's escape for a carriage return.
