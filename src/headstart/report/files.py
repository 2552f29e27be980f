"""Writing the report's files, and removing those that an earlier report wrote and this one does not."""

import hashlib
import json
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from headstart.analysis.conclusions import Conclusions
from headstart.infra.storage import replacing
from headstart.report.browser import ShownRows
from headstart.report.contents import Contents
from headstart.report.page import page
from headstart.report.spreadsheets import PAGE, SHEETS, spreadsheet

_MANIFEST = ".report-files.json"
_FIRST_RELEASE = re.compile(
    r"tables/(.+)\.(verdicts|scores|comparisons|seeds|head-start|errors-.+|tags-.+)\.(tex|md)"
    r"|figures/(.+)\.(curves|checkpoints|layers|efficiency)\.(svg|pdf)"
)


def write_report(conclusions: Conclusions, shown: ShownRows, out: Path) -> None:
    """Write the spreadsheets, the page, and its tables and figures. A file that is up to date is left alone."""
    earlier = _written_earlier(out, conclusions.models["task"])
    contents = Contents(conclusions, earlier)
    files = {name: spreadsheet(sheet(conclusions)).encode() for name, sheet in SHEETS.items()}
    files |= contents.files | {PAGE: page(conclusions, contents, shown).encode()}
    for name in earlier.keys() - files.keys():
        (out / name).unlink(missing_ok=True)
    manifest = {name: _digest(data) for name, data in files.items() if "/" in name}
    for name, data in ({_MANIFEST: json.dumps(manifest, indent=2).encode()} | files).items():
        if not (out / name).is_file() or (out / name).read_bytes() != data:
            with replacing(out / name) as temporary:
                temporary.write_bytes(data)


def _written_earlier(out: Path, tasks: Iterable[str]) -> dict[str, bytes]:
    """The tables and figures that are as a report wrote them: not users' own files, nor edited ones."""
    try:
        digests = dict(json.loads((out / _MANIFEST).read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        digests = None
    # The first release kept no list, so its files are known by their names.
    known = {task.partition("+")[0] for task in tasks} if digests is None and (out / PAGE).exists() else set()
    found = {}
    for path in (*out.glob("tables/*"), *out.glob("figures/*")):
        name = f"{path.parent.name}/{path.name}"
        with suppress(OSError):  # another process may be reporting too
            if digests and name in digests and _digest(data := path.read_bytes()) == digests[name]:
                found[name] = data
            elif (match := _FIRST_RELEASE.fullmatch(name)) and (match[1] or match[4]).partition("+")[
                0
            ] in known:
                found[name] = b""
    return found


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
