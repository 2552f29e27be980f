"""Reading any system's output, one prediction for each gold row."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path

from headstart.infra.errors import InputError
from headstart.tasks.example import Example
from headstart.tasks.files.columns import ONE_TEXT, TWO_TEXTS, Chosen, Columns, Row, setting, slug
from headstart.tasks.files.delimited import has_suffix, split_cells
from headstart.tasks.files.examples import Examples, cell_text, open_rows
from headstart.tasks.files.faults import STRAY_CR, excerpt, fault
from headstart.tasks.files.headers import HEAD, filled, find_header, table_rows
from headstart.tasks.files.markers import split_marker
from headstart.tasks.text import tokens

_log = logging.getLogger(__name__)


def read_predictions(path: Path, gold: Examples, column: str | int | None, encoding: str | None) -> list[str]:
    """Return a prediction for each gold row, and log where they were found. `column` settles that."""
    rows, stray = _rows(path, gold.columns, {"prediction": column} if column else {}, encoding)
    while len(rows) > len(gold) and not filled(rows[-1][2]):
        rows.pop()
    if len(rows) != len(gold):
        cause = f"there are {len(rows):,} predictions, but the gold has {len(gold):,} rows."
        fix = "Give one for each row, in the same order. An empty line is an empty prediction."
        raise fault(path, stray[0], STRAY_CR) if stray else fault(path, None, f"{cause} {fix}")
    texts, source_name = [], gold.columns.name(gold.columns.source)
    for (line, found, cells), row in zip(rows, gold, strict=True):
        try:
            texts.append(cell_text(cells, _position(found, gold.columns)))
            source = "" if found is ONE_TEXT else cell_text(cells, _named(found, source_name, found.source))
        except InputError as error:
            raise fault(path, line, str(error)) from None
        spellings = (tokens(each.lower()) for each in (split_marker(source, [row.marker])[0], source))
        if source and tokens(row.source.lower()) not in spellings:
            cause = f"this prediction is for {excerpt(source)}, but its gold row is {excerpt(row.source)}."
            raise fault(path, line, f"{cause} Give files of the same split, in the same order.")
    found = rows[0][1]
    if found is ONE_TEXT and len(gold) > 1 and all(map(_begins_with_source, texts, gold)):
        cause = "every line is a source, a separator and more."
        raise fault(path, None, f"{cause} Give it the suffix .csv, or keep only the predictions.")
    if found is not ONE_TEXT and not column:
        _refuse_gold_column(path, rows, texts, gold)
    place = "each line" if found is ONE_TEXT else found.label(_position(found, gold.columns))
    _log.info("%s: %s rows; prediction: %s. First: %s", path, f"{len(texts):,}", place, excerpt(texts[0]))
    return texts


def _begins_with_source(text: str, row: Example) -> bool:
    return text.startswith((f"{row.source},", f"{row.source};")) and not row.target.startswith(row.source)


def _named(found: Columns, name: str, otherwise: int | None) -> int | None:
    names = [slug(each) for each in found.names]
    return names.index(name) if name and names.count(name) == 1 else otherwise


def _position(found: Columns, gold: Columns) -> int:
    """The column named as a prediction, or else `output`, or else the one where the gold has its targets."""
    if found.prediction is not None or not found.names:
        return next(at for at in (found.prediction, found.target, found.source) if at is not None)
    if (at := _named(found, "output", _named(found, gold.name(gold.target), None))) is not None:
        return at
    cause = f"there is no prediction among {', '.join(found.names)[:300]!r}."
    raise InputError(f"{cause} Say which it is, as in {setting(prediction=found.names[-1])}.")


def _refuse_gold_column(path: Path, rows: Sequence[Row], texts: Sequence[str], gold: Examples) -> None:
    """Refuse a column that may hold the gold's targets, which would score 100%."""
    found = rows[0][1]
    at, known = _position(found, gold.columns), set(map(slug, gold.columns.names))
    added = (other for other, _ in found.tags if other != at and found.name(other) not in known)
    values = {other: {cells[other] for _, each, cells in rows if each is found} for other in added}
    texty = [
        other for other, each in values.items() if len(each) > 1 and any(map(str.isalpha, "".join(each)))
    ]
    right = sum(tokens(text) == tokens(row.target) for text, row in zip(texts, gold, strict=True)) / len(gold)
    if not found.names or found.name(at) == gold.columns.name(gold.columns.target):
        doubtful = right == 1 or bool(texty)
    else:
        doubtful = found.prediction is None and bool(values if right == 1 else right > 0.9 and texty)
    if doubtful:
        fix = setting(prediction=found.key([*texty, *values, at][0]))
        raise fault(path, None, f"{found.label(at)} could be the gold's targets. Say what to score: {fix}.")


def _rows(path: Path, gold: Columns, chosen: Chosen, encoding: str | None) -> tuple[list[Row], list[int]]:
    rows, lines, stray = open_rows(path, (), chosen, encoding)
    if rows is not None:
        return list(rows), stray
    name = gold.name(gold.source)  # It shows a header, even where the name gives no role.
    if name and any(name in map(slug, re.split(r"[\t,;|]", line)) for line in lines[:HEAD]):
        chosen = {"source": name, **chosen}
    separator, split = split_cells(path, lines, chosen)
    cells, is_table = list(split), has_suffix(path, ".csv", ".tsv")
    index = find_header(cells[:HEAD], chosen)
    # In a text file a header has several columns. One word alone is what a poor model says.
    if index is not None and (is_table or len(cells[index][1]) > 1):
        return list(table_rows(path, cells, (), chosen, ragged=separator == "\t")), stray
    used = [(line, row) for line, row in cells if filled(row)]
    wide = sum(len(filled(row)) > 1 for _, row in used)
    # A few tabs are a model's text, unless every line has one, as where most predictions are empty.
    if not wide or (separator == "\t" and 2 * wide <= len(used) and any(len(row) == 1 for _, row in used)):
        texts = ("".join(row) for _, row in cells) if has_suffix(path, ".csv") else lines
        return [(line, ONE_TEXT, [text]) for line, text in enumerate(texts, 1)], stray
    # A table without a header has the gold's own columns, or else a source and a prediction.
    width = max(at for _, row in used for at, cell in enumerate(row, 1) if cell.strip())
    found = {2: TWO_TEXTS, gold.width: Columns(source=gold.source, target=gold.target)}.get(width)
    if isinstance(column := chosen.get("prediction"), int):
        is_target = found and found.target == column - 1
        found = found if is_target else Columns(prediction=column - 1) if column <= width else None
    if not found:
        fix = f"Say which holds the predictions, as in {setting(prediction=width)}."
        raise fault(path, used[0][0], f"there are {width} columns and no header. {fix}")
    return [(line, found, row + [""] * (width - len(row))) for line, row in used], stray
