"""Sentences for `surprisal`, each with the user's own columns: plain lines, a table, minimal pairs or a suite."""

import logging
from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path

from headstart.files.columns import Chosen, setting, slug
from headstart.files.regions import has_regions, suite_in
from headstart.files.sheets import Sheet, distinct
from headstart.files.suites import Region, Sentence, SuiteFile, open_suite

_log = logging.getLogger(__name__)


def read_stimuli(path: Path, chosen: Chosen, encoding: str | None) -> list[Sentence]:
    """Return a file's sentences."""
    opened = open_suite(path, chosen, encoding)
    return opened.sentences if isinstance(opened, SuiteFile) else stimuli_in(opened)


def stimuli_in(sheet: Sheet) -> list[Sentence]:
    """Return a table's sentences. One that is not cut into regions is a single one, with no name."""
    roles = sheet.roles
    if has_regions(sheet):
        # Otherwise, rows that repeat may be those of two conditions, one of which lacks a region.
        sentences = suite_in(sheet, repeats="region" in sheet.chosen or "condition" in roles).sentences
        if "region" in sheet.chosen:
            _warn_of_gaps(sentences)
        return sentences
    if not sheet.headed and len(sheet.names) == 1:
        return numbered((row[0], sheet.text(row, 0)) for row in sheet.rows)
    is_pair = {"good", "bad"} <= roles.keys() and "sentence" not in sheet.chosen
    if not is_pair and "sentence" not in roles:
        fix = setting(sentence="NAME" if sheet.headed else 1)
        raise sheet.fault(
            f"no column is named sentence. Say which has the sentences, as in {fix}. {sheet.listed}"
        )
    if not is_pair and "sentence" not in sheet.chosen and _holds_words(sheet, roles["sentence"]):
        name = sheet.names[roles["sentence"]]
        together = setting(item="SENTENCE_NUMBER", region="WORD_NUMBER")
        raise sheet.fault(
            f"there is one word in each row. To read them as sentences, add {together}. "
            f"To score each alone, add {setting(sentence=name)}."
        )
    found, names = [], distinct(sheet.names, ["member"] * is_pair)
    for row in sheet.rows:
        own = {name: cell for name, cell in zip(names, row[1], strict=True) if name}
        for role in ("good", "bad") if is_pair else ("sentence",):
            if not (text := sheet.text(row, roles[role])):
                raise sheet.fault("the sentence is empty. Fill it in, or remove the row.", row[0])
            found.append(Sentence([Region(1, "", text, own | ({"member": role} if is_pair else {}))], row[0]))
    return found


def _holds_words(sheet: Sheet, at: int) -> bool:
    """A sentence of Chinese has no spaces either, but ends with a mark."""
    name, cells = slug(sheet.names[at]), sheet.column(at)
    bare = " " not in "".join(cells) and 2 * sum(cell[-1:].isalnum() for cell in cells) > len(cells)
    return name == "word" or (name in {"words", "text", "content"} and bare)


def _warn_of_gaps(sentences: Sequence[Sentence]) -> None:
    """Reading times are often trimmed, which takes words out of their sentences."""
    for each in sentences:
        for one, two in pairwise(each.regions):
            if two.number > one.number + 1:
                _log.warning(
                    "item %s has no row between numbers %d and %d, so the model reads %r straight after %r. "
                    "If words were removed, score the whole sentences.",
                    *(each.item, one.number, two.number, two.text, one.text),
                )
                return


def numbered(sentences: Iterable[tuple[int, str]]) -> list[Sentence]:
    """Return sentences that have no columns but their numbers."""
    return [Sentence([Region(1, "", text, {"item": at, "sentence": text})], at) for at, text in sentences]
