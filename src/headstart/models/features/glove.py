"""GloVe vectors (Pennington et al. 2014) from a text, gzip or zip file."""

import codecs
import gzip
import logging
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from headstart.infra.downloads import Remote, locate
from headstart.infra.errors import InputError

_log = logging.getLogger(__name__)

# The commit and the checksum come from other public code, and have not been confirmed by a download.
OFFICIAL = {
    "glove.6B": Remote(
        "https://huggingface.co/stanfordnlp/glove/resolve/1db2080b2d94def6e5b0386a523102f9d8849e9d/glove.6B.zip",
        "glove/glove.6B.zip",
        "6471382cdd837544bf3ac72497a38715e845897d265b2b424b4761832009c837",
    )
}


def read_glove(location: str, words: Collection[str], width: int) -> dict[str, NDArray[np.float32]]:
    """Return the vectors of those `words` that the file has. `location` is a path, a URL or `glove.6B`."""
    path = locate(OFFICIAL.get(location, location))
    wanted = {word.encode("utf-8", "surrogatepass"): word for word in words}
    vectors = {}
    try:
        with _open(path, width) as lines:
            if (found := _width(lines)) != width:
                raise InputError(f"{path} holds vectors of width {found}, and the model asks for {width}.")
        with _open(path, width) as lines:
            for number, line in _entries(lines):
                try:
                    token = _token(line, width)
                    if token in wanted:
                        vectors[wanted[token]] = _vector(line[len(token) + 1 :])
                except ValueError as error:
                    raise InputError(
                        f"{path}, line {number}: expected a token and {width} finite numbers."
                    ) from error
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {error}. If it is damaged, fetch it again.") from error
    return vectors


def glove_table(location: str, words: Sequence[str], width: int) -> torch.Tensor:
    """Return initial embeddings: [words, width].

    As in AllenNLP, a row that GloVe lacks is normal noise with the mean and deviation of all the numbers
    found for this vocabulary. It comes from torch's global generator.
    """
    vectors = read_glove(location, words, width)
    if not vectors:
        raise InputError(
            f"{location} has none of the {len(words)} source words. Check its language and case."
        )
    _log.info("GloVe has %d of the %d source words", len(vectors), len(words))
    found = np.stack(list(vectors.values()))
    table = torch.empty(len(words), width).normal_(float(found.mean()), float(found.std()))
    for row, word in enumerate(words):
        if word in vectors:
            table[row] = torch.from_numpy(vectors[word])
    return table


@contextmanager
def _open(path: Path, width: int) -> Iterator[Iterable[bytes]]:
    """Open the file's lines as bytes, because tokens may hold what Unicode counts as spaces or line breaks."""
    with path.open("rb") as file:
        magic = file.read(4)
        file.seek(0)
        if magic.startswith(b"\x1f\x8b"):
            with gzip.open(file) as lines:
                yield lines
        elif magic == b"PK\x03\x04":
            with zipfile.ZipFile(file) as archive, archive.open(_member(archive, path, width)) as member:
                yield member
        else:
            yield file


def _member(archive: zipfile.ZipFile, path: Path, width: int) -> str:
    widths = {}
    for name in archive.namelist():
        with archive.open(name) as lines:
            if found := _width(lines):
                widths[name] = found
    fitting = [name for name, found in widths.items() if found == width]
    if len(fitting) != 1:
        content = ", ".join(f"{name} ({found})" for name, found in widths.items()) or "no vectors"
        raise InputError(
            f"{path} must hold exactly one file of vectors of width {width}. It holds {content}."
        )
    return fitting[0]


def _entries(lines: Iterable[bytes]) -> Iterator[tuple[int, bytes]]:
    """Yield numbered lines, without blank ones and the optional header of count and width."""
    for number, line in enumerate(lines, start=1):
        line = line.rstrip(b" \r\n")
        if number == 1:
            line = line.removeprefix(codecs.BOM_UTF8)
            if line.count(b" ") == 1 and line.replace(b" ", b"").isdigit():
                continue
        if line:
            yield number, line


def _width(lines: Iterable[bytes]) -> int:
    """Return how many numbers end the first entry."""
    _, line = next(_entries(lines), (0, b""))
    fields = line.split(b" ")[:0:-1]
    return next((count for count, field in enumerate(fields) if not _is_number(field)), len(fields))


def _token(line: bytes, width: int) -> bytes:
    """Return all before the last `width` fields, since a few tokens hold spaces."""
    spaces = line.count(b" ")
    if spaces == width:
        return line[: line.index(b" ")]
    token = line.rsplit(b" ", width)[0]
    if spaces < width or all(map(_is_number, token.split(b" ")[1:])):
        raise ValueError("wrong number of fields")
    return token


def _vector(numbers: bytes) -> NDArray[np.float32]:
    vector = np.array([float(field) for field in numbers.split(b" ")], dtype=np.float32)
    if not np.isfinite(vector).all():
        raise ValueError("not finite")
    return vector


def _is_number(field: bytes) -> bool:
    try:
        float(field)
    except ValueError:
        return False
    return True
