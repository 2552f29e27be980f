"""Lexicons: tables of paradigms, with a row per lexeme and a column per inflected form."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from headstart.infra.errors import InputError, suggest
from headstart.tasks.syntax.notation import (
    CATEGORY,
    WEIGHT,
    Features,
    Symbol,
    compatible,
    placed_lines,
    read_features,
    read_word,
)

_HEADER = re.compile(rf"{CATEGORY}\s*:(?P<columns>(?:\s*\[[^\[\]]*\])*)")
_ROW = re.compile(rf"(?P<cells>[^\[\]]+?)\s*(?:{WEIGHT})?")


@dataclass(frozen=True, eq=False)
class Entry:
    """One form of a lexeme.

    Attributes:
        variant: Its place among the spellings of its cell. Only spelling 0 is generated.
        paradigm: Every form of the lexeme, this one included.
    """

    word: str
    label: str
    features: Features
    weight: float
    variant: int
    paradigm: list["Entry"] = field(repr=False)


def read_lexicon(path: Path) -> Iterator[Entry]:
    """Yield every form of every lexeme in a lexicon file, in order."""
    label = ""
    columns: list[Features] = []
    for place, text in placed_lines(path):
        if not (line := " ".join(text.partition("#")[0].split())):
            continue
        if header := _HEADER.fullmatch(line):
            label = header["label"]
            own = re.findall(r"\[(.*?)\]", header["columns"]) or [""]
            columns = [read_features(",".join(filter(None, [header["features"], o])), place) for o in own]
            if "?" in line:
                raise InputError(f"{place}: a lexicon takes no variables. Leave out a feature to fit any.")
            continue
        row = _ROW.fullmatch(line)
        if not label or not row or ":" in line:
            raise InputError(
                f"{place}: cannot read {line!r}. A table starts with a line such as"
                " N: [num=sg] [num=pl], and its words follow on lines of their own."
            )
        cells = row["cells"].split()
        if len(columns) > 1 and len(cells) != len(columns):
            raise InputError(
                f"{place}: the table of {label} has {len(columns)} columns, but this row has {len(cells)}."
                " Give one form per column, or - where there is none."
            )
        for lexeme in [cells] if len(columns) > 1 else [[cell] for cell in cells]:
            yield from _paradigm(label, zip(columns, lexeme, strict=True), float(row["weight"] or 1), place)


def _paradigm(label: str, cells: Iterable[tuple[Features, str]], weight: float, place: str) -> list[Entry]:
    paradigm: list[Entry] = []
    for features, cell in cells:
        for variant, spelling in enumerate([] if cell == "-" else cell.split("/")):
            word = read_word(spelling, place)
            paradigm.append(Entry(word, label, features, 0.0 if variant else weight, variant, paradigm))
    return paradigm


@lru_cache(maxsize=1 << 14)
def inflect(entry: Entry, features: Features, changes: Features) -> str:
    """Return the form of the entry's lexeme that has `features`, once `changes` have replaced some of them."""
    known = {name for name, _ in features} | {name for form in entry.paradigm for name, _ in form.features}
    for name, _ in changes:
        if name not in known:
            fix = suggest(name, known) if known else "Give its lexicon table a column for each form."
            raise InputError(f"{entry.word!r} has no feature {name!r}. {fix}")
    wanted = dict(features + changes)
    fitting = [form for form in entry.paradigm if compatible(form.features, wanted)]
    spelt_alike = [form for form in fitting if form.variant == entry.variant]
    words = sorted({form.word for form in spelt_alike or fitting if form.variant in (0, entry.variant)})
    if len(words) != 1:
        asked = Symbol(entry.label, tuple(sorted(wanted.items())))
        found = f"several forms ({', '.join(words)})" if words else "no form"
        raise InputError(f"{entry.word!r} has {found} for {asked}. Check the features and the lexicon.")
    return words[0]
