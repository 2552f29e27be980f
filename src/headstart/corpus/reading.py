"""Streaming the text of a corpus file: C4-style JSON lines or plain text, gzipped or not."""

import codecs
import gzip
import json
import zlib
from collections.abc import Iterator
from io import BufferedIOBase
from itertools import islice, pairwise
from pathlib import Path
from typing import Literal, NamedTuple

from headstart.infra.errors import InputError

Format = Literal["auto", "jsonl", "text", "wrapped"]

LONGEST_LINE = 2**24  # bytes; a longer one counts as broken, which bounds memory
LONGEST_PARAGRAPH = 10_000  # lines of wrapped text
JSON_SUFFIXES = frozenset({".json", ".jsonl", ".ndjson"})
UNREADABLE = {
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard",
    b"\xfd7zXZ": "compressed with xz",
    b"BZh9": "compressed with bzip2",
    b"PK\x03\x04": "a zip archive",
    b"PAR1": "a Parquet file",
    codecs.BOM_UTF16_LE: "UTF-16 text",
    codecs.BOM_UTF16_BE: "UTF-16 text",
}


class Passage(NamedTuple):
    """A whole JSON document, or a piece of a plain one, which may be too long to hold at once."""

    line: int
    text: str
    opens_document: bool


class CorpusFile:
    """One file's passages. Its faults are known once they have been read."""

    def __init__(self, path: Path, format: Format = "auto") -> None:
        self.path = path
        self.broken_lines = 0
        self.first_broken_line: int | None = None
        self.cut: str | None = None
        self.format = self._examine(format)

    def _examine(self, format: Format) -> Format:
        """Settle the format from the first lines, and refuse a file that is not a corpus at all."""
        try:
            lines = [line for _, line in islice(self._lines(), 200) if line and line.strip()]
        except OSError as error:
            raise InputError(f"Cannot read {self.path}: {error.strerror or error}.") from error
        self.cut = None
        start = lines[0] if lines else b""
        kind = next((name for magic, name in UNREADABLE.items() if start.startswith(magic)), None)
        if kind or b"\0" in start:
            raise InputError(f"{self.path} is {kind or 'binary'}. Convert it to UTF-8, plain or gzipped.")
        if format == "auto":
            named_json = Path(self.path.name.lower().removesuffix(".gz")).suffix in JSON_SUFFIXES
            objects = sum(line.lstrip().startswith(b"{") for line in lines)
            format = "jsonl" if named_json or 2 * objects > len(lines) else "text"
            if format == "text" and _looks_wrapped(lines):
                raise InputError(
                    f"The sentences of {self.path} seem to run across lines. If they do, choose the "
                    "format `wrapped`. If a line break always ends a sentence, choose `text`."
                )
        if format == "jsonl" and lines and all(_document(line) is None for line in lines):
            raise InputError(
                f'{self.path} does not begin like C4: each line must be a JSON object with a "text" string. '
                "If it is plain text, choose the format `text`."
            )
        return format

    def __iter__(self) -> Iterator[Passage]:
        if self.format == "jsonl":
            return self._documents()
        return _unwrap(self._text()) if self.format == "wrapped" else self._text()

    def _documents(self) -> Iterator[Passage]:
        for number, line in self._lines():
            if line is not None and not line.strip():
                continue
            if line is not None and (text := _document(line)) is not None:
                yield Passage(number, text, opens_document=True)
                continue
            self._broken(number)
            if line is not None and not line.endswith(b"\n"):
                self.cut = f"it ends in the middle of line {number}"

    def _text(self) -> Iterator[Passage]:
        opens = True
        for number, line in self._lines():
            text = _decoded(line)
            if text is None:
                self._broken(number)
            elif text:
                yield Passage(number, text, opens)
            opens = not text  # the sentences around a broken line are not adjacent

    def _lines(self) -> Iterator[tuple[int, bytes | None]]:
        """Each line with its number, and None for one that is too long."""
        number = 0
        with self._open() as stream:
            try:
                while line := stream.readline(LONGEST_LINE):
                    number += 1
                    if len(line) < LONGEST_LINE or line.endswith(b"\n"):
                        yield number, line.removeprefix(codecs.BOM_UTF8)
                        continue
                    while line and not line.endswith(b"\n"):
                        line = stream.readline(LONGEST_LINE)
                    yield number, None
            except EOFError:
                self.cut = f"its gzip stream ends early, after line {number}"
            except (gzip.BadGzipFile, zlib.error) as error:
                self.cut = f"its gzip stream is damaged, as found after line {number} ({error})"

    def _open(self) -> BufferedIOBase:
        with self.path.open("rb") as stream:
            gzipped = stream.read(2) == b"\x1f\x8b"
        return gzip.open(self.path) if gzipped else self.path.open("rb")

    def _broken(self, number: int) -> None:
        self.broken_lines += 1
        self.first_broken_line = self.first_broken_line or number


def _looks_wrapped(lines: list[bytes]) -> bool:
    run_on = sum(
        line.rstrip()[-1:].isalpha() and after.lstrip()[:1].islower() for line, after in pairwise(lines)
    )
    return run_on >= 5 and 3 * run_on > len(lines)


def _decoded(line: bytes | None) -> str | None:
    try:
        return None if line is None else line.decode().strip()
    except UnicodeDecodeError:
        return None


def _document(line: bytes) -> str | None:
    try:
        text = json.loads(line.decode())["text"]
    except (ValueError, KeyError, TypeError, RecursionError):
        return None
    # JSON can spell half a surrogate pair, which can be neither parsed nor written.
    return text.encode(errors="replace").decode() if isinstance(text, str) else None


def _unwrap(lines: Iterator[Passage]) -> Iterator[Passage]:
    held: list[Passage] = []
    for line in lines:
        if held and (line.opens_document or len(held) == LONGEST_PARAGRAPH):
            yield held[0]._replace(text=" ".join(piece.text for piece in held))
            held = []
        held.append(line)
    if held:
        yield held[0]._replace(text=" ".join(piece.text for piece in held))
