"""A trained model's folder: `model.json`, its weights and its tokenizer's files."""

from pathlib import Path
from typing import Any

import torch

from headstart.infra.errors import HeadstartError
from headstart.models.description import description_of, write_description
from headstart.models.network import Network
from headstart.models.neural import NeuralModel
from headstart.models.settings import ModelSettings
from headstart.models.tokenizer import Tokenizer
from headstart.models.weights import assign, read_tensors, write_tensors

_WEIGHTS = "weights.safetensors"


def write_model(model: NeuralModel, folder: Path) -> None:
    """Write the tokenizer, the weights and the description."""
    folder.mkdir(parents=True, exist_ok=True)
    model.tokenizer.save(folder)
    write_tensors(folder / _WEIGHTS, model.network.tensors())
    description = {
        "settings": model.settings.model_dump(mode="json"),
        "seed": model.seed,
        "limit": model.limit,
    }
    description |= {"capacity": model.positions, "features": model.network.feature_identity()}
    write_description(folder, description)


def generation_config(model: NeuralModel, **tokens: int | None) -> Any:
    """Return the model's search for transformers. A checkpoint's own beams and banned trigrams would change it."""
    from transformers import GenerationConfig

    beams = model.settings.beam_size
    search = {"num_beams": beams, "length_penalty": 0.0, "early_stopping": "never"} if beams > 1 else {}
    return GenerationConfig(max_new_tokens=model.limit + model.tokenizer.forced, **tokens, **search)


class SavedModel:
    """What `write_model` wrote, apart from the tokenizer."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        with description_of(folder) as saved:
            self.seed: int = saved["seed"]
            self.positions: int | None = saved["capacity"]
            self._limit, self._features = saved["limit"], saved["features"]
        self.tensors, _ = read_tensors(folder / _WEIGHTS)

    def restore(
        self, settings: ModelSettings, tokenizer: Tokenizer, network: Network, device: torch.device
    ) -> NeuralModel:
        """Put the saved weights into the network, and return the whole model."""
        assign(network, self.tensors)
        if (features := network.feature_identity()) != self._features:
            raise HeadstartError(
                f"The frozen encoder has changed since the model in {self._folder} was trained: it was "
                f"{self._features}, and is now {features}. Restore that encoder, or train again."
            )
        return NeuralModel(settings, tokenizer, network.to(device), self._limit, self.seed, self.positions)
