"""A test suite in a table: a column for each region, a row for each, or regions between bars in one cell."""

import re
from collections.abc import Iterator, Mapping, Sequence

from headstart.files.columns import setting, slug
from headstart.files.sheets import Sheet, distinct
from headstart.files.suites import Region, Sentence, SuiteFile, checked

_Regions = list[tuple[int, str, str]]  # of one row: number, name and text
_NUMBERED = re.compile(r"(region|reg|r)-?\d+(-.*)?")
_UNREAD = re.compile(r"(note|comment|gloss|translation|remark)s?|region-name|metric-value|oovs")
_NUMBER = re.compile(r"[-+]?\d*[.,]?\d+")


def has_regions(sheet: Sheet) -> bool:
    """Return whether a table is laid out as a suite, rather than as whole sentences with labels."""
    roles = sheet.roles.keys()
    if "regions" in sheet.chosen or len(_numbered(sheet)) > 1:
        return True
    if _has_region_rows(sheet) or (
        {"item", "sentence"} <= roles and all("|" in cell for cell in sheet.column(sheet.roles["sentence"]))
    ):
        return True
    return (
        {"item", "condition"} <= roles
        and "good" not in roles
        and len(_region_columns(sheet)) > ("sentence" in roles)
    )


def suite_in(sheet: Sheet, *, repeats: bool = False) -> SuiteFile:
    """Return the suite in a table. With `repeats`, several rows may have the same region with the same text."""
    roles, names = sheet.roles, distinct(sheet.names)
    if "item" not in roles:
        fix = f"Add one that numbers the items, or add {setting(item='NAME')}."
        raise sheet.fault(f"no column is named item. {fix} {sheet.listed}")
    wide = _region_columns(sheet)
    by_row = not wide and _has_region_rows(sheet)
    own = [at for at, name in enumerate(names) if name and at not in wide]
    labels = {
        names[at]: sheet.column(at)
        for at in own
        if at not in roles.values() and not _UNREAD.fullmatch(slug(names[at]))
    }
    keys = {
        role: sheet.column(roles.get(role), fill=by_row or role != "condition")
        for role in ("suite", "item", "condition")
    }
    if "condition" not in roles and not by_row:  # among a sentence's rows, a word's own labels vary too
        keys["condition"] = _from_factors(labels, list(zip(keys["suite"], keys["item"], strict=True)))
    regions = (
        _in_rows(sheet, keys["suite"])
        if by_row
        else _in_columns(sheet, wide)
        if wide
        else _in_cells(sheet, keys["suite"])
    )
    formulas, added = sheet.column(roles.get("prediction")), "region_name" if "region" in names else "region"
    sentences: dict[object, Sentence] = {}
    firsts: dict[object, Region] = {}
    for at, ((line, cells), found) in enumerate(zip(sheet.rows, regions, strict=True)):
        key = {role: column[at] for role, column in keys.items()}
        if empty := [role for role in ("item", "condition") if role in roles and not key[role]]:
            raise sheet.fault(f"the {empty[0]} is empty. Fill it in, or remove the row.", line)
        shown = {names[place]: cells[place].strip() for place in own} | {
            names[roles[role]]: key[role] for role in key if role in roles
        }
        blank = Sentence(
            [],
            line,
            key["suite"],
            key["item"],
            key["condition"],
            {name: column[at] for name, column in labels.items()},
        )
        sentence = sentences.setdefault(owner := tuple(key.values()) if by_row else at, blank)
        sentence.formulas.extend(filter(None, [formulas[at]]))
        for number, name, text in found:
            region = Region(number, name, text.strip(), shown | {added: name} if wide else shown)
            if repeats and (first := firsts.setdefault((owner, number, region.text), region)) is not region:
                first.repeats.append(region.cells)
            else:
                sentence.regions.append(region)
    return SuiteFile(checked(sheet.path, [*sentences.values()]))


def _in_columns(sheet: Sheet, columns: Sequence[int]) -> Iterator[_Regions]:
    for row in sheet.rows:
        yield [(number, sheet.names[at], sheet.text(row, at)) for number, at in enumerate(columns, 1)]


def _in_cells(sheet: Sheet, suites: Sequence[str]) -> Iterator[_Regions]:
    first: dict[str, tuple[int, int]] = {}
    for row, suite in zip(sheet.rows, suites, strict=True):
        texts = sheet.text(row, sheet.roles["sentence"]).split("|")
        line, count = first.setdefault(suite, (row[0], len(texts)))
        if len(texts) != count:
            fix = "Give each sentence as many bars, with nothing between two for an empty region."
            raise sheet.fault(f"there are {len(texts)} regions, and line {line} has {count}. {fix}", row[0])
        yield [(number, str(number), text) for number, text in enumerate(texts, 1)]


def _in_rows(sheet: Sheet, suites: Sequence[str]) -> Iterator[_Regions]:
    for row, (number, name) in zip(sheet.rows, _region_rows(sheet, suites), strict=True):
        yield [(number, name, sheet.text(row, sheet.roles["sentence"]))]


def _numbered(sheet: Sheet) -> list[int]:
    return [at for at, name in enumerate(sheet.names) if _NUMBERED.fullmatch(slug(name))]


def _has_region_rows(sheet: Sheet) -> bool:
    """Beside whole sentences, a column `region` may only say which one is of interest. Then no item repeats."""
    if not {"region", "sentence", "item"} <= sheet.roles.keys():
        return False
    keys = zip(
        *(sheet.column(sheet.roles.get(role), fill=True) for role in ("item", "condition", "region")),
        strict=True,
    )
    found = set(keys)
    return len({each[:2] for each in found}) < len(found)


