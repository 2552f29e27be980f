"""Choosing the codec and the network that suit a checkpoint."""

import random
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from torch import Tensor

from headstart.infra.errors import InputError
from headstart.models.network import Network
from headstart.models.packed.network import PackedNetwork
from headstart.models.pretrained.codecs import CausalCodec, MBartCodec, PieceCodec, Seq2SeqCodec
from headstart.models.pretrained.layouts import layout_for
from headstart.models.pretrained.loading import load_description, load_weights, untrained, with_weights
from headstart.models.pretrained.prompting import FewShotCodec, saved_demonstrations
from headstart.models.pretrained.stock import StockCausal, StockSeq2Seq
from headstart.models.settings import PretrainedSettings
from headstart.tasks.example import Example


def capacity(config: Any) -> int | None:
    """T5's relative positions set no limit."""
    return getattr(config, "max_position_embeddings", None)


def describe(settings: PretrainedSettings, train: Sequence[Example], seed: int) -> tuple[Any, PieceCodec]:
    """The checkpoint's configuration and its codec. No weights are fetched."""
    if (settings.shots or 0) > len(train):
        raise InputError(f"shots = {settings.shots}, but there are only {len(train)} training rows to show.")
    config, tokenizer = load_description(settings.checkpoint)
    return config, _codec(settings, config, tokenizer, random.Random(seed).sample(train, settings.shots or 0))


def new_network(settings: PretrainedSettings, config: Any) -> Network:
    module = load_weights(settings.checkpoint, config)
    if settings.weights == "random":
        distinct = set(dict(module.named_parameters()))
        del module
        module = untrained(config, distinct)
    return _network(settings, module)


def reopen(
    settings: PretrainedSettings, folder: Path, tensors: Mapping[str, Tensor]
) -> tuple[PieceCodec, Network]:
    """The codec saved in `folder`, and a network of these tensors."""
    config, tokenizer = load_description(folder)
    demonstrations = [] if settings.shots is None else saved_demonstrations(folder)
    module = with_weights(config, {name.removeprefix("module."): each for name, each in tensors.items()})
    return _codec(settings, config, tokenizer, demonstrations), _network(settings, module)


def _codec(settings: PretrainedSettings, config: Any, tokenizer: Any, shown: Sequence[Example]) -> PieceCodec:
    if tokenizer.eos_token_id is None:
        raise InputError(
            f"The tokenizer of {settings.checkpoint!r} has no end token. Choose a checkpoint with one."
        )
    if type(tokenizer).__name__.startswith("MBart") and settings.shots is None:
        return MBartCodec(tokenizer, config, settings.language)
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
        return FewShotCodec(tokenizer, shown, ends if isinstance(ends, list) else [])
    if not config.is_encoder_decoder:
        return CausalCodec(tokenizer)
    return Seq2SeqCodec(tokenizer, config)


def _network(settings: PretrainedSettings, module: Any) -> Network:
    config = module.config
    if settings.fast and (layout := layout_for(config)):
        return PackedNetwork(module, layout, capacity(config))
    return (StockSeq2Seq if config.is_encoder_decoder else StockCausal)(module, capacity(config))
