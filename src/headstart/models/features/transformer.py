"""Word features from a Hugging Face encoder or decoder.

transformers takes seconds to import and a warm cache does not need it, so it is imported where it is used.
"""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from headstart.infra.downloads import file_sha256
from headstart.infra.errors import InputError, first_line
from headstart.models.features.encoder import Encoder, Sentence
from headstart.models.features.pieces import Pieces, split_words
from headstart.models.features.settings import FeatureSettings

_log = logging.getLogger(__name__)

_WEIGHT_FILES = ("model.safetensors", "model.safetensors.index.json")
_NEVER_READ = {".bin", ".ckpt", ".h5", ".md", ".msgpack", ".onnx", ".ot", ".pt", ".pth"}


class TransformerCheckpoint:
    """A folder, or one commit of a hub repository."""

    def __init__(self, settings: FeatureSettings) -> None:
        self._settings = settings
        self._pretrained = settings.weights == "pretrained"
        folder = Path(settings.checkpoint).expanduser()
        self._folder = folder.absolute() if folder.is_dir() else None
        self._name = str(self._folder or settings.checkpoint)

    def check(self) -> None:
        self.shape()
        self._tokenizer()
        if self._pretrained and not self._has_safetensors():
            raise InputError(
                f"The checkpoint {self._name!r} has no model.safetensors. Other formats can run code and are "
                "not read: convert the weights to safetensors."
            )

    def identity(self) -> Mapping[str, str]:
        if self._folder is None:
            return {"repository": self._name, "revision": str(self._revision)}
        unread = _NEVER_READ if self._pretrained else {*_NEVER_READ, ".safetensors"}
        files = (path for path in self._folder.iterdir() if path.is_file() and path.suffix not in unread)
        return {path.name: file_sha256(path) for path in files if not path.name.startswith(".")}

    def shape(self) -> tuple[int, int]:
        try:
            return self._config.num_hidden_layers + 1 - self._first_layer, self._config.hidden_size
        except AttributeError as error:
            raise InputError(f"The checkpoint {self._name!r} is not a text encoder or decoder.") from error

    def load(self, device: torch.device) -> Encoder:
        from transformers import AutoModel

        self.check()
        with self._reading():
            if self._pretrained:
                model, report = AutoModel.from_pretrained(
                    self._name,
                    revision=self._revision,
                    dtype=torch.float32,
                    use_safetensors=True,
                    trust_remote_code=False,
                    output_loading_info=True,
                )
                # transformers fills in absent weights at random. Only the pooler plays no part here.
                if absent := sorted(key for key in report["missing_keys"] if "pooler" not in key):
                    raise ValueError(f"it lacks {len(absent)} of the model's weights, such as {absent[0]}")
            else:
                model = AutoModel.from_config(self._config, dtype=torch.float32, trust_remote_code=False)
        if self._config.is_encoder_decoder:
            model = model.get_encoder()
        model.config.use_cache = False
        return _Transformer(
            model.eval().to(device), self._tokenizer(), device, self._first_layer, self._settings.piece
        )

    @cached_property
    def _revision(self) -> str | None:
        """The commit already on this machine if there is one, so that a study never changes model midway."""
        if self._folder is not None:
            return None
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        try:
            config = try_to_load_from_cache(self._name, "config.json")
            if not isinstance(config, str):
                config = hf_hub_download(self._name, "config.json")
        except Exception as error:  # The hub's client raises its own errors and those of its HTTP library.
            raise InputError(
                f"The checkpoint {self._name!r} is not a folder, and the Hugging Face hub did not supply it "
                f"({first_line(error).split('. ')[0]}). Check the name and the network, or give a folder."
            ) from error
        return Path(config).parent.name  # .../snapshots/COMMIT/config.json

    @cached_property
    def _config(self) -> Any:
        revision = self._revision
        if self._folder is not None and not (self._folder / "config.json").is_file():
            raise InputError(f"{self._folder} has no config.json. Give a folder written by save_pretrained.")
        from transformers import AutoConfig

        with self._reading():
            return AutoConfig.from_pretrained(self._name, revision=revision, trust_remote_code=False)

    @cached_property
    def _first_layer(self) -> int:
        if self._settings.embedding_layer is not None:
            return 0 if self._settings.embedding_layer else 1
        from transformers.models.auto import modeling_auto

        kind = self._config.model_type
        left_to_right = (
            kind in modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES
            and kind not in modeling_auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES  # BERT is in both tables.
            and not self._config.is_encoder_decoder
        )
        return 0 if left_to_right else 1

    def _tokenizer(self) -> Any:
        from transformers import AutoTokenizer

        with self._reading():
            tokenizer = AutoTokenizer.from_pretrained(
                self._name, revision=self._revision, trust_remote_code=False
            )
            if not tokenizer.is_fast:
                raise ValueError("its tokenizer cannot say which characters each piece covers")
            # Without tokenizer files transformers makes one that reads every word as unknown.
            if len(tokenizer) <= len(tokenizer.added_tokens_decoder) + 1:
                raise ValueError("it has no tokenizer files")
        return tokenizer

    def _has_safetensors(self) -> bool:
        if self._folder is not None:
            return any((self._folder / file).is_file() for file in _WEIGHT_FILES)
        from huggingface_hub import file_exists, try_to_load_from_cache

        with self._reading():
            cached = (try_to_load_from_cache(self._name, f, revision=self._revision) for f in _WEIGHT_FILES)
            return any(isinstance(path, str) for path in cached) or any(
                file_exists(self._name, file, revision=self._revision) for file in _WEIGHT_FILES
            )

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """Silence the notes on unused heads, and turn the many kinds of loading error into one message."""
        from headstart.models.hub import quietly

        try:
            with quietly():
                yield
        except Exception as error:
            raise InputError(f"Cannot use the checkpoint {self._name!r}: {first_line(error)}.") from error