def _region_rows(sheet: Sheet, suites: Sequence[str]) -> list[tuple[int, str]]:
    """Each row's region, by number and name. Names alone are numbered in the order that all sentences keep."""
    keys = sheet.column(sheet.roles["region"])
    if "" in keys:
        raise sheet.fault("the region is empty. Give its number or its name.", sheet.rows[keys.index("")][0])
    if all(map(str.isdecimal, keys)):
        names = sheet.column(
            next((at for at, name in enumerate(sheet.names) if slug(name) == "region-name"), None)
        )
        return [(int(key), name or key) for key, name in zip(keys, names, strict=True)]
    orders: dict[str, list[str]] = {}
    last: dict[tuple[str, ...], str] = {}
    owners = zip(
        suites,
        *(sheet.column(sheet.roles.get(role), fill=True) for role in ("item", "condition")),
        strict=True,
    )
    for (line, _), owner, key in zip(sheet.rows, owners, keys, strict=True):
        order = orders.setdefault(owner[0], [])
        after = order.index(last[owner]) + 1 if owner in last else 0
        if key not in order:
            order.insert(after, key)
        elif order.index(key) < after - 1 and "condition" in sheet.roles:
            raise sheet.fault(
                f"the region {key!r} follows {last[owner]!r} here, and not above. Number the regions.", line
            )
        last[owner] = key
    return [(orders[suite].index(key) + 1, key) for suite, key in zip(suites, keys, strict=True)]


def _region_columns(sheet: Sheet) -> list[int]:
    """The columns that hold a region each, or none if the table has another layout."""
    if "regions" in sheet.chosen:
        first, _, last = str(sheet.chosen["regions"]).partition(":")
        ends = sorted(sheet.find(each.strip(), "regions") for each in (first, last or first))
        return list(range(ends[0], ends[1] + 1))
    if len(numbered := _numbered(sheet)) > 1:
        return numbered
    if _has_region_rows(sheet):
        return []
    roles = dict(sheet.roles)
    if "sentence" in roles and "sentence" not in sheet.chosen and "condition" in roles:
        cells = sheet.column(roles["sentence"])
        if slug(sheet.names[roles["sentence"]]) != "sentence" and 2 * sum(
            cell.count(" ") > 1 or "|" in cell for cell in cells
        ) < len(cells):
            del roles["sentence"]  # a region may be named word or text
    start = 1 + max(roles["item"], roles.get("condition", 0))
    found = [
        at
        for at, name in enumerate(sheet.names)
        if at >= start and at not in roles.values() and not _UNREAD.fullmatch(slug(name))
    ]
    if "sentence" in roles and not _spell(sheet, found):
        return []
    if "condition" not in roles or not found:
        doubt = "which columns hold the regions"
    else:
        doubt = next(
            (f"whether {sheet.names[at]!r} is a region or a label" for at in _like_labels(sheet, found)), ""
        )
    if doubt and "sentence" not in roles:
        fix = setting(regions="FIRST:LAST")
        raise sheet.fault(
            f"it is not clear {doubt}. Name the first region and the last, as in {fix}. {sheet.listed}"
        )
    return found


def _spell(sheet: Sheet, columns: Sequence[int]) -> bool:
    """Whether these columns together are the column of whole sentences."""
    whole = sheet.roles["sentence"]
    return all(
        slug("".join(cells[at] for at in columns)).replace("-", "") == slug(cells[whole]).replace("-", "")
        for _, cells in sheet.rows
    )


def _like_labels(sheet: Sheet, found: Sequence[int]) -> Iterator[int]:
    """Those of the columns that the model should probably not read."""
    columns = {at: sheet.column(at) for at in found}
    conditions = sheet.column(sheet.roles["condition"])
    rows = [[cell for cell in row if cell] for row in zip(*columns.values(), strict=True)]
    for at, cells in columns.items():
        if any(cells) and all(_NUMBER.fullmatch(cell) for cell in cells if cell):
            yield at
    first = columns[found[0]]
    decided = len(set(first)) > 1 and len(set(zip(conditions, first, strict=True))) == len(set(conditions))
    begins_later = any(all(cell[:1].isupper() for cell in columns[at]) for at in found[1:])
    # "No" and "The" may be decided by the condition too, but a capital seldom follows them in every row.
    if (decided and (begins_later or "".join(first).islower())) or (
        begins_later and not any(row[0][0].isupper() for row in rows if row)
    ):
        yield found[0]
    ended = [all(cell.endswith((".", "?", "!")) for cell in columns[at]) for at in found]
    if any(ended) and not ended[-1] and not all(row[-1].endswith((".", "?", "!")) for row in rows if row):
        yield found[-1]
    last = columns[found[-1]]
    if len(set(last)) > 1 and all(
        cell and slug(cell) in slug(each).split("-") for cell, each in zip(last, conditions, strict=True)
    ):
        yield found[-1]


def _from_factors(labels: Mapping[str, Sequence[str]], items: Sequence[object]) -> list[str]:
    """Name each row's condition for its cells in the columns that vary within an item, as in `reduced_ambig`."""
    count = len(set(items))
    varying = [cells for cells in labels.values() if len(set(zip(items, cells, strict=True))) > count]
    factors = [
        cells for cells in varying if count == 1 or len(set(cells)) < len(set(zip(items, cells, strict=True)))
    ]
    return ["_".join(cells[at] for cells in factors) for at in range(len(items))]
