"""Sentences for `surprisal`, each with the user's own columns: plain lines, a table, minimal pairs or a suite."""

from collections.abc import Iterable
from pathlib import Path

from headstart.files.columns import Chosen, setting, slug
from headstart.files.regions import has_regions, suite_in
from headstart.files.sheets import Sheet
from headstart.files.suites import Region, Sentence, SuiteFile, open_suite


def read_stimuli(path: Path, chosen: Chosen, encoding: str | None) -> list[Sentence]:
    """Return a file's sentences."""
    opened = open_suite(path, chosen, encoding)
    return opened.sentences if isinstance(opened, SuiteFile) else stimuli_in(opened)


def stimuli_in(sheet: Sheet) -> list[Sentence]:
    """Return a table's sentences. One that is not cut into regions is a single one, with no name."""
    roles = sheet.roles
    if has_regions(sheet):
        return suite_in(sheet).sentences
    if not sheet.headed and len(sheet.names) == 1:
        return numbered((row[0], sheet.text(row, 0)) for row in sheet.rows)
    is_pair = {"good", "bad"} <= roles.keys() and "sentence" not in sheet.chosen
    if not is_pair and "sentence" not in roles:
        fix = setting(sentence="NAME" if sheet.headed else 1)
        raise sheet.fault(
            f"no column is named sentence. Say which has the sentences, as in {fix}. {sheet.listed}"
        )
    if (
        not is_pair
        and "sentence" not in sheet.chosen
        and slug(name := sheet.names[roles["sentence"]]) == "word"
    ):
        together = setting(item="SENTENCE_NUMBER", region="WORD_NUMBER")
        raise sheet.fault(
            f"there is one word in each row. To read them as sentences, add {together}. "
            f"To score each alone, add {setting(sentence=name)}."
        )
    found = []
    for row in sheet.rows:
        own = {name: cell for name, cell in zip(sheet.names, row[1], strict=True) if name}
        for role in ("good", "bad") if is_pair else ("sentence",):
            if not (text := sheet.text(row, roles[role])):
                raise sheet.fault("the sentence is empty. Fill it in, or remove the row.", row[0])
            found.append(Sentence([Region(1, "", text, own | ({"member": role} if is_pair else {}))], row[0]))
    return found


def numbered(sentences: Iterable[tuple[int, str]]) -> list[Sentence]:
    """Return sentences that have no columns but their numbers."""
    return [Sentence([Region(1, "", text, {"item": at, "sentence": text})], at) for at, text in sentences]
