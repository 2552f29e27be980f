"""Streaming the text of a corpus file: C4-style JSON lines or plain text, gzipped or not."""

import gzip
import json
import zlib
from collections.abc import Iterator
from contextlib import suppress
from io import BufferedReader, TextIOWrapper
from itertools import islice, pairwise
from pathlib import Path
from string import ascii_letters, ascii_lowercase
from typing import Literal

from headstart.files.markup import Passage, has_markup, other_form, without_markup
from headstart.infra.decoding import check_encoding, detect_encoding
from headstart.infra.errors import InputError

Format = Literal["auto", "jsonl", "text", "wrapped"]

LONGEST_LINE = 2**24  # characters; a longer one counts as broken, which bounds memory
SAMPLE = 2**18  # bytes at the start, from which the encoding and the line ends are found
LONGEST_PARAGRAPH = 10_000  # lines of wrapped text
JSON_SUFFIXES = frozenset({".json", ".jsonl", ".ndjson"})
UNREADABLE = {
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard",
    b"\xfd7zXZ": "compressed with xz",
    b"BZh9": "compressed with bzip2",
    b"PK\x03\x04": "a zip archive",
    b"PAR1": "a Parquet file",
}


class CutFile(InputError):
    """A corpus file that ends early or is damaged, so that part of its text is missing."""

    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(f"{path} is incomplete: {cause}. Get the whole file, or leave it out.")


class CorpusFile:
    """One file's passages. Broken lines are counted as they are read, and a cut raises `CutFile` there.

    The encoding, unless it is given, and the line ends are found from the start of the file. With `raw`, markup is
    taken for text.
    """

    def __init__(
        self, path: Path, format: Format = "auto", encoding: str | None = None, *, raw: bool = False
    ) -> None:
        self.path, self._raw = path, raw
        self.broken_lines = 0
        self.first_broken_line: int | None = None
        lines: list[str] = []
        try:
            start = self._start()
            self.encoding = check_encoding(encoding) if encoding else self._detect(start, format)
            self.sample = start.decode(self.encoding, "replace")
            self._line_end = "\r" if self.sample.count("\r") > 2 * self.sample.count("\n") else "\n"
            with suppress(CutFile):
                lines += (line for _, line in islice(self._lines(), 200) if line and line.strip())
        except OSError as error:
            raise InputError(f"Cannot read {self.path}: {error.strerror or error}.") from error
        kind = next((name for magic, name in UNREADABLE.items() if start.startswith(magic)), None)
        if kind or (lines and "\0" in lines[0]):
            raise InputError(f"{self.path} is {kind or 'binary'}. Convert it to text, plain or gzipped.")
        if not raw and (form := other_form(lines)):
            raise InputError(f"{self.path} is {form}. Save its sentences alone, as plain text.")
        self.format = self._settle(format, lines)

    def _start(self) -> bytes:
        start = b""
        # A damaged gzip stream is reported when the lines are read.
        with self._open() as stream, suppress(EOFError, gzip.BadGzipFile, zlib.error):
            while len(start) < SAMPLE and (block := stream.read1(SAMPLE)):
                start += block
        return start

    def _detect(self, start: bytes, format: Format) -> str:
        encoding = detect_encoding(start)
        # JSON is Unicode by definition. In it, other bytes are broken lines.
        is_json = format == "jsonl" or (format == "auto" and start.lstrip().startswith(b'{"'))
        return "utf-8" if is_json and not encoding.startswith("utf") else encoding

    def _settle(self, format: Format, lines: list[str]) -> Format:
        """Choose the format from the first lines, and refuse a file that does not fit it."""
        if format == "auto":
            named_json = Path(self.path.name.lower().removesuffix(".gz")).suffix in JSON_SUFFIXES
            objects = sum(line.lstrip().startswith("{") for line in lines)
            format = "jsonl" if named_json or 2 * objects > len(lines) else "text"
            if format == "text" and _looks_wrapped(lines):
                raise InputError(
                    f"The sentences of {self.path} seem to run across lines. If they do, choose the "
                    "format `wrapped`. If a line break always ends a sentence, choose `text`."
                )
        whole = [line for line in lines if line.endswith(self._line_end) or line.rstrip().endswith("}")]
        if format == "jsonl" and whole and all(_document(line) is None for line in whole):
            raise InputError(
                f'{self.path} does not begin like C4: each line must be a JSON object with a "text" string. '
                "If it is plain text, choose the format `text`."
            )
        return format

    def __iter__(self) -> Iterator[Passage]:
        if self.format == "jsonl":
            return self._documents()
        lines = self._text() if self._raw else without_markup(self._text())
        return _unwrap(lines) if self.format == "wrapped" else lines

    def _documents(self) -> Iterator[Passage]:
        for number, line in self._lines():
            if line is None or (text := _document(line)) is None:
                if line is None or line.strip():
                    self._broken(number, line)
            elif self._raw or not has_markup(text):
                yield Passage(number, text, opens_document=True)
            else:
                parts = enumerate(text.splitlines())
                yield from without_markup(Passage(number, part, not at) for at, part in parts)

    def _text(self) -> Iterator[Passage]:
        opens = True
        for number, line in self._lines():
            text = _decoded(line)
            if text is None:
                self._broken(number, line)
            elif text:
                yield Passage(number, text.lstrip() if self._raw else text, opens)
            opens = not text  # the sentences around a broken line are not adjacent

    def _lines(self) -> Iterator[tuple[int, str | None]]:
        """Each line with its number, and None for one that is too long."""
        number = 0
        # Bytes that are not of the encoding become lone surrogates, by which their line is known as broken.
        with TextIOWrapper(self._open(), self.encoding, "surrogateescape", self._line_end) as stream:
            try:
                while line := stream.readline(LONGEST_LINE):
                    number += 1
                    if len(line) < LONGEST_LINE or line.endswith(self._line_end):
                        yield number, line.removeprefix("\ufeff")
                        continue
                    while line and not line.endswith(self._line_end):
                        line = stream.readline(LONGEST_LINE)
                    yield number, None
            except EOFError:
                raise CutFile(self.path, f"its gzip stream ends early, after line {number}") from None
            except (gzip.BadGzipFile, zlib.error) as error:
                raise CutFile(
                    self.path, f"its gzip stream is damaged after line {number} ({error})"
                ) from None
            except UnicodeError:
                raise CutFile(self.path, f"it is not {self.encoding} after line {number}") from None
        if self.path.suffix == ".gz" and self.path.stat().st_size < 2:
            raise CutFile(self.path, "it ends before its gzip stream begins")

    def _open(self) -> gzip.GzipFile | BufferedReader:
        with self.path.open("rb") as stream:
            gzipped = stream.read(2) == b"\x1f\x8b"
        return gzip.open(self.path) if gzipped else self.path.open("rb")

    def _broken(self, number: int, line: str | None) -> None:
        if line is not None and not line.endswith(self._line_end):
            raise CutFile(self.path, f"it ends in the middle of line {number}")
        self.broken_lines += 1
        self.first_broken_line = self.first_broken_line or number


def _looks_wrapped(lines: list[str]) -> bool:
    run_on = sum(
        line.rstrip()[-1] in ascii_letters and after.lstrip()[0] in ascii_lowercase
        for line, after in pairwise(lines)
    )
    return run_on >= 5 and 3 * run_on > len(lines)


def _decoded(line: str | None) -> str | None:
    try:
        return None if line is None else line.encode().decode().rstrip()
    except UnicodeEncodeError:
        return None


def _document(line: str) -> str | None:
    try:
        text = json.loads(line.encode())["text"]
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
