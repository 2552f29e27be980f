"""Turning a file's bytes into text, for data, corpora, grammars and studies alike."""

import codecs
import logging

from headstart.infra.errors import InputError

# What editors and spreadsheets save: Unicode, the Windows code pages, and the ISO 2022 of old mail.
_CANDIDATES = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    *(f"cp{page}" for page in (874, 932, 949, *range(1250, 1259))),
    *("gb18030", "big5", "iso2022_jp_2", "iso2022_kr"),
)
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
    """Return the encoding that chardet finds. Plain ASCII, and what it cannot place, count as UTF-8."""
    return _best_guess(data).replace("ascii", "utf-8")


def is_unicode(data: bytes) -> bool:
    """Return whether chardet finds UTF-8 beyond plain ASCII, UTF-16 or UTF-32."""
    return _best_guess(data).startswith("utf")


def _best_guess(data: bytes) -> str:
    import chardet

    guesses = chardet.detect_all(
        data,
        ignore_threshold=True,
        max_bytes=len(data) + 1,
        include_encodings=_CANDIDATES,
        compat_names=False,
    )
    # chardet has no option to favour Windows-1252, and alone it takes a line of Italian for Cyrillic.
    best = max(guesses, key=lambda guess: guess["confidence"] * (6 if guess["encoding"] == "cp1252" else 1))
    return best["encoding"] or "ascii"


def mixed_lines(data: bytes) -> tuple[int, int] | None:
    """Return the numbers of a UTF-8 line with letters beyond ASCII and of a line that is not UTF-8, or None."""
    first: dict[bool, int] = {}
    for number, line in enumerate(data.splitlines(), 1):
        if not line.isascii():
            first.setdefault(line.decode(errors="ignore").encode() == line, number)
    return (first[True], first[False]) if len(first) == 2 else None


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
        if not taken.startswith("utf") and (mixed := mixed_lines(data)):  # no one encoding reads it rightly
            cause = f"this line is in another encoding than line {mixed[0]}, which is UTF-8"
            raise InputError(
                f"{name}, line {mixed[1]}: {cause}. Retype it, or if all is in one encoding, {_FIX}."
            )
        report_encoding(name, taken, text)
    elif not codecs.lookup(taken).name.startswith("utf") and is_unicode(data):
        _log.warning("%s looks like UTF-8, but is read as %s, as asked. Save all files alike.", name, taken)
    return text
