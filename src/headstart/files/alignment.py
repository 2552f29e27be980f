"""Checking that a system's output lines up with the gold, and choosing the column to score."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from headstart.files.columns import ONE_TEXT, TWO_TEXTS, Columns, Row, setting
from headstart.files.examples import Examples, cell_text, language_code
from headstart.files.faults import STRAY_CR, excerpt, fault
from headstart.files.headers import filled
from headstart.files.lines import Joined, clean
from headstart.files.markers import read_marker, split_marker
from headstart.files.mismatch import check_column, check_order
from headstart.files.predictions import prediction_rows
from headstart.infra.errors import InputError
from headstart.infra.text import tokens
from headstart.tasks.example import Example

# In a gold file these name the target, but in a system's file they may name what it wrote.
_OUTPUT_NAMES = ("output", "answer", "completion")
_DECIMAL = re.compile(r"-?\d+\.\d+|NaN|nan")
_PRINTED_LIST = re.compile(r"""\[(\[?['"].*['"]\]?)?\]""")
_log = logging.getLogger(__name__)


def read_predictions(path: Path, gold: Examples, column: str | int | None, encoding: str | None) -> list[str]:
    """Return a prediction for each gold row, and log where they were found.

    Args:
        gold: Read with `keep_rows`, so that its ids and other cells can be compared.
        column: The name or number of the predictions' column. It settles every doubt about what to score.
    """
    rows, stray = prediction_rows(path, gold.columns, column, encoding)
    while len(rows) > len(gold) and not filled(rows[-1][2]):
        rows.pop()
    if len(rows) != len(gold):
        raise fault(path, stray[0], STRAY_CR) if stray else fault(path, None, _wrong_count(rows, gold))
    texts = []
    for line, found, cells in rows:
        try:
            if (at := _position(found, gold.columns)) is None:
                cause = f"there is no prediction among {', '.join(found.names)[:300]!r}."
                raise InputError(f"{cause} {_advice(found, _other_outputs(rows, found, gold))}")
            texts.append(cell_text(cells, at))
        except InputError as error:
            raise fault(path, line, str(error)) from None
    for row, example, gold_row in zip(rows, gold, gold.rows, strict=True):
        for name, ours, theirs in _disagreements(row, example, gold_row):
            cause = (
                f"this prediction is for {excerpt(ours)}, but its gold row has {excerpt(theirs)} as {name}."
            )
            fix = "Give files of the same split, in the same order, or rename a column that means something else."
            raise fault(path, row[0], f"{cause} {fix}")
    found = rows[0][1]
    at = _position(found, gold.columns) or 0
    _check_not_gold(path, rows, at, texts, gold, is_named=bool(column))
    if not column:
        _refuse_shared_header(path, rows[0], gold)
        if doubt := _wrongly_saved(rows, at, texts, gold):
            fix = setting(prediction=found.key(at))
            raise fault(path, None, f"{doubt} To score the text as it is read, add {fix}.")
    check_column(path, texts, gold, found.key(at), is_named=bool(column))
    if found is ONE_TEXT or found.find(gold.columns.name(gold.columns.source), found.source) in (None, at):
        check_order(path, texts, gold)
    place = "each line" if found is ONE_TEXT else found.label(at)
    _log.info("%s: %s rows; prediction: %s. First: %s", path, f"{len(texts):,}", place, excerpt(texts[0]))
    return texts


def _wrong_count(rows: Sequence[Row], gold: Examples) -> str:
    cause = f"there are {len(rows):,} predictions, but the gold has {len(gold):,} rows."
    fix = "Give one for each row, in the same order. An empty line is an empty prediction."
    if len(rows) == len(gold) + 1 and not rows[0][1].names and len((name := rows[0][2][-1]).split()) == 1:
        fix += f" If line {rows[0][0]} is a header, add {setting(prediction=name.strip())}."
    return f"{cause} {fix}"


def _position(found: Columns, gold: Columns) -> int | None:
    """The column named as a prediction, or else `output`, or else the one where the gold has its targets."""
    if found.prediction is not None or not found.names:
        return next(at for at in (found.prediction, found.target, found.source) if at is not None)
    return found.find("output", found.find(gold.name(gold.target)))


def _plain(text: str) -> str:
    """Text without what a system may change in a column that it copies: case, spacing and a number's `.0`."""
    return "".join(tokens(clean(text).lower())).removesuffix(".0")


def _disagreements(row: Row, example: Example, gold_row: Row) -> Iterator[tuple[str, str, str]]:
    """Yield what each column is called and its two values, where both rows fill it and they differ."""
    (_, found, cells), (_, gold, gold_cells) = row, gold_row
    if found is ONE_TEXT:
        return
    scored = _position(found, gold)
    source = found.find(gold.name(gold.source), found.source)
    target = found.find(
        gold.name(gold.target), None if found.name(found.target) in _OUTPUT_NAMES else found.target
    )
    roles = {"source": source, "target": target, "marker": found.marker, "language": found.language}
    for role, at in roles.items():
        ours, theirs = clean(cells[at]) if at is not None and at != scored else "", getattr(example, role)
        if (
            ours
            and theirs
            and ours != theirs
            and _plain(theirs) not in map(_plain, _spellings(role, ours, example))
        ):
            yield f"the {role}", ours, theirs
    # A gold file with predictions is a system's output too, and the rest of its row is about that system.
    if gold.prediction is not None or found is TWO_TEXTS or not (found.names or found.source is not None):
        return
    ours_by_name = _by_name(found if found.names else gold, cells, {scored, *roles.values()})
    theirs_by_name = _by_name(gold, gold_cells, {gold.source, gold.target, gold.marker, gold.language})
    for name in (name for name in ours_by_name if name in theirs_by_name):
        one, other = ours_by_name[name], theirs_by_name[name]
        # A list gives several cells of one name, and a run adds tags of its own.
        if one != other and not (one.keys() <= other.keys() or other.keys() <= one.keys()):
            yield name, ", ".join(one.values()), ", ".join(other.values())


def _spellings(role: str, text: str, example: Example) -> tuple[str, str]:
    if role == "source":
        return text, split_marker(text, [example.marker])[0]
    if role == "language":
        return text, language_code(text)
    return text, read_marker(text, ()) if role == "marker" else text


def _by_name(columns: Columns, cells: Sequence[str], used: set[int | None]) -> dict[str, dict[str, str]]:
    """Column -> its filled cells by their plain text. An unnamed column of a header only numbers the rows."""
    values: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for at, cell in enumerate(cells[: len(columns.names) or None]):
        if at not in used and cell.strip() and (columns.name(at) or not columns.names):
            values[repr(columns.name(at)) if columns.names else columns.label(at)][_plain(cell)] = cell
    return values


def _other_outputs(rows: Sequence[Row], found: Columns, gold: Examples) -> dict[int, bool]:
    """The columns that the gold lacks and that do not copy it, and whether each holds varied text."""
    pairs = [(cells, row) for (_, each, cells), row in zip(rows, gold, strict=True) if each is found]
    others = {}
    for at in (*(at for at, prefix in found.tags if prefix), found.target) if found.names else ():
        if at is None or gold.columns.find(found.name(at)) is not None:
            continue
        copies = sum(_plain(cells[at]) in (_plain(row.target), _plain(row.source)) for cells, row in pairs)
        if copies < len(pairs):
            values = {cells[at] for cells, _ in pairs} - {"true", "false"}
            others[at] = len(values) >= min(2, len(rows)) and any(map(str.isalpha, "".join(values)))
    return others


def _advice(found: Columns, others: dict[int, bool]) -> str:
    if not others:
        return f"If a column holds a system's output, give its name or number: {setting(prediction='NAME')}."
    return f"Say what to score, as in {setting(prediction=found.key(max(others, key=others.__getitem__)))}."


def _check_not_gold(
    path: Path, rows: Sequence[Row], at: int, texts: Sequence[str], gold: Examples, is_named: bool
) -> None:
    """Refuse a column that may hold the gold's targets, which would score 100%. If it was named, warn."""
    found = rows[0][1]
    if found is ONE_TEXT:
        return
    right = sum(tokens(text) == tokens(row.target) for text, row in zip(texts, gold, strict=True)) / len(gold)
    in_their_place = not found.names or found.name(at) == gold.columns.name(gold.columns.target)
    is_named = is_named or (found.prediction is not None and not in_their_place)
    if is_named and right < 1:
        return
    others = {other: is_text for other, is_text in _other_outputs(rows, found, gold).items() if other != at}
    texty = [other for other in others if others[other]]
    if is_named:
        if texty:
            message = (
                "%s: %s equals the gold's targets on every row, but %s does not. Check which is the output."
            )
            _log.warning(message, path, found.label(at), found.label(texty[0]))
        return
    resembles = others if right == 1 else right > 0.9 and texty
    if (right == 1 or texty) if in_their_place else resembles:
        raise fault(path, None, f"{found.label(at)} could be the gold's targets. {_advice(found, others)}")


def _refuse_shared_header(path: Path, row: Row, gold: Examples) -> None:
    """Refuse a first row of unrelated single words that both files have. A right answer looks the same."""
    (line, found, cells), first = row, gold[0]
    words = [cell.strip() for cell in filled(cells)]
    if found.names or gold.columns.names or found.target is None or not all(map(str.isalpha, words)):
        return
    is_related = first.target.lower().startswith(first.source.lower()[:3])
    recurs = any(cell in words for _, _, below in gold.rows[1:] for cell in below)
    if words == [cell.strip() for cell in filled(gold.rows[0][2])] and not (is_related or recurs):
        cause = (
            f"{excerpt(first.source)} and {excerpt(first.target)} head both files, and could be column names."
        )
        fix = f"If so, add {setting(source=first.source, target=first.target)}."
        raise fault(path, line, f"{cause} {fix} Otherwise add {setting(prediction=found.target + 1)}.")


def _wrongly_saved(rows: Sequence[Row], at: int, texts: Sequence[str], gold: Examples) -> str:
    """Say why the predictions have a shape that the targets lack, if the way of saving would explain it."""
    pairs = [(text, row) for text, row in zip(texts, gold, strict=True) if text]
    if not pairs:
        return ""
    has_lists = any(type(cells[at]) is Joined for _, each, cells in rows if each is rows[0][1])
    if has_lists and not any(" " in row.target for row in gold):
        return "the targets are single words, so a list here could hold alternatives. Keep only the best."
    decimals = all(_DECIMAL.fullmatch(text) for text, _ in pairs)
    if decimals and any(text == f"{row.target}.0" for text, row in pairs):
        return "whole numbers end in .0, as pandas saves them beside a missing value. Save them as text."
    if all(_PRINTED_LIST.fullmatch(text) and not row.target.startswith("[") for text, row in pairs):
        return "every prediction is a printed list. Join its tokens with spaces, or save the rows as JSON."
    if len(pairs) > 1 and all(_begins_with_source(text, row) for text, row in pairs):
        return "every line is a source, a separator and more. Add a header, such as source|prediction."
    return ""


def _begins_with_source(text: str, row: Example) -> bool:
    source, line = _plain(row.source), _plain(text).lstrip('"')
    rest = line.removeprefix(source).removeprefix(row.marker.lower()).lstrip('"')
    return (
        line.startswith(source)
        and rest.startswith((",", ";", "|"))
        and not _plain(row.target).startswith(source)
    )
