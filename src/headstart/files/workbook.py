"""The one sheet of an xlsx workbook that holds the rows."""

import io
import logging
import re
import zipfile
from collections.abc import Callable
from pathlib import Path
from xml.etree import ElementTree

from headstart.files import faults
from headstart.files.columns import Chosen, find_column
from headstart.files.faults import fault
from headstart.files.headers import HEAD, Cells, filled, find_header
from headstart.files.lines import Converted
from headstart.infra.errors import InputError, first_line

# calamine gives both of these cells as empty, and a row of them would vanish.
_UNCOMPUTED = re.compile(
    rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f\b[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
)
_ERROR_CELL = re.compile(rb'(<c [^<>]*)\bt="e"')
_ERROR_CODE = re.compile(r"#(N/A|NAME\?|(DIV/0|NULL|NUM|REF|VALUE|SPILL|CALC)!)")
# calamine ignores number formats, so a number that is shown as 50% or 007 is marked for it as text.
_NUMBER_CELL = rb'<c (r="\w+") s="(?:%s)"(?: t="n")?>(?:<f\b[^>]*(?:/>|>[^<]*</f>))?<v>(?=[^<])'
_FORMATTED = "\ue000"
_log = logging.getLogger(__name__)


def sheet_cells(path: Path | None, data: bytes, is_headed: Callable[[list[Cells]], bool]) -> list[Cells]:
    """Return the rows of the one visible sheet that has a header, or else of the only one with content."""
    sheets = {name: rows for name, rows in _load(path, data).items() if rows}
    named = [name for name, rows in sheets.items() if is_headed(rows)] or list(sheets)
    if len(named) > 1:
        cause = f"several sheets could hold the rows ({', '.join(named)})."
        raise fault(path, None, f"{cause} Save each as a file of its own, or hide the others.")
    if len(sheets) > 1:
        _log.warning("%s: only the sheet %r has a header, so only it is read.", path, named[0])
    return sheets[named[0]] if named else []


def has_header(chosen: Chosen, rows: list[Cells]) -> bool:
    """Return whether a sheet has the chosen columns, or else a header of examples."""
    names = (name for name in chosen.values() if isinstance(name, str))
    found = [any(find_column(name, cells) is not None for _, cells in rows[:HEAD]) for name in names]
    return all(found) if found else find_header(rows[:HEAD], {}) is not None


def _load(path: Path | None, data: bytes) -> dict[str, list[Cells]]:
    """The visible sheets by name, from their first row with content to their last."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    sheets = {}
    try:
        book = CalamineWorkbook.from_filelike(_with_lost_cells_as_text(path, data))
        for name in (each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible):
            sheet = book.get_sheet_by_name(name)
            values = sheet.to_python(skip_empty_area=False)
            # A merged cell belongs to each of its rows. Across columns it is most often a title.
            for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
                for row in values[top + 1 : bottom + 1]:
                    row[left : left + 1] = values[top][left : left + 1]
            sheets[name] = [(line, list(map(_text, row))) for line, row in enumerate(values, 1)]
    except InputError:
        raise
    except Exception as error:  # A damaged workbook fails in zipfile, zlib or calamine.
        cause = f"this is damaged, or an archive but no xlsx workbook ({first_line(error)})."
        raise fault(path, None, f"{cause} Save it again as .xlsx or CSV.") from error
    for name, rows in sheets.items():
        if too_long := next((line for line, cells in rows if len("".join(cells)) > faults.MAX_CHARACTERS), 0):
            raise fault(path, too_long, faults.TOO_LONG)
        used = [line for line, cells in rows if filled(cells)]
        sheets[name] = rows[used[0] - 1 : used[-1]] if used else []
    return sheets


def _with_lost_cells_as_text(path: Path | None, data: bytes) -> io.BytesIO:
    copy = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as archive, zipfile.ZipFile(copy, "w") as copied:
        if sum(member.file_size for member in archive.infolist()) > faults.MAX_BYTES:
            raise fault(path, None, faults.TOO_LARGE)
        styles = (
            _changing_styles(archive.read("xl/styles.xml")) if "xl/styles.xml" in archive.namelist() else b""
        )
        for name, content in ((name, archive.read(name)) for name in archive.namelist()):
            if b"<f" in content and (cell := _UNCOMPUTED.search(content)):
                cause = f"cell {cell[1].decode()} holds a formula that was never computed."
                raise fault(path, None, f"{cause} Open the file in a spreadsheet and save it.")
            if styles:
                content = re.sub(_NUMBER_CELL % styles, rb'<c \1 t="str"><v>' + _FORMATTED.encode(), content)
            copied.writestr(name, _ERROR_CELL.sub(rb'\1t="str"', content) if b't="e"' in content else content)
    copy.seek(0)
    return copy


def _changing_styles(xml: bytes) -> bytes:
    """A pattern for the styles that show percentages (formats 9 and 10 are built in) or leading zeros."""
    root = ElementTree.fromstring(xml)
    codes = {each.get("numFmtId"): each.get("formatCode", "") for each in root.iterfind("{*}numFmts/*")}
    formats = {"9", "10", *(number for number, code in codes.items() if re.search("%|^00", code))}
    return b"|".join(
        b"%d" % at for at, xf in enumerate(root.iterfind("{*}cellXfs/*")) if xf.get("numFmtId") in formats
    )


def _text(value: object) -> str:
    if isinstance(value, str):
        if value.startswith(_FORMATTED):
            return Converted(_text(float(value[1:])))
        return Converted(value) if _ERROR_CODE.fullmatch(value) else value
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):  # Excel shows 15 digits of a fraction.
        return str(int(value)) if abs(value) < 2**53 and value == int(value) else f"{value:.15g}"
    return Converted(str(value).removesuffix(" 00:00:00"))
