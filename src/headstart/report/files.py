"""Writing the report's files, and removing those that an earlier report wrote and this one does not."""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from headstart.analysis.conclusions import Conclusions
from headstart.infra.storage import replacing
from headstart.report.browser import ShownRows
from headstart.report.page import page_files
from headstart.report.spreadsheets import PAGE, SHEETS, spreadsheet

_MANIFEST = ".report-files.json"
_FIRST_RELEASE = re.compile(
    r"tables/(.+)\.(verdicts|scores|comparisons|seeds|head-start|errors-.+|tags-.+)\.(tex|md)"
    r"|figures/(.+)\.(curves|checkpoints|layers|efficiency)\.(svg|pdf)"
)


def write_report(conclusions: Conclusions, shown: ShownRows, out: Path) -> None:
    """Write the spreadsheets, the page, and its tables and figures. A file that is up to date is left alone."""
    files = {name: spreadsheet(sheet(conclusions)).encode() for name, sheet in SHEETS.items()}
    files |= page_files(conclusions, shown)
    for path in _outdated(out, files, conclusions.study.runs["task"]):
        path.unlink(missing_ok=True)
    manifest = {name: _digest(data) for name, data in files.items() if "/" in name}
    for name, data in ({_MANIFEST: json.dumps(manifest, indent=2).encode()} | files).items():
        if not (out / name).is_file() or (out / name).read_bytes() != data:
            with replacing(out / name) as temporary:
                temporary.write_bytes(data)


def _outdated(out: Path, files: Mapping[str, bytes], tasks: Iterable[str]) -> list[Path]:
    """Only files that are as the report wrote them, so that users' own and edited files stay."""
    found = {
        f"{folder}/{path.name}": path for folder in ("tables", "figures") for path in out.glob(f"{folder}/*")
    }
    others = {name: path for name, path in found.items() if name not in files and path.is_file()}
    try:
        written = dict(json.loads((out / _MANIFEST).read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        # The first release kept no list, so its files are known by their names.
        known = {task.partition("+")[0] for task in tasks} if (out / PAGE).exists() else set()
        matches = ((path, _FIRST_RELEASE.fullmatch(name)) for name, path in others.items())
        return [
            path for path, match in matches if match and (match[1] or match[4]).partition("+")[0] in known
        ]
    return [
        path
        for name, path in others.items()
        if name in written and written[name] == _digest(path.read_bytes())
    ]


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
