"""The word that says which transformation is asked for."""

import re
import unicodedata
from collections.abc import Sequence

from headstart.files.lines import clean
from headstart.infra.errors import InputError, suggest
from headstart.tasks.example import Example

PAPER_MARKERS = ("decl", "quest", "passiv", "PAST", "PRESENT")


def split_marker(source: str, markers: Sequence[str]) -> tuple[str, str]:
    """Return clean text without its marker, and the marker: its last word, or a prefix such as `quest:`."""
    if ":" in source:
        prefix, _, rest = source.partition(":")
        if rest and (marker := _spelt_as(prefix.rstrip(), markers)):
            return rest.lstrip(), marker
    # The case of a last word must match: "past" ends ordinary sentences.
    rest, _, last = source.rpartition(" ")
    if rest and last in markers:
        return rest, markers[markers.index(last)]
    return source, ""


def has_marker(text: str) -> bool:
    """Return whether the text begins or ends with one of the paper's markers."""
    return bool(split_marker(text.strip(), PAPER_MARKERS)[1])


def read_marker(cell: str, markers: Sequence[str]) -> str:
    """Return the marker in a column of its own, which must be one of the task's, if the task has any."""
    marker = unicodedata.normalize("NFKC", clean(cell)).rstrip(".: ")
    if known := _spelt_as(marker, markers or PAPER_MARKERS):
        return known
    if marker and markers:
        raise InputError(f"the task has no marker {marker!r}. {suggest(marker, markers)}")
    return marker


def _spelt_as(word: str, markers: Sequence[str]) -> str:
    if word in markers:
        return word
    return next((marker for marker in markers if marker.lower() == word.lower()), "")


def parse_source(line: str, markers: Sequence[str]) -> Example:
    """Return one typed line as an example with no target. The marker is empty if the line has none."""
    if not isinstance(line, str):  # such as the NaN of an empty cell in a DataFrame
        raise InputError(f"A source must be text, but one is {line!r}. Correct it or leave it out.")
    source, marker = split_marker(clean(line), markers)
    return Example(source, "", marker, layout=layout_of(line, markers))


def layout_of(text: str, markers: Sequence[str]) -> str:
    """Return a source with its own white space and no marker, if it has a line end or a tab. Else nothing."""
    if "\n" not in (text := text.strip()) and "\t" not in text:
        return ""
    return split_marker(re.sub(r"\S+", lambda word: clean(word[0]), text), markers)[0].strip()
