"""A frozen encoder's features, computed once and then read from disk by every epoch, seed and process."""

import gc
import hashlib
import json
import logging
import os
import shutil
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch

from headstart.infra.errors import HeadstartError
from headstart.infra.locks import file_lock
from headstart.infra.storage import cache_folder, own_cache_folder, write_json
from headstart.models.features.elmo_files import ElmoFiles
from headstart.models.features.encoder import Encoder, EncoderFiles, Sentence
from headstart.models.features.settings import ELMO, FeatureSettings
from headstart.models.features.shards import Array, Shards
from headstart.models.features.transformer import TransformerFiles
from headstart.models.kernels import full_float32
from headstart.models.kind import Note

_log = logging.getLogger(__name__)

_FORMAT = 1  # Raise this whenever the same settings would give other features.
_MANIFEST = "encoder.json"
_BATCH_WORDS = 2048  # Bounds the memory.
_SHARD_BYTES = 2**29  # Bounds the work that an interruption loses.


def check_features(
    settings: FeatureSettings, recorded: str | None = None, words: Iterable[str] = ()
) -> list[Note]:
    """Warn of `words` that the encoder cannot tell apart, without loading any weights.

    Raises `InputError` for an unknown checkpoint or a missing file.
    """
    files = _encoder_files(settings, recorded)
    files.check()
    if not (groups := files.merged_words(words)):
        return []
    shown = ", ".join(" = ".join(map(repr, group[:4])) for group in groups[:5])
    message = (
        f"The frozen encoder cannot tell {sum(map(len, groups)):,} source words from another, such as {shown}. "
        "Only the model's own embeddings separate them. If they matter, choose a cased or multilingual checkpoint."
    )
    return [Note("merged-words", "warn", message)]


def _encoder_files(settings: FeatureSettings, recorded: str | None) -> EncoderFiles:
    return ElmoFiles(settings) if settings.checkpoint == ELMO else TransformerFiles(settings, recorded)


