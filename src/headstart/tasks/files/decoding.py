"""From a file's bytes to clean text, however it was saved."""

import codecs
import re
import sys
import unicodedata
from pathlib import Path

from headstart.tasks.files import faults
from headstart.tasks.files.faults import fault

ZIP = b"PK\x03\x04"

# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "UTF-32",
    codecs.BOM_UTF32_BE: "UTF-32",
    codecs.BOM_UTF16_LE: "UTF-16",
    codecs.BOM_UTF16_BE: "UTF-16",
}
_NOT_TEXT = {
    ZIP: "this is a workbook or a zip archive, where text was expected. Save it as UTF-8 text.",
    b"\x1f\x8b": "this file is compressed. Unpack it with gunzip.",
    b"\xd0\xcf\x11\xe0": "this is an old or password-protected Excel file. Save it as .xlsx or CSV.",
    b"{\\rtf": "this is rich text. Save it as plain text.",
    b"%PDF-": "this is a PDF. Save the rows as a tab, CSV or xlsx file.",
    b"version https://git-lfs": "this is a Git LFS pointer. Fetch the data with `git lfs pull`.",
}
_SAVE_AS_UTF8 = "Save the file as UTF-8."

# Almost any bytes decode as Windows-1252, so other encodings are known by the nonsense that they give:
# whole words of accents (Cyrillic, Greek, Chinese), or signs inside a word (Mac Roman, DOS, Polish).
_NOT_WESTERN = re.compile(r"[^\x00-\x7f\xa0]{4}|[A-Za-z][ŠŽƒ„”†‡‰§³¹¿±][a-z]|Ÿ[a-z]|\ufffd")
_UTF8_LETTER = re.compile(rb"[\xc2-\xc5][\x80-\xbf]|\xe2\x80[\x80-\xbf]|\xef\xbb\xbf")
_INVISIBLE = re.compile("[\u00ad\u200b\u2060\ufeff]")
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*m")
_CURLY_APOSTROPHE = re.compile(r"(?<=\w)’(?=\w)")


def read_bytes(path: Path | None) -> bytes:
    try:
        if path is None:
            data = sys.stdin.buffer.read(faults.MAX_BYTES + 1)
        elif path.is_dir():
            raise fault(path, None, "this is a folder. Name one of the files in it.")
        elif path.stat().st_size > faults.MAX_BYTES:
            raise faults.too_large(path)
        else:
            with path.open("rb") as file:
                data = file.read(faults.MAX_BYTES + 1)
    except FileNotFoundError:
        raise fault(path, None, "there is no such file. Check the path.") from None
    except OSError as error:
        raise fault(path, None, f"the file cannot be read ({error.strerror}). Check the path.") from None
    if len(data) > faults.MAX_BYTES:
        raise faults.too_large(path)
    return data


def decode(path: Path | None, data: bytes) -> str:
    """The text, with `\\n` for every line end."""
    for signature, message in _NOT_TEXT.items():
        if data.startswith(signature):
            raise fault(path, None, message)
    encoding = _wide_encoding(data) or "UTF-8"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        if encoding != "UTF-8" or _UTF8_LETTER.search(data):
            cause = f"the file is {encoding}, but this line is cut short or in another encoding."
            raise fault(path, line, f"{cause} Retype the line. {_SAVE_AS_UTF8}") from None
        text = _western(path, data)
    # Files joined with `cat` have byte-order marks inside, and those from DOS end in Ctrl-Z.
    text = text.replace("\ufeff", "").removesuffix("\x1a")
    if "\x1b" in text:
        text = _COLOUR_CODE.sub("", text)
    if "\r" in text:
        text = re.sub(r"\r\r\n|\r\n?", "\n", text)
    if (position := text.find("\0")) >= 0:
        message = f"there is a NUL character, so this is damaged or not text. {_SAVE_AS_UTF8}"
        raise fault(path, text.count("\n", 0, position) + 1, message)
    return text


def _wide_encoding(data: bytes) -> str | None:
    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if data.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows in the zero half of each space and Latin letter.
    start = data[:4096]
    even, odd = start[::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) / 4 and min(even, odd) <= len(start) / 50:
        return "UTF-16-BE" if even > odd else "UTF-16-LE"
    return None


def _western(path: Path | None, data: bytes) -> str:
    text = data.decode("cp1252", "replace")
    if nonsense := _NOT_WESTERN.search(text):
        line = text.count("\n", 0, nonsense.start()) + 1
        raise fault(path, line, f"the text is neither UTF-8, UTF-16 nor Windows-1252. {_SAVE_AS_UTF8}")
    return text


def split_lines(path: Path | None, text: str) -> list[str]:
    # `splitlines` would also break at form feeds and U+2028, which models do emit.
    if text.count("\n") > faults.MAX_ROWS + 1:
        raise faults.too_many_rows(path)
    lines = text.split("\n")
    if not lines[-1]:
        lines.pop()
    if max(map(len, lines), default=0) > faults.MAX_CHARACTERS:
        number = next(n for n, line in enumerate(lines, 1) if len(line) > faults.MAX_CHARACTERS)
        raise faults.too_long(path, number)
    return lines


def read_lines(path: Path | None) -> list[str]:
    """Every line of a text file, or of standard input for None, in NFC. Blank lines are kept."""
    lines = split_lines(path, decode(path, read_bytes(path)))
    return [unicodedata.normalize("NFC", _INVISIBLE.sub("", line)) for line in lines]


def clean(text: str) -> str:
    """NFC text with single spaces between words, as `Example` holds it."""
    # Most text is clean already. Invisible characters and all spaces but " " are unprintable.
    if not text.isprintable() or "  " in text:
        text = " ".join(_INVISIBLE.sub("", text).split())
    text = unicodedata.normalize("NFC", text)
    # Autocorrect curls some apostrophes, and a model would take "hasn’t" for a new word.
    return (_CURLY_APOSTROPHE.sub("'", text) if "’" in text else text).strip()
