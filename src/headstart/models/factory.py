"""Making, saving and reopening models of every kind."""

import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import torch

from headstart.infra.errors import HeadstartError
from headstart.infra.storage import reading, write_json
from headstart.models.features.cache import FeatureCache
from headstart.models.features.glove import glove_table
from headstart.models.model import Model
from headstart.models.network import Codec, Network
from headstart.models.scratch.encoder import Encoder
from headstart.models.scratch.ensemble import Ensemble
from headstart.models.scratch.recurrent import RecurrentNetwork
from headstart.models.scratch.transformer import transformer
from headstart.models.scratch.words import WordCodec, source_words
from headstart.models.settings import (
    KINDS,
    ModelSettings,
    PretrainedSettings,
    RecurrentSettings,
    TransformerSettings,
)
from headstart.models.weights import assign, read_tensors, write_tensors
from headstart.tasks.example import Example

DESCRIPTION, WEIGHTS = "model.json", "weights.safetensors"


def _with_slack(length: int) -> int:
    return math.ceil(1.25 * length) + 2


def new_model(
    settings: ModelSettings, splits: Mapping[str, Sequence[Example]], seed: int, device: torch.device
) -> Model:
    """An untrained or pre-trained model. Of the rows outside `train` and `dev`, only lengths are used."""
    examples = [example for rows in splits.values() for example in rows]
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        codec: Codec
        if isinstance(settings, PretrainedSettings):
            from headstart.models.pretrained import assembly  # transformers takes seconds to import

            config, codec = assembly.describe(settings, splits["train"], seed)
            lengths = codec.longest(examples)
            network = assembly.new_network(settings, config)
        else:
            codec = WordCodec.fit(settings, splits)
            lengths = codec.longest(examples)
            network = _scratch_network(settings, codec, _with_slack(max(lengths)), seed, device)
            if isinstance(settings, RecurrentSettings):
                _fill_encoders(settings, _encoders(network), codec, examples)
    return Model(settings, codec, network.to(device), settings.max_output_tokens or _with_slack(lengths[1]))


def _scratch_network(
    settings: RecurrentSettings | TransformerSettings,
    codec: WordCodec,
    capacity: int,
    seed: int,
    device: torch.device,
) -> Network:
    if isinstance(settings, TransformerSettings):
        return transformer(settings, len(codec.source), len(codec.target), capacity)
    features = FeatureCache(settings.features, seed, device) if settings.features else None
    members = [RecurrentNetwork(settings, codec, capacity, features) for _ in range(settings.ensemble)]
    return Ensemble(members) if settings.ensemble > 1 else members[0]


def _encoders(network: Network) -> list[Encoder]:
    """The recurrent encoders: none, one, or those of an ensemble, which share their features."""
    return [module for module in network.modules() if isinstance(module, Encoder)]


def _fill_encoders(
    settings: RecurrentSettings, encoders: Sequence[Encoder], codec: WordCodec, examples: Sequence[Example]
) -> None:
    if settings.glove:
        table = glove_table(settings.glove, codec.source.words, settings.embedding_size)
        for encoder in encoders:
            encoder.embedding.weight.data.copy_(table)
    if features := encoders[0].features:
        features.prepare(source_words(example, codec.boundaries) for example in examples)


def layer_weights(model: Model) -> list[float] | None:
    """The learned share of each frozen layer, for a model with features. An ensemble gives its mean."""
    shares = [encoder.mix.layer_weights() for encoder in _encoders(model.network) if encoder.mix]
    return [fmean(layer) for layer in zip(*shares, strict=True)] or None


def feature_identity(model: Model) -> object:
    """All that decides a model's frozen features, as JSON holds it."""
    features = next((encoder.features for encoder in _encoders(model.network)), None)
    return json.loads(json.dumps(features.identity)) if features else None


def save_model(model: Model, seed: int, folder: Path) -> None:
    """The description comes last, so a folder that has one is complete."""
    folder.mkdir(parents=True, exist_ok=True)
    model.codec.save(folder)
    if isinstance(model.settings, PretrainedSettings):
        module: Any = model.network.module
        module.config.save_pretrained(folder)
    write_tensors(folder / WEIGHTS, model.network.tensors())
    description = {"settings": model.settings.model_dump(), "seed": seed, "limit": model.limit}
    description |= {"capacity": model.network.capacity, "features": feature_identity(model)}
    write_json(folder / DESCRIPTION, description)


def load_model(folder: Path, device: torch.device) -> Model:
    with reading(folder / DESCRIPTION):
        saved = json.loads((folder / DESCRIPTION).read_text(encoding="utf-8"))
    settings = KINDS[saved["settings"]["kind"]].model_validate(saved["settings"])
    tensors, _ = read_tensors(folder / WEIGHTS)
    with torch.random.fork_rng(devices=[]):
        codec: Codec
        if isinstance(settings, PretrainedSettings):
            from headstart.models.pretrained import assembly

            codec, network = assembly.reopen(settings, folder, tensors)
        else:
            codec = WordCodec.load(folder)
            network = _scratch_network(settings, codec, saved["capacity"] or 0, saved["seed"], device)
    assign(network, tensors)
    model = Model(settings, codec, network.to(device), saved["limit"])
    if feature_identity(model) != saved["features"]:
        raise HeadstartError(
            f"The model in {folder} was trained on the features of {saved['features']}, and those here are of "
            f"{feature_identity(model)}. Restore that encoder, or train again."
        )
    return model
