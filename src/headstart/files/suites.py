"""Test suites: items, each in several conditions, each cut into regions. SyntaxGym's JSON holds one."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from headstart.files.columns import Chosen
from headstart.files.faults import excerpt, fault
from headstart.files.lines import clean, read_bytes, text_of
from headstart.files.sheets import Sheet, is_json, read_sheet

_SUITE_KEY = re.compile(r'"(conditions|region_meta)"\s*:\s*[\[{]')


@dataclass(frozen=True)
class Region:
    """A stretch of a sentence, which may be empty.

    Attributes:
        cells: The user's own columns.
        repeats: Those of further rows with this region, as when each reader has a row for each word.
    """

    number: int
    name: str
    text: str
    cells: Mapping[str, Any]
    repeats: list[Mapping[str, Any]] = field(default_factory=list)


@dataclass(frozen=True)
class Sentence:
    """One item in one condition.

    Attributes:
        labels: The cells of its first row that have no role.
    """

    regions: list[Region]
    line: int | None = None
    suite: str = ""
    item: str = ""
    condition: str = ""
    labels: Mapping[str, str] = field(default_factory=dict)
    formulas: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class SuiteFile:
    """A file's sentences, and how the surprisals of a region's tokens are combined."""

    sentences: list[Sentence]
    metric: str = "sum"


class _Json(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)


class _JsonRegion(_Json):
    region_number: int
    content: str | None


class _JsonCondition(_Json):
    condition_name: str
    regions: list[_JsonRegion]


class _JsonItem(_Json):
    item_number: str
    conditions: list[_JsonCondition]


class _JsonFormula(_Json):
    formula: str


class _JsonMeta(_Json):
    name: str = ""
    metric: str = "sum"


class _JsonSuite(_Json):
    meta: _JsonMeta = _JsonMeta()
    region_meta: dict[int, str] = {}
    predictions: list[_JsonFormula | str] = []
    items: list[_JsonItem]


def open_suite(path: Path, chosen: Chosen, encoding: str | None) -> SuiteFile | Sheet:
    """Return the suite in a file of SyntaxGym's JSON, or else the table in the file."""
    data = read_bytes(path)
    if data.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(b"{"):
        text = text_of(path, data, encoding)[0]
        if is_json(path, text) and _SUITE_KEY.search(text):
            return _from_json(path, text)
    return read_sheet(path, chosen, encoding)


def _from_json(path: Path, text: str) -> SuiteFile:
    try:
        suite = _JsonSuite.model_validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        steps = (f"entry {each + 1}" if isinstance(each, int) else each for each in first["loc"])
        place = ", ".join(each for each in steps if not each.startswith("_Json"))
        raise fault(
            path,
            None,
            f"this is not a suite of SyntaxGym ({place and place + ': '}{first['msg']}). Correct it.",
        ) from None
    formulas = [each if isinstance(each, str) else each.formula for each in suite.predictions]
    sentences = []
    for item in suite.items:
        for each in item.conditions:
            own = {"item_number": item.item_number, "condition_name": each.condition_name}
            regions = [
                Region(number, name, region.content or "", own | {"region_name": name})
                for region in each.regions
                for number in [region.region_number]
                for name in [suite.region_meta.get(number, str(number))]
            ]
            sentences.append(
                Sentence(regions, None, suite.meta.name, item.item_number, each.condition_name, {}, formulas)
            )
    return SuiteFile(checked(path, sentences), suite.meta.metric)


def checked(path: Path | None, sentences: list[Sentence]) -> list[Sentence]:
    """Put each sentence's regions in order. Refuse an empty sentence, and whatever occurs twice."""
    seen = set()
    for each in sentences:
        each.regions.sort(key=lambda region: region.number)
        which = f"item {each.item}" + f" in the condition {excerpt(each.condition)}" * bool(each.condition)
        if (key := (each.suite, each.item, each.condition)) in seen:
            raise fault(path, each.line, f"{which} occurs twice. Give each item each condition once.")
        if twice := [one.number for one, two in pairwise(each.regions) if one.number == two.number]:
            fix = "Give it each region once" + ", or add a column condition" * (not each.condition)
            raise fault(path, each.line, f"{which} has region {twice[0]} twice. {fix}.")
        if not any(clean(region.text) for region in each.regions):
            raise fault(path, each.line, f"{which} has no words. Fill it in, or remove it.")
        seen.add(key)
    if not sentences:
        raise fault(path, None, "the suite has no items. Add some.")
    return sentences
