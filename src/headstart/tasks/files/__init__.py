"""The one reader of examples, sources and predictions, and the writer of the paper's two forms.

A file's bytes become text (`decoding`), then rows of cells (`delimited`, `records`, `workbook`) whose
columns have roles (`columns`, `headers`), then examples or predictions.
"""

from headstart.tasks.files.decoding import read_lines
from headstart.tasks.files.examples import read_examples, read_sources
from headstart.tasks.files.folders import find_splits
from headstart.tasks.files.markers import parse_source
from headstart.tasks.files.predictions import Prediction, read_predictions
from headstart.tasks.files.writing import write_examples

__all__ = [
    "Prediction",
    "find_splits",
    "parse_source",
    "read_examples",
    "read_lines",
    "read_predictions",
    "read_sources",
    "write_examples",
]
