"""The column that says which rows are not independent of each other."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

from headstart.files.columns import find_column, setting
from headstart.files.examples import Examples
from headstart.files.faults import fault
from headstart.files.lines import clean


def cluster_names(path: Path, examples: Examples, column: str | int) -> Iterator[str]:
    """Yield each example's cell of the column, or nothing where it has none. All rows must have been kept.

    The column keeps any other role, such as a tag's.
    """
    find = cache(find_column)
    for line, columns, cells in examples.rows:
        at = column - 1 if isinstance(column, int) else find(column, columns.names)
        if not columns.names and at is not None and at in (columns.source, columns.target):
            fix = setting(cluster=1, source=2, target=3)
            raise fault(
                path, line, f"column {column} is both a text and the cluster. Number all, as in {fix}."
            )
        yield clean(cells[at]) if at is not None and at < len(cells) else ""