@dataclass
class _Transformer:
    model: Any
    tokenizer: Any
    device: torch.device
    first_layer: int
    piece: str
    warned: bool = False

    def __call__(self, sentences: Sequence[Sentence]) -> list[Tensor]:
        split = [self._split(sentence) for sentence in sentences]
        # Batches of one length need no padding, so nothing rests on how a model masks it.
        by_length = defaultdict(list)
        for row, pieces in enumerate(split):
            by_length[len(pieces.ids)].append(row)
        features = {}
        for rows in by_length.values():
            ids = torch.tensor([split[row].ids for row in rows], device=self.device)
            output = self.model(input_ids=ids, attention_mask=torch.ones_like(ids), output_hidden_states=True)
            layers = output.hidden_states[self.first_layer :]
            if any(layer.shape != layers[0].shape or layer.shape[:2] != ids.shape for layer in layers):
                raise InputError("This checkpoint's layers differ in shape, so they cannot be mixed.")
            for row, states in zip(rows, torch.stack(layers, dim=2), strict=True):
                features[row] = self._pool(states, split[row].positions)
        return [features[row] for row in range(len(sentences))]

    def _split(self, sentence: Sentence) -> Pieces:
        pieces = split_words(self.tokenizer, sentence)
        if len(pieces.ids) > self._limit:
            raise InputError(
                f"The sentence that begins {' '.join(sentence[:10])!r} has {len(pieces.ids)} pieces, and the "
                f"encoder reads at most {self._limit}. Shorten it, or choose another checkpoint."
            )
        if not self.warned and self.tokenizer.unk_token_id in pieces.ids:
            self.warned = True
            _log.warning("The encoder reads some text as unknown, first in %r", " ".join(sentence))
        return pieces

    @cached_property
    def _limit(self) -> int:
        positions = getattr(self.model.config, "max_position_embeddings", 0)
        if positions <= 0:  # Relative positions.
            return int(self.tokenizer.model_max_length)
        # RoBERTa counts positions from one past its padding id.
        table = getattr(getattr(self.model, "embeddings", None), "position_embeddings", None)
        padding = getattr(table, "padding_idx", None)
        return int(positions if padding is None else positions - padding - 1)

    def _pool(self, states: Tensor, positions: list[list[int]]) -> Tensor:
        """[pieces, layers, width] -> [words, layers, width]"""
        if self.piece == "mean":
            return torch.stack([states[word].mean(dim=0) for word in positions])
        return states[[word[0 if self.piece == "first" else -1] for word in positions]]
