"""A test suite in a table: a column for each region, a row for each, or regions between bars in one cell."""

import re
from collections.abc import Iterator, Mapping, Sequence

from headstart.files.columns import setting, slug
from headstart.files.sheets import Sheet
from headstart.files.suites import Region, Sentence, SuiteFile, checked

_NUMBERED = re.compile(r"(region|reg|r)-?\d+(-.*)?")
_NOTES = re.compile(r"(note|comment|gloss|translation|remark)s?|metric-value|oovs")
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


def suite_in(sheet: Sheet) -> SuiteFile:
    """Return the suite in a table."""
    roles, path = sheet.roles, sheet.path
    if "item" not in roles:
        raise sheet.fault(
            f"no column is named item. Add one that numbers the items, or add {setting(item='NAME')}. {sheet.listed}"
        )
    wide, by_row = _region_columns(sheet), _has_region_rows(sheet)
    free = [
        at
        for at, name in enumerate(sheet.names)
        if name and at not in wide and not _NOTES.fullmatch(slug(name))
    ]
    labels = {
        sheet.names[at]: sheet.column(at)
        for at in free
        if at not in roles.values() and slug(sheet.names[at]) != "region-name"
    }
    suites, items = (sheet.column(roles.get(role), fill=True) for role in ("suite", "item"))
    conditions = sheet.column(roles.get("condition"), fill=by_row and not wide)
    if "condition" not in roles:
        conditions = _from_factors(labels, list(zip(suites, items, strict=True)))
    formulas = sheet.column(roles.get("prediction"))
    numbered = _region_rows(sheet, suites) if by_row and not wide else None
    sentences: list[Sentence] = []
    known: dict[tuple[str, str, str], Sentence] = {}
    for at, row in enumerate(sheet.rows):
        key, line = (suites[at], items[at], conditions[at]), row[0]
        if not items[at] or ("condition" in roles and not conditions[at]):
            raise sheet.fault(
                f"the {'condition' if items[at] else 'item'} is empty. Fill it in, or remove the row.", line
            )
        own = {
            name: row[1][place].strip()
            for place, name in enumerate(sheet.names)
            if name and place not in wide
        }
        own |= {
            sheet.names[roles[role]]: each
            for role, each in zip(("suite", "item", "condition"), key, strict=True)
            if role in roles
        }
        if not numbered or key not in known:
            known[key] = Sentence([], line, *key, {name: cells[at] for name, cells in labels.items()})
            sentences.append(known[key])
        known[key].formulas.extend(filter(None, [formulas[at]]))
        if numbered:
            known[key].regions.append(Region(*numbered[at], sheet.text(row, roles["sentence"]).strip(), own))
        elif wide:
            for number, place in enumerate(wide, 1):
                name = sheet.names[place]
                known[key].regions.append(
                    Region(
                        number,
                        name,
                        sheet.text(row, place).strip(),
                        {"region": name} | own | {"region": own.get("region", name)},
                    )
                )
        else:
            parts = enumerate(sheet.text(row, roles["sentence"]).split("|"), 1)
            known[key].regions.extend(
                Region(number, str(number), text.strip(), own) for number, text in parts
            )
            if len(known[key].regions) != len(
                (first := next(each for each in sentences if each.suite == key[0])).regions
            ):
                cause = f"there are {len(known[key].regions)} regions, and line {first.line} has {len(first.regions)}."
                raise sheet.fault(
                    f"{cause} Give each sentence as many bars, with nothing between two for an empty region.",
                    line,
                )
    return SuiteFile(checked(path, sentences))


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
        if at >= start and at not in roles.values() and not _NOTES.fullmatch(slug(name))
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
