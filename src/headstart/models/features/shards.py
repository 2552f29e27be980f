"""Features on disk, in shards that never change once written.

A shard is `NAME.npy`, float32 [words, layers, width], and `NAME.json`, its sentences in order. The JSON
file is written last, so a shard that has one is whole.
"""

import json
import uuid
from collections.abc import Iterable, Sequence
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from headstart.infra.errors import HeadstartError
from headstart.infra.storage import remove_partial_files, replacing, write_text
from headstart.models.features.encoder import Sentence

Array = NDArray[np.float32]

_OPEN_SHARDS = 128  # Each memory map holds a file descriptor.


class Shards:
    """Reads the shards of several folders, and adds to the last."""

    def __init__(self, folders: Sequence[Path], layers: int, width: int) -> None:
        self._folders = folders
        self._shape = (layers, width)
        self._places: dict[Sentence, tuple[Path, int]] = {}  # The shard, and the first word's row.
        self._indexed: set[Path] = set()
        self._open = lru_cache(_OPEN_SHARDS)(partial(_map, shape=self._shape))

    def __contains__(self, sentence: Sentence) -> bool:
        return sentence in self._places

    def __getitem__(self, sentence: Sentence) -> Array:
        """Return a sentence's features as a read-only view: [words, layers, width]."""
        shard, row = self._places[sentence]
        return self._open(shard)[row : row + len(sentence)]

    def refresh(self) -> None:
        """Index the shards written since the last call, by any process."""
        for folder in self._folders:
            for index in sorted(set(folder.glob("shard-*.json")) - self._indexed):
                try:
                    sentences = json.loads(index.read_bytes())
                except (OSError, ValueError) as error:
                    raise _damaged(index) from error
                shard, row = index.with_suffix(".npy"), 0
                for words in sentences:
                    self._places.setdefault(tuple(words), (shard, row))
                    row += len(words)
                self._indexed.add(index)

    def add(self, sentences: Sequence[Sentence], features: Iterable[Array]) -> None:
        """Write one shard, holding one sentence's features at a time. The caller holds the lock."""
        shard = self._folders[-1] / f"shard-{uuid.uuid4().hex}.npy"
        header = {"descr": "<f4", "fortran_order": False, "shape": (sum(map(len, sentences)), *self._shape)}
        with replacing(shard) as temporary, temporary.open("wb") as file:
            np.lib.format.write_array_header_1_0(file, header)
            for sentence, array in zip(sentences, features, strict=True):
                if array.shape != (len(sentence), *self._shape) or not np.isfinite(array).all():
                    raise HeadstartError(
                        f"The encoder did not give finite features of shape {self._shape} for each word of "
                        f"{' '.join(sentence)!r}. Check the checkpoint."
                    )
                file.write(np.ascontiguousarray(array, dtype="<f4").data)
        write_text(shard.with_suffix(".json"), json.dumps(sentences))
        self.refresh()

    def remove_unfinished(self) -> None:
        """Delete what a killed writer left behind. The caller holds the lock."""
        folder = self._folders[-1]
        orphans = [shard for shard in folder.glob("shard-*.npy") if not shard.with_suffix(".json").exists()]
        for path in orphans:
            path.unlink()
        remove_partial_files(folder)


def _map(shard: Path, shape: tuple[int, int]) -> Array:
    try:
        # A plain view, because slicing `np.memmap` itself is slow.
        array: Array = np.asarray(np.load(shard, mmap_mode="r", allow_pickle=False))
    except (OSError, ValueError, EOFError) as error:
        raise _damaged(shard) from error
    if array.shape[1:] != shape:
        raise _damaged(shard)
    return array


def _damaged(path: Path) -> HeadstartError:
    return HeadstartError(
        f"Cannot read the cached features {path}. Delete {path.parent} to compute them anew."
    )
