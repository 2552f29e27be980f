"""Making one results folder from several."""

from collections.abc import Iterable
from pathlib import Path

from headstart.api.results import Results, rebuild_report
from headstart.report.spreadsheets import FILES
from headstart.store.folder import StudyFolder
from headstart.store.merging import merge_folders


def merge(folders: Iterable[str | Path] | str | Path, out: str | Path) -> Results:
    """Copy the runs of several output folders to `out`, and write the results and the report there.

    Runs of the same name that were made from different inputs are refused, before anything is written.

    Args:
        folders: They are not changed.
        out: A new folder, or an output folder to add to. After an interruption, merge again.
    """
    sources = [
        StudyFolder(Path(each)) for each in ([folders] if isinstance(folders, str | Path) else folders)
    ]
    (target := StudyFolder(Path(out))).refuse_others_files(FILES)
    merge_folders(sources, target)
    return rebuild_report(out)
