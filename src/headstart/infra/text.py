"""The one normalisation under which outputs are compared, the letters of a name, and text in other text."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache

NORMALISATION = "nfc+punct+numbers+cased"

APOSTROPHES = str.maketrans("’‘ʼ", "'''")
DIRECTION_MARKS = re.compile("[\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]")
"""The invisible characters that only set the direction in which text is shown."""
# A mark is split off unless it is part of a number: 3,500 and 2.5 and 12:30, or .5 and -.5 as whole words.
_PUNCTUATION = re.compile(r"([.,?!;:$])(?!(?<=\d[.,:])\d|(?<=\.)(?<![^\s$(+-]\.)\d)")
# The separators of Arabic and of full-width numbers stay between digits too.
_NEITHER_ASCII_NOR_LETTER = re.compile(r"[^\w\x00-\x7f](?!(?<=\d[\u066b\u066c\uff0e])\d)")
# The middle dot of Catalan, and the geresh and gershayim of Hebrew, are part of a word.
_INSIDE_WORDS = "\u00b7\u05f3\u05f4"
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


@cache
def _spaced(character: str) -> str:
    # Dashes and connectors join words, as the ASCII hyphen and underscore do.
    is_mark = unicodedata.category(character) in ("Po", "Ps", "Pe", "Pi", "Pf")
    return f" {character} " if is_mark and character not in _INSIDE_WORDS else character


def tokens(text: str) -> list[str]:
    """Return words, numbers and punctuation marks, whether or not the text was tokenised. Case is kept."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", DIRECTION_MARKS.sub("", text)).translate(APOSTROPHES)
        text = _NEITHER_ASCII_NOR_LETTER.sub(lambda match: _spaced(match[0]), text)
    return " ".join(_PUNCTUATION.split(text)).split()


def spreadsheet_text(text: str) -> str:
    """Put an apostrophe before a text such as `=1+1` or `-past`, which a spreadsheet would take for a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def from_spreadsheet_text(cell: str) -> str:
    """Undo `spreadsheet_text`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def is_letter(character: str) -> bool:
    """Return whether a character is a letter, a digit or a combining mark, such as a Devanagari vowel."""
    return character.isalnum() or unicodedata.category(character).startswith("M")


def name_parts(name: str) -> list[str]:
    """Return the runs of letters and digits in a name."""
    return "".join(character if is_letter(character) else " " for character in name).split()


def code_span(text: str) -> str:
    """Write a user's name or value for Markdown, in which nothing of it then has a meaning."""
    text = " ".join(text.split()) or " "
    ticks = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"


def counted(count: int, noun: str) -> str:
    """Write `1 seed` or `2 seeds`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Iterable[str], last: str = "and", most: int = 8) -> str:
    """Write `a, b and c`, naming each once."""
    *others, final = names = list(dict.fromkeys(names))
    if len(names) > most:
        others, final = names[: most - 1], f"{len(names) - most + 1} others"
    return f"{', '.join(others)} {last} {final}" if others else final
