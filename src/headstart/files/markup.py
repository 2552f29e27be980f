"""What a corpus file holds beside its text: the marks between documents, and the apparatus of a transcript."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from headstart.files.lines import COLOUR_CODE

_END_OF_DOCUMENT = re.compile(
    r"<\|(?:(?:end|start|begin)_?of_?\w+|[be]o[dst](?:_id)?|end)\|>|<(?:eo[dt]|endoftext|/doc|doc\b[^<>]*)>"
    r"|^ *(?:</?s>|<[be]os>|\[[be]o[ds]\]|\[sep\]) *$",
    re.IGNORECASE | re.MULTILINE,
)
_END_OF_SENTENCE = re.compile(r"</?s>|<[be]os>|\[[be]os\]", re.IGNORECASE)

# CHAT, the form of CHILDES and TalkBank. Editors turn its tabs into spaces, and BabyLM's files lack its headers.
_CHAT = re.compile(
    r"@(?:UTF8|Begin)\s*$|(?:\*\w+|%[a-z]+|@[A-Z][\w ]*):\t|\*[A-Z][A-Z\d]{2}: |= = = .*\.cha ", re.MULTILINE
)
_SPEAKER = re.compile(r"\*\w+:\s")
_NOT_SPEECH = re.compile(r"%\w+:|@[A-Z][\w ]*(?::|$)|= = = .* = = =$|\[[^\]]*\]$")
_CHAT_CODES = (
    (re.compile(r"\x15[^\x15]*\x15|•[\d_]+•|\[[^\]]*\]|\([\d:.]+\)"), " "),  # times, remarks and pauses
    (re.compile(r"(?<!\S)\+\S*?([.?!])(?!\S)"), r"\1"),  # the end of an interrupted utterance
    (re.compile(r"(?<![^\s<])(?:[&+]\S+|0[^\W\d]\S*|(?:0|xxx|yyy|www)(?![^\s>]))"), ""),  # what is no word
    (re.compile(r"@[\w:$+&]+|[()<>↑↓ˈˌ⌈⌉⌊⌋]|(?<=[^\W\d])[:^]"), ""),  # how a word was said
    (re.compile(r"(?<=\w)[+_](?=\w)|[‡„]"), " "),
)
_OTHER_FORMS = {
    "a CoNLL table, with a word on each line": re.compile(r"^1\t(?:.*\t){3}.*\n2\t(?:.*\t){3}", re.MULTILINE),
    "a file of subtitles": re.compile(r"^[\d:]+[.,]\d{3} --> \d", re.MULTILINE),
    "XML or HTML": re.compile(r"\A\s*<(?:\?xml|!doctype|html)\b", re.IGNORECASE),
    "a treebank, with bracketed trees": re.compile(r"\A\s*\([A-Z]*\s*\([A-Z][\w$-]*\s"),
    "a Praat TextGrid": re.compile(r'\AFile type = "ooTextFile'),
}


class Passage(NamedTuple):
    """A whole JSON document, or a piece of a plain one, which may be too long to hold at once."""

    line: int
    text: str
    opens_document: bool


def other_form(lines: Iterable[str]) -> str | None:
    """Return what a file is, if its first lines show annotation that would be taken for sentences."""
    start = "\n".join(line.rstrip("\r\n") for line in lines)
    return next((name for name, pattern in _OTHER_FORMS.items() if pattern.search(start)), None)


def has_markup(text: str) -> bool:
    """Return whether some lines begin as a transcript does, or have a mark that is no text."""
    marks = _END_OF_DOCUMENT, _END_OF_SENTENCE, COLOUR_CODE
    return bool(_CHAT.match(text)) or (
        ("<" in text or "[" in text) and any(each.search(text) for each in marks)
    )


def without_markup(lines: Iterable[Passage]) -> Iterator[Passage]:
    """Yield the text alone. Of a transcript that is its utterances, each with the words that were spoken."""
    opens = False
    for number, text, first in _utterances(lines):
        marked = "<" in text or "[" in text
        for at, part in enumerate(_END_OF_DOCUMENT.split(text) if marked else [text]):
            opens = opens or first or at > 0
            if bare := (_END_OF_SENTENCE.sub("\n", part) if marked else part).strip():
                yield Passage(number, bare, opens)
                opens = False


def _utterances(passages: Iterable[Passage]) -> Iterator[Passage]:
    """A line of a transcript goes on in the indented lines after it."""
    held: Passage | None = None
    is_chat = False
    for passage in passages:
        if "\x1b" in passage.text:
            passage = passage._replace(text=COLOUR_CODE.sub("", passage.text))
        if held and passage.text.startswith(("\t", " ")) and not passage.opens_document:
            held = held._replace(text=held.text + passage.text)
            continue
        if held:
            yield _spoken(held)
        text = passage.text
        is_chat = is_chat or bool(_CHAT.match(text))
        held = passage if is_chat and (_SPEAKER.match(text) or _NOT_SPEECH.match(text)) else None
        if not held:
            yield passage
    if held:
        yield _spoken(held)


def _spoken(line: Passage) -> Passage:
    if not (speaker := _SPEAKER.match(line.text)):
        begins = line.text.startswith(("@Begin", "@End", "="))
        return line._replace(text="", opens_document=line.opens_document or begins)
    text = line.text[speaker.end() :]
    for pattern, replacement in _CHAT_CODES:
        text = pattern.sub(replacement, text)
    return line._replace(text=" ".join(text.split()))
