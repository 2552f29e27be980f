"""Building the tokenizer and the network that suit a checkpoint."""

import random
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from torch import Tensor

from headstart.infra.errors import InputError
from headstart.models.hub import HubCheckpoint
from headstart.models.network import Network
from headstart.models.packed.network import PackedNetwork
from headstart.models.pretrained.architectures import architecture_for
from headstart.models.pretrained.modules import (
    pretrained_module,
    random_module,
    require_text_output,
    saved_module,
)
from headstart.models.pretrained.networks import CausalNetwork, Seq2SeqNetwork
from headstart.models.pretrained.prompting import FewShotTokenizer, saved_demonstrations
from headstart.models.pretrained.settings import PretrainedSettings
from headstart.models.pretrained.tokenizers import (
    CausalTokenizer,
    MBartTokenizer,
    Seq2SeqTokenizer,
    SubwordTokenizer,
)
from headstart.tasks.example import Example


def max_positions(config: Any) -> int | None:
    """Return how many positions the model has, or None if they are relative, as T5's are."""
    return getattr(config, "max_position_embeddings", None)


def new_tokenizer(
    settings: PretrainedSettings, checkpoint: HubCheckpoint, train: Sequence[Example], seed: int
) -> SubwordTokenizer:
    """Return the checkpoint's tokenizer, with any demonstrations drawn from `train`. No weights are fetched."""
    if (settings.shots or 0) > len(train):
        raise InputError(f"shots = {settings.shots}, but there are only {len(train)} training rows to show.")
    require_text_output(checkpoint)
    return _tokenizer(settings, checkpoint, random.Random(seed).sample(train, settings.shots or 0))


def new_network(settings: PretrainedSettings, checkpoint: HubCheckpoint) -> Network:
    """Return the network with the checkpoint's weights, or its random twin."""
    return _network(
        settings, (random_module if settings.weights == "random" else pretrained_module)(checkpoint)
    )


def load_saved(
    settings: PretrainedSettings, folder: Path, tensors: Mapping[str, Tensor]
) -> tuple[SubwordTokenizer, Network]:
    """Return the tokenizer saved in `folder`, and a network of these tensors."""
    saved = HubCheckpoint(folder)
    demonstrations = [] if settings.shots is None else saved_demonstrations(folder)
    module = saved_module(
        saved.config, {name.removeprefix("module."): each for name, each in tensors.items()}
    )
    return _tokenizer(settings, saved, demonstrations), _network(settings, module)


def _tokenizer(
    settings: PretrainedSettings, checkpoint: HubCheckpoint, shown: Sequence[Example]
) -> SubwordTokenizer:
    config, tokenizer = checkpoint.config, checkpoint.tokenizer
    if tokenizer.eos_token_id is None:
        raise InputError(
            f"The tokenizer of {settings.checkpoint!r} has no end token. Choose a checkpoint with one."
        )
    if type(tokenizer).__name__.startswith("MBart") and settings.shots is None:
        return MBartTokenizer(tokenizer, config, settings.language)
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
        return FewShotTokenizer(tokenizer, shown, ends if isinstance(ends, list) else [])
    if not config.is_encoder_decoder:
        return CausalTokenizer(tokenizer)
    return Seq2SeqTokenizer(tokenizer, config)


def _network(settings: PretrainedSettings, module: Any) -> Network:
    config = module.config
    if settings.fast and (architecture := architecture_for(config)):
        return PackedNetwork(module, architecture, max_positions(config))
    return (Seq2SeqNetwork if config.is_encoder_decoder else CausalNetwork)(module, max_positions(config))
