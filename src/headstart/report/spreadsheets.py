"""The CSV files of a study."""

import csv
import io
from collections.abc import Callable

import numpy as np
import pandas as pd

from headstart.analysis.conclusions import Conclusions
from headstart.infra.text import spreadsheet_text
from headstart.report.verdicts import described


def _tagged(frame: pd.DataFrame) -> pd.DataFrame:
    return frame[frame["tag"] != ""]


SHEETS: dict[str, Callable[[Conclusions], pd.DataFrame]] = {
    "results.csv": lambda found: found.results,
    "results_by_tag.csv": lambda found: _tagged(found.study.scores),
    "curves.csv": lambda found: found.study.whole_curves,
    "curves_by_tag.csv": lambda found: _tagged(found.study.curves),
    "checkpoints.csv": lambda found: found.checkpoints,
    "checkpoints_learned.csv": lambda found: found.learned_checkpoints,
    "errors.csv": lambda found: found.study.errors,
    "verdicts.csv": described,
    "edits.csv": lambda found: found.edits.loc[:, :"n"],
    "comparisons.csv": lambda found: found.comparisons.loc[:, :"caveat"],
    "probes.csv": lambda found: found.study.probes,
    "tuning.csv": lambda found: found.tuning.loc[:, :"chosen"],
}
_ROWS_AT_ONCE = 100_000
PAGE = "report.html"
FILES = (*SHEETS, PAGE)
"""The files that the report writes at the top of the output folder."""


def spreadsheet(frame: pd.DataFrame) -> bytes:
    """Return a DataFrame as CSV in UTF-8, with an empty cell for NaN.

    Each distinct value is formatted once, which is several times faster than `to_csv` on long curves.
    """
    file = io.BytesIO()
    file.write(f"{','.join(frame.columns)}\n".encode())
    for at in range(0, len(frame), _ROWS_AT_ONCE):
        columns = []
        for _, column in frame.iloc[at : at + _ROWS_AT_ONCE].items():
            codes, values = pd.factorize(column)  # NaN gets -1, and so the last cell
            columns.append(np.array([*map(_cell, values.tolist()), ""], object)[codes].tolist())
        file.write("\n".join([*map(",".join, zip(*columns, strict=True)), ""]).encode())
    return file.getvalue()


def _cell(value: object) -> str:
    if not isinstance(value, str) or not value:
        return str(value)
    text = io.StringIO()
    csv.writer(text).writerow([spreadsheet_text(value)])
    return text.getvalue().removesuffix("\r\n")
