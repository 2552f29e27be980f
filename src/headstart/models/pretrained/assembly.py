"""Choosing the tokenizer and the network that suit a checkpoint."""

import random
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from torch import Tensor

from headstart.infra.errors import InputError
from headstart.models.network import Network
from headstart.models.packed.network import PackedNetwork
from headstart.models.pretrained.architectures import architecture_for
from headstart.models.pretrained.loading import load_description, load_weights, untrained, with_weights
from headstart.models.pretrained.networks import CausalNetwork, Seq2SeqNetwork
from headstart.models.pretrained.prompting import FewShotFraming, saved_demonstrations
from headstart.models.pretrained.settings import PretrainedSettings
from headstart.models.pretrained.tokenizers import (
    CausalFraming,
    MBartFraming,
    Seq2SeqFraming,
    SubwordTokenizer,
)
from headstart.tasks.example import Example


def max_positions(config: Any) -> int | None:
    """T5's relative positions set no limit."""
    return getattr(config, "max_position_embeddings", None)


def describe(
    settings: PretrainedSettings, train: Sequence[Example], seed: int
) -> tuple[Any, SubwordTokenizer]:
    """The checkpoint's configuration and its tokenizer. No weights are fetched."""
    if (settings.shots or 0) > len(train):
        raise InputError(f"shots = {settings.shots}, but there are only {len(train)} training rows to show.")
    config, tokenizer = load_description(settings.checkpoint)
    return config, _tokenizer(
        settings, config, tokenizer, random.Random(seed).sample(train, settings.shots or 0)
    )


def new_network(settings: PretrainedSettings, config: Any) -> Network:
    module = load_weights(settings.checkpoint, config)
    if settings.weights == "random":
        distinct = set(dict(module.named_parameters()))
        del module
        module = untrained(config, distinct)
    return _network(settings, module)


def reopen(
    settings: PretrainedSettings, folder: Path, tensors: Mapping[str, Tensor]
) -> tuple[SubwordTokenizer, Network]:
    """The tokenizer saved in `folder`, and a network of these tensors."""
    config, tokenizer = load_description(folder)
    demonstrations = [] if settings.shots is None else saved_demonstrations(folder)
    module = with_weights(config, {name.removeprefix("module."): each for name, each in tensors.items()})
    return _tokenizer(settings, config, tokenizer, demonstrations), _network(settings, module)


def _tokenizer(
    settings: PretrainedSettings, config: Any, tokenizer: Any, shown: Sequence[Example]
) -> SubwordTokenizer:
    if tokenizer.eos_token_id is None:
        raise InputError(
            f"The tokenizer of {settings.checkpoint!r} has no end token. Choose a checkpoint with one."
        )
    if type(tokenizer).__name__.startswith("MBart") and settings.shots is None:
        return MBartFraming(tokenizer, config, settings.language)
    if hasattr(tokenizer, "src_lang"):
        raise InputError(
            f"{settings.checkpoint!r} needs language codes, and headstart knows only mBART's. Use that, or mT5."
        )
    if settings.language:
        raise InputError(f"language is for mBART, and has no effect on {settings.checkpoint!r}. Remove it.")
    if settings.shots is not None:
        if config.is_encoder_decoder:
            raise InputError(
                f"shots is for decoder-only models, and {settings.checkpoint!r} is an encoder-decoder."
            )
        ends = getattr(config, "eos_token_id", None)
        return FewShotFraming(tokenizer, shown, ends if isinstance(ends, list) else [])
    if not config.is_encoder_decoder:
        return CausalFraming(tokenizer)
    return Seq2SeqFraming(tokenizer, config)


def _network(settings: PretrainedSettings, module: Any) -> Network:
    config = module.config
    if settings.fast and (architecture := architecture_for(config)):
        return PackedNetwork(module, architecture, max_positions(config))
    return (Seq2SeqNetwork if config.is_encoder_decoder else CausalNetwork)(module, max_positions(config))
