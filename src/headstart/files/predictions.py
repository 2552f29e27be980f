"""Splitting a system's output into rows, which may lack the header that the gold has."""

import re
from dataclasses import replace
from pathlib import Path

from headstart.files.columns import ONE_TEXT, TWO_TEXTS, Chosen, Columns, Row, setting, slug
from headstart.files.delimited import has_suffix, split_cells
from headstart.files.examples import open_rows
from headstart.files.faults import fault
from headstart.files.headers import HEAD, filled, find_header, table_rows
from headstart.files.lines import read_bytes
from headstart.infra.decoding import is_unicode

_FAIRSEQ = re.compile(r"([DH])-(\d+)\t[^\t]+(?:\t(.*))?")


def prediction_rows(
    path: Path, gold: Columns, column: str | int | None, encoding: str | None
) -> tuple[list[Row], list[int]]:
    """Return the rows, and the lines that a lone CR ends. `encoding` is for a file that is not Unicode."""
    chosen: Chosen = {"prediction": column} if column else {}
    data = read_bytes(path)
    rows, lines, stray = open_rows(
        path, data, (), chosen, None if encoding and is_unicode(data) else encoding
    )
    if rows is not None:
        return list(rows), stray
    if hypotheses := _fairseq_rows(path, lines):
        return hypotheses, stray
    name = gold.name(gold.source)  # It shows a header, even where the name gives no role.
    if name and any(name in map(slug, re.split(r"[\t,;|]", line)) for line in lines[:HEAD]):
        chosen = {"source": name, **chosen}
    separator, split = split_cells(path, lines, chosen)
    cells, is_table = list(split), has_suffix(path, ".csv", ".tsv")
    index = find_header(cells[:HEAD], chosen)
    # In a text file a header has several columns. One word alone is what a poor model says.
    if index is not None and (is_table or isinstance(column, str) or len(cells[index][1]) > 1):
        return list(table_rows(path, cells, (), chosen, ragged=separator == "\t")), stray
    used = [(line, row) for line, row in cells if filled(row)]
    wide = sum(len(filled(row)) > 1 for _, row in used)
    # A few tabs are a model's text, unless every line has one, as where most predictions are empty.
    if not wide or (separator == "\t" and 2 * wide <= len(used) and any(len(row) == 1 for _, row in used)):
        texts = ("".join(row) for _, row in cells) if has_suffix(path, ".csv") else lines
        return [(line, ONE_TEXT, [text]) for line, text in enumerate(texts, 1)], stray
    # A table without a header has the gold's own columns, or else a source and a prediction.
    width = max(at for _, row in used for at, cell in enumerate(row, 1) if cell.strip())
    found = {2: TWO_TEXTS, gold.width: replace(gold, names=(), prediction=None)}.get(width)
    if isinstance(column, int):
        is_target = found and found.target == column - 1
        found = found if is_target else Columns(prediction=column - 1) if column <= width else None
    if not found:
        fix = f"Say which holds the predictions, as in {setting(prediction=width)}."
        raise fault(path, used[0][0], f"there are {width} columns and no header. {fix}")
    return [(line, found, row + [""] * (width - len(row))) for line, row in used], stray


def _fairseq_rows(path: Path, lines: list[str]) -> list[Row]:
    """Return the best hypothesis for each source, by its number. A `D` line is an `H` line detokenised."""
    found = [(line, match) for line, text in enumerate(lines, 1) if (match := _FAIRSEQ.fullmatch(text))]
    letter = min((match[1] for _, match in found), default="")
    rows = {int(match[2]): (line, match[3] or "") for line, match in reversed(found) if match[1] == letter}
    if missing := set(range(len(rows))) - rows.keys():
        fix = "fairseq skips a source that is too long. Add a line with an empty hypothesis for each."
        raise fault(path, None, f"there is no line {letter}-{min(missing)}. {fix}")
    return [(line, ONE_TEXT, [text]) for _, (line, text) in sorted(rows.items())]
