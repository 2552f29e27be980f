"""Finding the header of a table, or the columns of one that has none, and holding rows to them."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, dropwhile, islice
from pathlib import Path

from headstart.files import columns as naming
from headstart.files.columns import Chosen, Columns, Row, find_column, role_of, setting, slug
from headstart.files.faults import excerpt, fault, name_of
from headstart.files.markers import PAPER_MARKERS, has_marker
from headstart.infra.errors import InputError

Cells = tuple[int, list[str]]
"""A line number and the cells that begin on it."""

HEAD = 50
"""How many rows at the top are searched for a header."""

# The last words of column names that give no role. A first row of them is never taken for an example.
_NAME_WORDS = re.compile(
    r"(.+-)?(lemma|form|word|stem|inflect(ed|ion)|sentence|question|declarative|interrogative|active|passive"
    r"|voice|tense|command|action|query|parse|meaning|translation|label|id|nl|mr|col(umn)?-?\d|verb|noun"
    r"|infinitive|present|past|participle|singular|plural|grapheme|phoneme|ipa|spelling|pronunciation)s?"
)
_FEW_WORDS = re.compile(r"[^\W\d]\S*( \S+){0,2}(?<![.?!])")
_ID = re.compile(r"(\d*[^\W\d][\w.:-]*|\d*)\d[^\W_]{0,2}")
_FEATURES = re.compile(r"[A-Z][A-Z\d.]*(;[A-Z\d.+,;()]+)?")  # as in UniMorph: V;PST
_log = logging.getLogger(__name__)


def filled(cells: Sequence[str]) -> list[str]:
    """Return the cells that are not blank."""
    return [cell for cell in cells if cell.strip()]


def find_header(head: Sequence[Cells], chosen: Chosen) -> int | None:
    """Return the index of the first row that has the chosen names or two roles, or of a top row with one."""
    names = [column for column in chosen.values() if isinstance(column, str)]
    for index, (_, cells) in enumerate(head):
        roles = {role_of(cell) for cell in cells if len(cell) < 40} - {""}
        if len(roles) > 1 and roles & {"source", "prediction"}:
            return index
        if names and all(find_column(name, cells) is not None for name in names):
            return index
    one_column = all(len(filled(cells)) <= 1 for _, cells in head)
    for index, (_, cells) in enumerate(head):
        if len(filled(cells)) > (0 if one_column else 1):
            below = [row for _, row in head[index + 1 :]]
            short = all(len(cell.split()) <= 3 for cell in cells)
            named = short and {"source", "target", "prediction"}.intersection(map(role_of, cells))
            return index if named or names or (chosen and _are_names(cells, below)) else None
    return None


def _are_names(cells: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Whether a row is pandas' 0, 1, 2, has two usual words of column names, or heads a column of numbers."""
    names = {slug(cell) for cell in cells if 0 < len(cell.split()) <= 3 and cell.strip()[-1].isalnum()}
    usual = {name.removesuffix("s") for name in names if role_of(name) or _NAME_WORDS.fullmatch(name)}
    from_zero = len(names) > 1 and filled(cells) == list(map(str, range(len(names))))
    return len(usual) > 1 or from_zero or _heads_ids(cells, below)


