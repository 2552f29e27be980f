"""The one reader of examples, sources and predictions.

A file's bytes become text (`lines`), then rows of cells (`delimited`, `records`, `workbook`) whose
columns have roles (`columns`, `headers`), then examples or predictions.

A file with two likely readings is refused, with the `columns` setting that settles it. One doubt cannot be
noticed: single words above single words are read as an example, unless they are usual names of columns.
"""

from headstart.files.examples import read_examples, read_sources
from headstart.files.folders import find_splits
from headstart.files.lines import read_lines
from headstart.files.markers import parse_source

__all__ = ["find_splits", "parse_source", "read_examples", "read_lines", "read_sources"]
