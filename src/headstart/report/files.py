"""Writing the report's files, and removing those that an earlier report wrote and this one does not."""

import hashlib
import json
import logging
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from headstart.analysis.conclusions import Conclusions
from headstart.infra.downloads import file_sha256
from headstart.infra.storage import replacing, write_json
from headstart.report.browser import ShownRows
from headstart.report.contents import Contents
from headstart.report.methods import methods_files
from headstart.report.page import page
from headstart.report.spreadsheets import FILES, PAGE, SHEETS, spreadsheet
from headstart.store.older import is_first_report_file

_MANIFEST = ".report-files.json"
_EDITED_BY_HAND = (".tex", ".md", ".svg", ".bib")
_log = logging.getLogger(__name__)


def write_report(conclusions: Conclusions, shown: ShownRows, out: Path) -> None:
    """Write the spreadsheets, the page, and its tables and figures. A file that is up to date is left alone."""
    tasks = [factors.task for factors in conclusions.study.runs["factors"]]
    figures: dict[str, bytes] = {}
    for name in _written_earlier(out, tasks):
        with suppress(OSError):
            figures |= {name: (out / name).read_bytes()} if name.startswith("figures/") else {}
    contents = Contents(conclusions, figures)
    files = {name: spreadsheet(sheet(conclusions)) for name, sheet in SHEETS.items()}
    files |= contents.files | {PAGE: page(conclusions, contents, shown).encode()}
    files |= methods_files(conclusions, out)
    earlier = _written_earlier(out, tasks)  # again, as another process may have reported meanwhile
    for name in sorted(files):
        while (
            name not in earlier
            and (path := out / name).is_file()
            and (edited := path.read_bytes()) != files[name]
        ):
            if path.suffix in _EDITED_BY_HAND:
                data, name = files.pop(name), f"{name.removesuffix(path.suffix)}.new{path.suffix}"
                files[name] = data
                _log.warning("%s has been edited, and is kept. The current version is %s.", path, name)
            else:
                kept = path.rename(path.with_suffix(f".edited-{_digest(edited)[:8]}{path.suffix}"))
                _log.warning("%s had been edited. That version is now %s.", path, kept.name)
    for name in earlier.keys() - files.keys():
        (out / name).unlink(missing_ok=True)
    digests = {name: _digest(data) for name, data in files.items()}
    if changed := {name: data for name, data in files.items() if earlier.get(name) != digests[name]}:
        # Both versions are listed while the files are replaced, so that a kill makes none look edited.
        both = {name: f"{digest} {earlier.get(name, '')}" for name, digest in digests.items()}
        write_json(out / _MANIFEST, both)
        for name, data in changed.items():
            with replacing(out / name) as temporary:
                temporary.write_bytes(data)
        write_json(out / _MANIFEST, digests)


def _written_earlier(out: Path, tasks: Iterable[str]) -> dict[str, str]:
    """The hash of each file that is as a report wrote it: not users' own files, nor edited ones."""
    try:
        digests = dict(json.loads((out / _MANIFEST).read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        digests = {}
    # Earlier releases did not list the spreadsheets and the page, and the first listed nothing.
    known = set(tasks) if not digests and (out / PAGE).exists() else set()
    found = {}
    patterns = "tables/*", "figures/*", "methods*.md", "references*.bib", *FILES
    for path in (path for pattern in patterns for path in out.glob(pattern)):
        name = path.relative_to(out).as_posix()
        unlisted = name in FILES or is_first_report_file(name, known)
        with suppress(OSError):  # another process may be reporting too
            if (digest := file_sha256(path)) in str(digests.get(name)) or (unlisted and name not in digests):
                found[name] = digest
    return found


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