def _heads_ids(cells: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    firsts = [row[0].strip() for row in below if filled(row)]
    numbered = bool(firsts) and all(map(_ID.fullmatch, firsts)) and not any(map(str.isdigit, cells[0]))
    return len(filled(cells)) > 2 and (numbered or slug(cells[0]) in ("id", "idx"))


def table_rows(
    path: Path | None, rows: Iterable[Cells], markers: Sequence[str], chosen: Chosen, *, ragged: bool
) -> Iterator[Row]:
    """Return the rows below the header. `ragged` lets rows leave out empty cells at their end."""
    rows = dropwhile(lambda row: not filled(row[1]), rows)
    head = list(islice(rows, HEAD))
    index = find_header(head, chosen)
    if index is None:
        return _unnamed_rows(path, chain(head, rows), markers, chosen)
    line, names = head[index]
    by_number = chosen and all(isinstance(column, int) for column in chosen.values())
    below = [row for _, row in head[index + 1 :]]
    is_plain = _are_names(names, below) or naming.ROLES.keys() & map(slug, names)
    if by_number and len(names) > 1 and not is_plain:
        raise fault(path, line, "this could be a header or an example. Give columns names, or add a header.")
    try:
        columns = naming.named_columns(
            tuple(name.strip() for name in names[: _width(names)]), tuple(chosen.items())
        )
    except InputError as error:
        raise fault(path, line, str(error)) from None
    # What is above the header is left out, so it must not pass for examples.
    for above, texts in ((above, filled(cells)) for above, cells in head[:index]):
        if len(texts) > 1 and not texts[0].startswith("#") and not texts[0].rstrip().endswith(":"):
            if filled(head[index - 1][1]):
                cause = f"this could be an example, but line {line} below it looks like the header."
                raise fault(path, above, f"{cause} Move the header to the top, or put an empty row above it.")
            _log.warning("%s: line %d is above the header and is read as a title.", name_of(path), above)
    return named_rows(path, chain(head[index + 1 :], rows), columns, ragged)


def named_rows(path: Path | None, rows: Iterable[Cells], columns: Columns, ragged: bool) -> Iterator[Row]:
    """Yield the rows below a header, each with a cell for each name."""
    names, width = columns.names, len(columns.names)
    first = next(position for position, name in enumerate(names) if name)
    # An unnamed column before the named ones is a row number, as pandas and R write it.
    unnamed = [position for position in range(first, width) if not names[position]]
    header, last = [slug(name) for name in names], names[-1].lower()
    for line, cells in rows:
        if not "".join(cells).strip():
            if width - first == 1:  # In a single column, an empty row may be an empty prediction.
                yield line, columns, [""] * width
            continue
        if len(cells) < width and not ragged:
            cause = f"the row has {len(cells)} of the header's {width} columns."
            raise fault(path, line, f"{cause} Give it a cell for each, even an empty one.")
        if len(cells) != width or unnamed:
            cells = cells + [""] * (width - len(cells))
            if stray := filled([cells[position] for position in unnamed] + cells[width:]):
                cause = f"{excerpt(stray[0])} is in a column that the header does not name."
                raise fault(path, line, f"{cause} Name it, or put a CSV cell with a separator in quotes.")
            cells = cells[:width]
        # Files joined end to end repeat their header.
        if width == 1 or cells[-1].strip().lower() != last or [slug(cell) for cell in cells] != header:
            yield line, columns, cells


def _unnamed_rows(
    path: Path | None, every_row: Iterable[Cells], markers: Sequence[str], chosen: Chosen
) -> Iterator[Row]:
    used = (row for row in every_row if "".join(row[1]).strip())
    rows = list(dropwhile(lambda row: row[1][0].startswith("# ") and len(filled(row[1])) == 1, used))
    if not rows:
        return
    width, widest_line = 0, 0
    for line, cells in rows:
        if len(cells) > width and filled(cells[width:]):
            width, widest_line = _width(cells), line
    for line, cells in rows:
        if len(cells) == 1 < width:
            cause = f"{excerpt(cells[0])} has no target, unlike line {widest_line}."
            raise fault(path, line, f"{cause} Add the target after a tab or separator, or remove the line.")
        if len(cells) < width:
            cause = f"the row has {width} columns, but line {line} has {len(cells)}."
            raise fault(path, widest_line, f"{cause} Remove a stray tab or separator, or add a header.")
    try:
        columns = _by_position([cells for _, cells in rows], width, markers, chosen)
    except InputError as error:
        raise fault(path, rows[0][0], str(error)) from None
    yield from ((line, columns, cells) for line, cells in rows)


def _width(cells: Sequence[str]) -> int:
    return max(position for position, cell in enumerate(cells, 1) if cell.strip())


def _by_position(rows: Sequence[list[str]], width: int, markers: Sequence[str], chosen: Chosen) -> Columns:
    """The chosen columns, then source, target and tags in that order. Markers may stand anywhere."""
    roles = {role: int(column) - 1 for role, column in chosen.items()}
    if any(at >= width for at in roles.values()):
        raise InputError(f"there are {width} columns, too few for {setting(**chosen)}. Correct the numbers.")
    start = next(at for at in range(width) if any(cells[at].strip() for cells in rows))
    free = [at for at in range(start, width) if at not in roles.values()]
    known = {name.lower() for name in markers or PAPER_MARKERS}
    for at in free if width - start > 2 and "marker" not in roles else ():
        if all(cells[at].strip(" :").lower() in known for cells in rows):
            roles.setdefault("marker", at)
    free = [at for at in free if at not in roles.values()]
    roles |= {role: free.pop(0) for role in ("source", "target") if role not in roles and free}
    if "target" in roles and not chosen.keys() & {"source", "target"}:
        _refuse_doubts(rows, roles["source"], roles["target"], free)
    # A column before the chosen source is most often an id.
    return Columns((), tags=tuple((at, "") for at in free if at > roles["source"]), rivals=(), **roles)


def _refuse_doubts(rows: Sequence[list[str]], source: int, target: int, tags: list[int]) -> None:
    """Raise `InputError` if a table without a header has a second likely reading."""
    top, below = rows[0], rows[1:HEAD]
    as_it_is = f"Otherwise add {setting(source=source + 1, target=target + 1)}."
    if _are_names(top, below) or _stands_out(top, below, (source, target)):
        first, second, *_ = (cell.strip() for cell in filled(top)[_heads_ids(top, below) :])
        cause = f"{' and '.join(map(excerpt, filled(top)))} could be column names or an example."
        otherwise = "Otherwise add a header: source, target." if _are_names(top, below) else as_it_is
        raise InputError(f"{cause} For names, add {setting(source=first, target=second)}. {otherwise}")
    if tags and (label := _label_column(rows, source, target, tags)) is not None:
        one, other, *_ = (at + 1 for at in (source, target, *tags) if at != label)
        cause = f"the {'first' if label == source else 'second'} column could be row numbers, ids or tags."
        raise InputError(f"{cause} To pass over it, add {setting(source=one, target=other)}. {as_it_is}")
    if all(has_marker(cells[target]) and not has_marker(cells[source]) for cells in (top, *below)):
        cause = "the markers are in the second column, which would be the target."
        raise InputError(f"{cause} Add {setting(source=target + 1, target=source + 1)}. {as_it_is}")


def _label_column(rows: Sequence[list[str]], source: int, target: int, tags: list[int]) -> int | None:
    """The source or the target, if it is more like a label than the column that would be a tag."""
    first, second, third = (
        [cells[at].strip() for cells in rows[1:HEAD] or rows] for at in (source, target, tags[0])
    )
    counted = len(set(first)) > 1 and len({re.sub(r"\d+", "0", each) for each in first}) == 1
    if all(map(_ID.fullmatch, first)) or (counted and first[0].count(" ") < 2):
        return source
    if all(
        " " not in one and " " in two and " " in three
        for one, two, three in zip(first, second, third, strict=True)
    ):
        return source
    if (
        all(map(_FEATURES.fullmatch, second))
        and ";" in "".join(second)
        and not all(map(_FEATURES.fullmatch, third))
    ):
        return target
    # Labels repeat, and texts seldom do.
    is_label = all(_ID.fullmatch(each) or _FEATURES.fullmatch(each) for each in third)
    texts = 0 if is_label else len({cells[tags[0]] for cells in rows})
    few = (at for at in (source, target) if 2 * len({cells[at] for cells in rows}) <= texts)
    return next(few, None) if 2 * texts > len(rows) > 2 else None


def _stands_out(top: list[str], below: Sequence[list[str]], positions: Sequence[int]) -> bool:
    """Whether a few words stand above texts that all differ from them in length, punctuation or capitals."""
    if len(below) < 2 or not all(_FEW_WORDS.fullmatch(top[at].strip()) for at in positions):
        return False
    columns = [[cells[at].strip() for cells in below] for at in positions]
    single = all(len(top[at].split()) == 1 for at in positions)
    if single and all(top[at].istitle() for at in positions) and "".join(chain(*columns)).islower():
        return True
    return any(
        all(text.endswith((".", "?", "!")) for text in texts)
        or (single and all(len(text.split()) > 2 for text in texts))
        for texts in columns
    )
