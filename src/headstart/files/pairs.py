"""Minimal pairs from a table with one sentence in each row."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from headstart.files.columns import Chosen, Row, named_columns, setting
from headstart.files.faults import excerpt
from headstart.files.lines import clean
from headstart.files.sheets import Sheet, read_sheet

_TURNS = {"odd": 0, "even": 1}
_log = logging.getLogger(__name__)


def names_rows(columns: Chosen) -> bool:
    """Return whether the `columns` setting says which rows are good, rather than which column."""
    good = str(columns.get("good", ""))
    return "bad" not in columns and (good in _TURNS or "=" in good)


def advice(sheet: Sheet) -> str:
    """Say how to read a table with one sentence in each row. Empty if it does not look like one."""
    columns = [sheet.column(at) for at in range(len(sheet.names))]
    texts = [at for at, cells in enumerate(columns) if 2 * sum(" " in cell for cell in cells) > len(cells)]
    if len(texts) != 1 or {"good", "bad"} & sheet.roles.keys():
        return ""
    sentence = {} if "sentence" in sheet.roles else {"sentence": sheet.names[texts[0]]}
    labels = [
        f"{name}={cells[0]}"
        for at, (name, cells) in enumerate(zip(sheet.names, columns, strict=True))
        if at not in {*texts, *sheet.roles.values()}
        and [*Counter(map(str.casefold, cells)).values()] == [len(cells) / 2] * 2
    ]
    # A factor such as number may have two values too. A label differs between neighbours.
    labels.sort(
        key=lambda label: len(set(sheet.column(sheet.names.index(label.rpartition("=")[0]))[:2])) == 1
    )
    fix, other = (
        setting(**sentence, good=[*labels, "odd"][0]),
        "give the other value" if labels else 'write "even"',
    )
    first = excerpt(columns[texts[0]][0])
    return f"there is one sentence in each row. If {first} is a good one, add {fix}. If it is bad, {other} there."


def pair_rows(path: Path, columns: Chosen, encoding: str | None) -> Iterator[Row]:
    """Yield a row for each pair: the bad sentence, the good one, and the other cells on which the two agree.

    `good` is `odd`, `even` or `COLUMN=VALUE`. The rows of a pair have the same item, or else are neighbours.
    """
    rule = str(columns["good"])
    others = {role: each for role, each in columns.items() if role != "good"}
    label, _, value = (each.strip() for each in rule.rpartition("="))
    sheet = replace(read_sheet(path, others | ({"label": label} if label else {}), encoding), chosen=others)
    if (sentence := sheet.roles.get("sentence")) is None:
        raise sheet.fault(
            f"no column is named sentence. Add {setting(sentence='NAME', good=rule)}. {sheet.listed}"
        )
    taken = [sentence, *([sheet.find(label, "label")] if label else [])]
    good = (
        _labelled(sheet, taken[1], value)
        if label
        else [at % 2 == _TURNS[rule] for at in range(len(sheet.rows))]
    )
    rest = [at for at in range(len(sheet.names)) if at not in taken]
    table = [sheet.column(at, fill=at == sheet.roles.get("item")) for at in rest]
    cells = [[column[at] for column in table] for at in range(len(good))]
    roles = named_columns(
        ("bad sentence", "good sentence", *(sheet.names[at] for at in rest)), (("source", 1), ("target", 2))
    )
    differing: Counter[int] = Counter()
    for one, two in sorted(_matched(sheet, good, cells, by_item=bool(label))):
        texts = [sheet.text(sheet.rows[at], sentence) and sheet.rows[at][1][sentence] for at in (two, one)]
        shared = [
            a if a == b or not b else "" if a else b for a, b in zip(cells[one], cells[two], strict=True)
        ]
        differing.update(
            at for at, a, b in zip(rest, cells[one], cells[two], strict=True) if a and b and a != b
        )
        yield sheet.rows[min(one, two)][0], roles, texts + shared
    for name in (sheet.names[at] for at, count in differing.items() if 4 * count <= len(good)):
        _log.warning(
            "%s: the two rows of some pairs differ in %r, so those pairs have no such tag.", path, name
        )


def _labelled(sheet: Sheet, at: int, value: str) -> list[bool]:
    labels = [each.casefold() for each in sheet.column(at)]
    values, wanted = list(dict.fromkeys(labels)), clean(value).casefold()
    if wanted not in values or len(values) > 2:
        raise sheet.fault(
            f"{sheet.names[at]!r} should hold {value!r} for a good sentence and one other value for a bad one, "
            f"but holds {', '.join(map(excerpt, values[:6]))}. Correct the file or the setting."
        )
    return [each == wanted for each in labels]


def _matched(
    sheet: Sheet, good: Sequence[bool], cells: Sequence[Sequence[str]], *, by_item: bool
) -> Iterator[tuple[int, int]]:
    """The numbers of each good row and its bad one."""
    items = sheet.column(sheet.roles.get("item"), fill=True)
    has_items = len(set(items)) < len(items) and all(items)  # an item for each row is a row number
    groups: dict[object, list[int]] = {}
    for at, item in enumerate(items):
        groups.setdefault((item, at // 2 * (not by_item)) if has_items else at // 2, []).append(at)
    for rows in groups.values():
        # In an item of several pairs, those go together that agree in the columns that the label does not decide.
        sides = [zip(*(cells[at] for at in rows if good[at] == side), strict=True) for side in (True, False)]
        shared = [place for place, (one, two) in enumerate(zip(*sides, strict=False)) if set(one) == set(two)]
        pairs: dict[tuple[str, ...], list[int]] = {}
        for at in rows:
            pairs.setdefault(tuple(cells[at][place] for place in shared), []).append(at)
        for pair in pairs.values():
            if len(pair) != 2 or good[pair[0]] == good[pair[1]]:
                count, together = (
                    sum(good[at] for at in pair),
                    f"item {items[pair[0]]}" if has_items else "this pair",
                )
                fix = (
                    "a column that tells its pairs apart"
                    if has_items
                    else "a column item that numbers the pairs"
                )
                raise sheet.fault(
                    f"{together} has {count} good and {len(pair) - count} bad sentences, and needs one of each. "
                    f"Correct the rows, or add {fix}.",
                    sheet.rows[pair[0]][0],
                )
            yield (pair[0], pair[1]) if good[pair[0]] else (pair[1], pair[0])
