"""Word features from a Hugging Face encoder or decoder."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from headstart.infra.downloads import file_sha256
from headstart.infra.errors import InputError
from headstart.models.features.encoder import Encoder, Sentence, merged
from headstart.models.features.pieces import Pieces, split_words
from headstart.models.features.settings import FeatureSettings
from headstart.models.hub import HubCheckpoint, most_positions

_log = logging.getLogger(__name__)

_NEVER_READ = {".bin", ".ckpt", ".h5", ".md", ".msgpack", ".onnx", ".ot", ".pt", ".pth"}


class TransformerFiles:
    """A Hugging Face checkpoint as a frozen encoder. `recorded` is the commit that a run has recorded."""

    def __init__(self, settings: FeatureSettings, recorded: str | None = None) -> None:
        self._settings = settings
        self._pretrained = settings.weights == "pretrained"
        self._checkpoint = HubCheckpoint(settings.checkpoint, settings.revision, recorded)

    def check(self) -> None:
        """Refuse a checkpoint that is no text model, or that lacks a fast tokenizer or safetensors weights."""
        self.shape()
        name = self._checkpoint.name
        if not self._checkpoint.tokenizer.is_fast:
            raise InputError(f"The tokenizer of {name!r} cannot say which characters each piece covers.")
        if self._pretrained and not self._checkpoint.has_safetensors():
            raise InputError(
                f"The checkpoint {name!r} has no model.safetensors. Other formats can run code and are "
                "not read: convert the weights to safetensors."
            )

    def merged_words(self, words: Iterable[str]) -> list[list[str]]:
        """Return the groups of words that get the same pieces, as case and accents make no difference to some."""
        tokenizer = self._checkpoint.tokenizer
        return merged(
            words, lambda word: tokenizer.encode(f" {word}", add_special_tokens=False, verbose=False)
        )

    def identity(self) -> Mapping[str, str]:
        """Return the repository and its commit, or the hash of each file of the folder that is read."""
        if (folder := self._checkpoint.folder) is None:
            return {"repository": self._checkpoint.name, "revision": self._checkpoint.origin}
        unread = _NEVER_READ if self._pretrained else {*_NEVER_READ, ".safetensors"}
        files = (path for path in folder.iterdir() if path.is_file() and path.suffix not in unread)
        return {path.name: file_sha256(path) for path in files if not path.name.startswith(".")}

    def shape(self) -> tuple[int, int]:
        """Return the number of layers that are mixed, and their width."""
        config = self._checkpoint.config
        try:
            return config.num_hidden_layers + 1 - self._first_layer, config.hidden_size
        except AttributeError as error:
            name = self._checkpoint.name
            raise InputError(f"The checkpoint {name!r} is not a text encoder or decoder.") from error

    def load(self, device: torch.device, dropout: bool = False) -> Encoder:
        """Load the weights, or draw random ones, and return the encoder."""
        self.check()
        checkpoint = self._checkpoint
        if self._pretrained:
            model = checkpoint.load_model("AutoModel", unused="pooler", use_safetensors=True)
        else:
            model = checkpoint.random_model("AutoModel")
        if checkpoint.config.is_encoder_decoder:
            model = model.get_encoder()
        model.config.use_cache = False
        return _Transformer(
            model.train(dropout).to(device),
            checkpoint.tokenizer,
            device,
            self._first_layer,
            self._settings.piece,
        )

    @cached_property
    def _first_layer(self) -> int:
        if self._settings.embedding_layer is not None:
            return 0 if self._settings.embedding_layer else 1
        from transformers.models.auto import modeling_auto

        config = self._checkpoint.config
        kind = config.model_type
        left_to_right = (
            kind in modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES
            and kind not in modeling_auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES  # BERT is in both tables.
            and not config.is_encoder_decoder
        )
        return 0 if left_to_right else 1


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
        positions = most_positions(self.model) or 0  # none if they are relative
        return positions if positions > 0 else int(self.tokenizer.model_max_length)

    def _pool(self, states: Tensor, positions: list[list[int]]) -> Tensor:
        """Give each word one vector a layer: [pieces, layers, width] -> [words, layers, width]"""
        if self.piece == "mean":
            return torch.stack([states[word].mean(dim=0) for word in positions])
        return states[[word[0 if self.piece == "first" else -1] for word in positions]]