class FeatureCache:
    """Gives each word's vector in every mixed layer, and computes it only if it is not on disk.

    `recorded` is the encoder's hub commit, if a run has recorded one. A `draw` above 0 numbers a copy of the
    features with the encoder's dropout on.

    Attributes:
        layers: How many layers there are to mix.
        width: The size of each layer's vector.
        identity: All that decides the features, as JSON values. Its hash names the folder.
        draws: The copies with dropout, for training.
    """

    def __init__(
        self,
        settings: FeatureSettings,
        seed: int,
        device: torch.device | str,
        recorded: str | None = None,
        draw: int = 0,
    ) -> None:
        self._files = _encoder_files(settings, recorded)
        self._name = settings.checkpoint
        self._seed, self._draw = seed, draw
        self._device = torch.device(device)
        self.identity: dict[str, object] = {
            "format": _FORMAT,
            "encoder": dict(self._files.identity()),
            **settings.model_dump(include={"weights", "piece", "embedding_layer"}),
        }
        if settings.weights == "random":
            # Another release may draw other weights from the same seed.
            self.identity |= {"seed": seed, **{name: version(name) for name in ("torch", "transformers")}}
        if draw:
            self.identity |= {"draw": draw, "torch": version("torch")}
        folders = _folders(
            hashlib.sha256(json.dumps(self.identity, sort_keys=True).encode()).hexdigest()[:24]
        )
        self._folder = folders[-1]
        self.layers, self.width = _stored_shape(folders) or self._files.shape()
        self._shards = Shards(folders, self.layers, self.width)
        numbers = () if draw else range(1, settings.dropout_draws + 1)
        self.draws = [FeatureCache(settings, seed, device, recorded, number) for number in numbers]

    def for_a_step(self) -> "FeatureCache":
        """Return the features to train on: one of the draws at random, if there are any."""
        return self.draws[int(torch.randint(len(self.draws), ()))] if self.draws else self

    def prepare(self, sentences: Iterable[Sequence[str]]) -> None:
        """Compute and store the features that are missing. The encoder is loaded only if there are any."""
        missing = self._missing(sentences)
        if missing:
            self._shards.refresh()
            missing = self._missing(missing)
        if not missing:
            return
        try:
            with file_lock(self._folder / ".lock"):
                self._shards.refresh()  # Another process may have done the work while this one waited.
                if missing := self._missing(missing):
                    self._compute(missing)
        except OSError as error:
            raise HeadstartError(
                f"Cannot store features in {self._folder}: {error}. Set HEADSTART_DATA to another folder."
            ) from error
        gc.collect()  # Models hold reference cycles.
        if self._device.type == "cuda":
            torch.cuda.empty_cache()

    def lookup(self, sentences: Iterable[Sequence[str]]) -> torch.Tensor:
        """Return the features of all words in order: float32 [words, layers, width], on the device."""
        sentences = list(sentences)
        self.prepare(sentences)
        arrays = [self._shards[tuple(sentence)] for sentence in sentences if sentence]
        features = torch.empty(sum(map(len, arrays)), self.layers, self.width, dtype=torch.float32)
        if arrays:
            np.concatenate(arrays, out=features.numpy())
        return features.to(self._device)

    def _missing(self, sentences: Iterable[Sequence[str]]) -> set[Sentence]:
        missing = set()
        for sentence in sentences:
            if isinstance(sentence, str):
                raise TypeError(f"A sentence is a sequence of words, not the string {sentence!r}")
            if sentence and (words := tuple(sentence)) not in self._shards:
                missing.add(words)
        return missing

    def _compute(self, sentences: set[Sentence]) -> None:
        self._shards.remove_unfinished()
        word_bytes = 4 * self.layers * self.width
        needed, free = word_bytes * sum(map(len, sentences)), shutil.disk_usage(self._folder).free
        if needed > free:
            raise OSError(f"they need {needed / 1e9:.1f} GB, and {free / 1e9:.1f} GB is free")
        _log.info("Computing %s features of %d sentences (%.0f MB)", self._name, len(sentences), needed / 1e6)
        manifest = {"checkpoint": self._name, "layers": self.layers, "width": self.width, **self.identity}
        write_json(self._folder / _MANIFEST, manifest)
        # Longest first, so that a sentence that is too long is refused before the work and not after it.
        ordered = sorted(sentences, key=lambda sentence: (-len(sentence), sentence))
        device = torch.device("cpu") if self._draw else self._device  # a GPU would draw other masks
        with _isolated(self._seed, device):
            encoder = self._files.load(device, bool(self._draw))
            encoder = partial(_one_by_one, encoder, self._draw) if self._draw else encoder
            for shard in _groups(ordered, _SHARD_BYTES // word_bytes):
                self._shards.add(shard, _encode(encoder, shard))


def _one_by_one(encoder: Encoder, draw: int, sentences: Sequence[Sentence]) -> list[torch.Tensor]:
    """Seed the dropout for each sentence, so that its features do not depend on what else the cache lacked."""
    features = []
    for sentence in sentences:
        torch.default_generator.manual_seed(zlib.crc32(json.dumps([draw, sentence]).encode()))
        features += encoder([sentence])
    return features


def _encode(encoder: Encoder, sentences: Sequence[Sentence]) -> Iterator[Array]:
    for batch in _groups(sentences, _BATCH_WORDS):
        yield from (features.cpu().numpy() for features in encoder(batch))


def _groups(sentences: Iterable[Sentence], most_words: int) -> Iterator[list[Sentence]]:
    group: list[Sentence] = []
    words = 0
    for sentence in sentences:
        if group and words + len(sentence) > most_words:
            yield group
            group, words = [], 0
        group.append(sentence)
        words += len(sentence)
    if group:
        yield group


@contextmanager
def _isolated(seed: int, device: torch.device) -> Iterator[None]:
    """Use full float32 and a private random state, whatever the training around this call has set."""
    with (
        torch.random.fork_rng(devices=[]),
        torch.no_grad(),
        torch.autocast(device.type, enabled=False),
        full_float32(),
    ):
        torch.default_generator.manual_seed(seed)
        yield


def _folders(key: str) -> list[Path]:
    """Return the cache's folder for these features and, if that is read-only, one in the user's own cache."""
    folder = cache_folder().absolute() / "features" / key
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    # Root may write anywhere, so the mode is asked as well.
    if os.access(nearest, os.W_OK) and nearest.stat().st_mode & 0o222:
        return [folder]
    return [folder, own_cache_folder() / "features" / key]


def _stored_shape(folders: Sequence[Path]) -> tuple[int, int] | None:
    for folder in folders:
        try:
            manifest = json.loads((folder / _MANIFEST).read_bytes())
        except (OSError, ValueError):
            continue
        return manifest["layers"], manifest["width"]
    return None
