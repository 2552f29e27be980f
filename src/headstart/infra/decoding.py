"""Turning a file's bytes into text, for data, corpora, grammars and studies alike."""

import codecs
import logging

from headstart.infra.errors import InputError

_FIX = 'name it with encoding = "NAME" (--encoding NAME), or save the file as UTF-8'
_log = logging.getLogger(__name__)


def check_encoding(name: object) -> str:
    """Return the name, or raise `InputError` unless Python knows a text encoding by it."""
    try:
        b"text".decode(str(name), "replace")
    except (LookupError, ValueError):
        raise InputError(f'There is no encoding {name!r}. Give a name such as "utf-8" or "cp1250".') from None
    return str(name)


def detect_encoding(data: bytes) -> str:
    """Return the encoding that chardet finds. Plain ASCII, and what it takes for no text, count as UTF-8."""
    import chardet

    # With the encodings of DOS and old Macs, it takes English with a curly apostrophe for Mac Latin 2.
    era = chardet.EncodingEra.MODERN_WEB
    found = chardet.detect(data, encoding_era=era, max_bytes=len(data) + 1, compat_names=False)["encoding"]
    return (found or "ascii").replace("ascii", "utf-8")


def is_unicode(data: bytes) -> bool:
    """Return whether the data is read as UTF-8, UTF-16 or UTF-32 where no encoding is named."""
    return detect_encoding(data).startswith("utf")


def report_encoding(name: str, encoding: str, text: str) -> None:
    """Log a guessed encoding that is not Unicode, with a few words that depend on it."""
    if not encoding.startswith("utf"):
        # From both ends, since files that were joined may differ in encoding.
        lines = [line for line in text.split("\n") if not line.isascii()]
        found = [word[:40] for word in " ".join(lines[:2] + lines[-2:]).split() if not word.isascii()]
        words = dict.fromkeys(found[:3] + found[-2:])
        message = "%s is not Unicode, and is read as %s: %s. If that looks wrong, %s."
        _log.warning(message, name, encoding, ", ".join(map(repr, words)), _FIX)


def decode(name: str, data: bytes, encoding: str | None = None) -> str:
    """Return the text of the file called `name`, in the given encoding or else the detected one."""
    taken = check_encoding(encoding) if encoding else detect_encoding(data)
    try:
        text = data.decode(taken)
    except UnicodeError as error:
        line = data[: getattr(error, "start", 0)].decode(taken, "replace").count("\n") + 1
        cause = f"the file is read as {taken}, but this line is cut short or in another encoding"
        raise InputError(
            f"{name}, line {line}: {cause}. Retype it, or if the encoding is wrong, {_FIX}."
        ) from None
    if not encoding:
        report_encoding(name, taken, text)
    elif not (codecs.lookup(taken).name.startswith("utf") or data.isascii()) and is_unicode(data):
        _log.warning("%s looks like UTF-8, but is read as %s, as asked. Save all files alike.", name, taken)
    return text
