"""Reading a file as bytes, as text or as lines, and cleaning the text of a cell."""

import re
import sys
import unicodedata
from pathlib import Path

from headstart.files import faults
from headstart.files.faults import fault, name_of
from headstart.infra.decoding import decode

_NOT_TEXT = {
    b"PK\x03\x04": "this is a workbook or a zip archive, where text was expected. Save it as UTF-8 text.",
    b"\x1f\x8b": "this file is compressed. Unpack it with gunzip.",
    b"\xd0\xcf\x11\xe0": "this is an old or password-protected Excel file. Save it as .xlsx or CSV.",
    b"{\\rtf": "this is rich text. Save it as plain text.",
    b"%PDF-": "this is a PDF. Save the rows as a tab, CSV or xlsx file.",
    b"version https://git-lfs": "this is a Git LFS pointer. Fetch the data with `git lfs pull`.",
}
_INVISIBLE = re.compile("[\u00ad\u200b\u2060\ufeff]")
COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*m")
_CURLY_APOSTROPHE = re.compile(r"(?<=\w)’(?=\w)")
_LINE_END = re.compile(r"\r\r\n|\r\n?|\n")


class Converted(str):
    """A cell that is not stored as text, so that what was typed or shown is lost."""


class Joined(str):
    """The words of a list, which could be tokens or alternatives."""


class Padded(str):
    """A string of JSON or Parquet with white space at an end. Unlike a table's, it was put there on purpose."""


def read_bytes(path: Path | None) -> bytes:
    """Return the bytes of a file, or of standard input for None."""
    try:
        if path is not None and path.is_dir():
            raise fault(path, None, "this is a folder. Name one of the files in it.")
        if path is not None and path.stat().st_size > faults.MAX_BYTES:
            raise fault(path, None, faults.TOO_LARGE)
        return path.read_bytes() if path else sys.stdin.buffer.read()
    except FileNotFoundError:
        raise fault(path, None, "there is no such file. Check the path.") from None
    except OSError as error:
        raise fault(path, None, f"the file cannot be read ({error.strerror}). Check the path.") from None


def text_of(path: Path | None, data: bytes, encoding: str | None) -> tuple[str, list[int]]:
    """Return the text with `\\n` for every line end, and the lines that a lone CR ends in an LF file."""
    for signature, message in _NOT_TEXT.items():
        if data.startswith(signature):
            raise fault(path, None, message)
    # Files joined with `cat` have byte-order marks inside, and those from DOS end in Ctrl-Z.
    text = decode(name_of(path), data, encoding).replace("\ufeff", "").removesuffix("\x1a")
    text = COLOUR_CODE.sub("", text) if "\x1b" in text else text
    stray = []
    if "\r" in text:
        if "\n" in text:
            stray = [line for line, end in enumerate(_LINE_END.findall(text.rstrip()), 1) if end == "\r"]
        text = _LINE_END.sub("\n", text)
    if (position := text.find("\0")) >= 0:
        message = "there is a NUL character, so this is damaged or not text. Save the file as UTF-8."
        raise fault(path, text.count("\n", 0, position) + 1, message)
    return text, stray


def split_lines(path: Path | None, text: str) -> list[str]:
    """Split text at `\\n` only. `splitlines` would also break at form feeds and U+2028, which models emit."""
    if text.count("\n") > faults.MAX_ROWS + 1:
        raise fault(path, None, faults.TOO_MANY_ROWS)
    lines = text.split("\n")
    if not lines[-1]:
        lines.pop()
    if max(map(len, lines), default=0) > faults.MAX_CHARACTERS:
        raise fault(path, lines.index(max(lines, key=len)) + 1, faults.TOO_LONG)
    return lines


def read_lines(path: Path | None, encoding: str | None = None) -> list[str]:
    """Return every line of a text file, or of standard input for None, in NFC. Blank lines are kept."""
    lines = split_lines(path, text_of(path, read_bytes(path), encoding)[0])
    return [unicodedata.normalize("NFC", _INVISIBLE.sub("", line)) for line in lines]


def as_written(cell: str) -> str:
    """Return the text of a cell for a model to score: unchanged, but for the white space around a table's cell."""
    return str(cell) if type(cell) is Padded else cell.strip()


def clean(text: str) -> str:
    """Return NFC text with single spaces between words, as `Example` holds it."""
    # Most text is clean already. Invisible characters and all spaces but " " are unprintable.
    if not text.isprintable() or "  " in text:
        text = " ".join(_INVISIBLE.sub("", COLOUR_CODE.sub("", text)).split())
    text = unicodedata.normalize("NFC", text)
    # Autocorrect curls some apostrophes, and a model would take "hasn’t" for a new word.
    return (_CURLY_APOSTROPHE.sub("'", text) if "’" in text else text).strip()
