"""Splitting English text into sentences by its punctuation, far faster than a parser can."""

import re
from collections.abc import Iterator

TITLES = "mr mrs ms dr prof rev gen sen rep gov lt col sgt capt mt vs e.g i.e cf"
ABBREVIATIONS = (
    "etc inc ltd co corp jr sr st ave dept fig vol pp approx ext tel ph.d "
    "jan feb apr jun jul aug sep sept oct nov dec"
)
OPENERS = (
    "The This That These Those There It He She We They You I My Our But If What Why How "
    "Am Is Are Was Were Has Have Had Do Does Did Can Could Will Would Shall Should Must Might"
)

_titles = frozenset(TITLES.split())
_abbreviations = frozenset(ABBREVIATIONS.split())
_END = re.compile(r"""([.!?…](?<![.!?…]{2})[.!?…]*+)(["'”’)\]»]*+)\s+""")
_INITIALS = re.compile(r"(?:[a-z]\.)*[a-z]")
_OPENER = re.compile(rf"(?:{'|'.join(OPENERS.split())}|Can['’]t|Won['’]t)(?:n['’]t)?\b")
_WORDLIKE = re.compile(r"[^\W_]")


def split_sentences(text: str) -> Iterator[str]:
    """Yield the sentences of a text. A line break always ends one, and each has a letter or a digit."""
    for line in text.splitlines():
        start = 0
        for end in _END.finditer(line):
            if _ends_sentence(line, start, end):
                if _WORDLIKE.search(line, start, end.start()):
                    yield line[start : end.end(2)].lstrip()
                start = end.end()
        if _WORDLIKE.search(line, start):
            yield line[start:].strip()


def _ends_sentence(line: str, start: int, end: re.Match[str]) -> bool:
    mark, closers = end.groups()
    if closers or mark.startswith(("..", "…")):
        return not line[end.end() : end.end() + 1].islower()  # "Why?" she asked.
    if mark != ".":
        return True
    word = line[max(start, end.start() - 12) : end.start()].rpartition(" ")[2].lstrip("(\"'“‘").lower()
    if word in _titles:
        return False
    if word in _abbreviations or _INITIALS.fullmatch(word):
        return _OPENER.match(line, end.end()) is not None
    return not (word.isdecimal() and len(word) <= 2 and end.start() - len(word) == start)  # 1. An item
