"""Any system's output, one prediction for each gold row."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from headstart.infra.errors import InputError
from headstart.tasks.files.columns import ONE_TEXT, Columns, Row, slug
from headstart.tasks.files.decoding import ZIP, clean, decode, read_bytes, split_lines
from headstart.tasks.files.delimited import is_csv, named_as_table, plain_rows, split_cells
from headstart.tasks.files.faults import excerpt, fault
from headstart.tasks.files.headers import HEAD, find_header, table_rows
from headstart.tasks.files.markers import PAPER_MARKERS, has_marker, split_marker
from headstart.tasks.files.records import is_json, json_rows
from headstart.tasks.files.workbook import workbook_rows

_NAME_THE_COLUMN = "Name its column or key 'prediction', or save one prediction a line in a .txt file."


@dataclass(frozen=True, slots=True)
class Prediction:
    """A system's output, and its source without the marker, or None if the file gives no source."""

    text: str
    source: str | None = None


def read_predictions(path: Path, *, markers: Sequence[str] = ()) -> list[Prediction]:
    """Plain lines, JSON lines or a table. An empty line of plain text is an empty prediction."""
    texts, sources = [], []
    marked = False
    for line, columns, cells in _rows(path):
        try:
            texts.append(clean(cells[_position(columns)]))
        except InputError as error:
            raise fault(path, line, str(error)) from None
        sources.append(clean(cells[columns.source]) if columns.names and columns.source is not None else "")
        marked = marked or columns.marker is not None
    if not texts:
        raise fault(path, None, "the file has no predictions. Give it one for each gold row.")
    if marked:
        markers = ()
    elif not markers and all(map(has_marker, sources)):
        markers = PAPER_MARKERS
    return [
        Prediction(text, split_marker(source, markers)[0] or None)
        for text, source in zip(texts, sources, strict=True)
    ]


def _position(columns: Columns) -> int:
    if columns.prediction is not None:
        return columns.prediction
    if not columns.names:
        if columns.source is None or columns.target is not None:
            raise InputError(
                f"there are several columns, and none is the prediction by name. {_NAME_THE_COLUMN}"
            )
        return columns.source
    # A column named "target" is never taken: scoring the gold against itself would give 100%.
    outputs = [position for position, name in enumerate(columns.names) if slug(name) == "output"]
    if len(outputs) != 1:
        raise InputError(
            f"there is no prediction among {excerpt(', '.join(columns.names))}. {_NAME_THE_COLUMN}"
        )
    return outputs[0]


def _rows(path: Path) -> Iterable[Row]:
    data = read_bytes(path)
    if data.startswith(ZIP):
        return workbook_rows(path, data, ())
    text = decode(path, data)
    if is_json(path, text):
        return json_rows(path, text)
    lines = split_lines(path, text)
    separator, split = split_cells(path, lines)
    if separator == "\t" and not named_as_table(path) and not _has_header(lines):
        return plain_rows(lines)
    rows = list(split)
    if find_header(rows[:HEAD]) is not None:
        return table_rows(path, rows, (), ragged=separator == "\t")
    wide = [line for line, cells in rows if len(cells) > 1]
    if wide and (is_csv(path) or len(wide) == sum(bool(line.strip()) for line in lines)):
        raise fault(path, wide[0], f"there are several columns and no header. {_NAME_THE_COLUMN}")
    if is_csv(path):
        return [(line, ONE_TEXT, cells or [""]) for line, cells in rows]
    return plain_rows(lines)


def _has_header(lines: Sequence[str]) -> bool:
    """In a text file a header has several columns. One word alone is what a poor model says."""
    head = [(0, line.split("\t")) for line in lines[:HEAD]]
    index = find_header(head)
    return index is not None and len(head[index][1]) > 1
