"""The transformers module of a checkpoint: with its own weights, with saved ones, or with random ones."""

import copy
import math
from collections.abc import Collection, Mapping
from typing import Any

import torch
import transformers
from torch import nn

from headstart.infra.errors import InputError
from headstart.models.batch import Batch
from headstart.models.hub import PLAIN_MODULES, HubCheckpoint, quietly
from headstart.models.pretrained.self_check import own_logits
from headstart.models.pretrained.settings import Shape

# In nats above a uniform guess. Logits of variance 1, as the original T5 starts with, cost half a nat.
_MOST_EXCESS_LOSS, _EXCESS_OF_UNIT_LOGITS = 1.5, 0.5
_MOST_SHRINKS = 20


def is_masked(config: Any) -> bool:
    """Return whether it is a masked language model, such as BERT."""
    writes = (
        config.is_encoder_decoder or getattr(config, "is_decoder", False) or getattr(config, "causal", False)
    )
    return type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING and not writes


def _classes(config: Any) -> Any:
    """Return the table from a type of configuration to the class of its language model."""
    return getattr(transformers, _auto_class(config))._model_mapping


def _auto_class(config: Any) -> str:
    if config.is_encoder_decoder:
        return "AutoModelForSeq2SeqLM"
    return "AutoModelForMaskedLM" if is_masked(config) else "AutoModelForCausalLM"


def require_language_model(checkpoint: HubCheckpoint) -> None:
    """Refuse a checkpoint that has no output layer over words."""
    if type(checkpoint.config) not in _classes(checkpoint.config):
        raise InputError(
            f"The checkpoint {checkpoint.name!r} is a {checkpoint.config.model_type} model, which cannot write or "
            "score text. Use a language model."
        )


def pretrained_module(checkpoint: HubCheckpoint, own_type: bool) -> Any:
    """Return the module with the checkpoint's weights, in their own type or else in float32."""
    if not own_type:
        return checkpoint.load_model(_auto_class(checkpoint.config))
    config = copy.deepcopy(checkpoint.config)
    config.dtype = None  # so that the files decide: some configurations name a lower type than theirs
    return checkpoint.load_model(_auto_class(config), config=config, dtype="auto")


def saved_module(config: Any, tensors: Mapping[str, torch.Tensor]) -> Any:
    """Return a module that takes these tensors as its own, so that its weights are never in memory twice."""
    with quietly():
        return _classes(config)[type(config)].from_pretrained(
            None, config=config, state_dict=dict(tensors), **PLAIN_MODULES
        )


def size_changes(checkpoint: HubCheckpoint, shape: Shape | None) -> dict[str, int]:
    """Return the changes to the checkpoint's configuration that give it this shape."""
    if not shape:
        return {}
    family = checkpoint.config.model_type
    if family not in ("t5", "mt5"):
        raise InputError(
            f"shape is for T5 and mT5, and {checkpoint.name!r} is a {family} model. Remove it, or save a "
            "smaller model with save_pretrained and give its folder as the checkpoint."
        )
    return {
        "num_layers": shape.layers,
        "num_decoder_layers": shape.layers,
        "d_model": shape.hidden_size,
        "num_heads": shape.heads,
        "d_kv": shape.hidden_size // shape.heads,
        "d_ff": shape.feedforward_size,
    }


def empty_module(checkpoint: HubCheckpoint, sizes: Mapping[str, int]) -> Any:
    """Return a module whose weights have shapes and no values."""
    with torch.device("meta"):
        return checkpoint.random_model(_auto_class(checkpoint.config), **sizes)


def random_twin(
    checkpoint: HubCheckpoint, sizes: Mapping[str, int], distinct: Collection[str], probe: Batch
) -> Any:
    """Return a module with weights from torch's global generator, in which those named in `distinct` are not tied.

    A model built from a configuration ties its output matrix even where the checkpoint's is separate, as
    mT5's is. Such a matrix is drawn anew, with the spread of the one that it was tied to.
    """
    module = checkpoint.random_model(_auto_class(checkpoint.config), **sizes)
    own = dict(module.named_parameters())
    for name, tied in list(module.named_parameters(remove_duplicate=False)):
        if name in distinct and name not in own:
            owner, _, attribute = name.rpartition(".")
            setattr(
                module.get_submodule(owner),
                attribute,
                nn.Parameter(torch.randn_like(tied) * tied.detach().std()),
            )
    _flatten_predictions(module, probe)
    return module


@torch.no_grad()
def _flatten_predictions(module: Any, probe: Batch) -> None:
    """Shrink an output matrix that makes a new model confident, as the default of mT5 and T5 1.1 does.

    Its first loss would be far above the logarithm of the vocabulary's size, which pre-training would then
    seem to have gained.
    """

    def excess_loss() -> float:
        log_probs = next(own_logits(module, probe)).log_softmax(-1)
        return float(-log_probs.mean()) - math.log(log_probs.shape[-1])

    module.eval()
    if (excess := excess_loss()) > _MOST_EXCESS_LOSS:
        for _ in range(_MOST_SHRINKS):
            if excess <= _EXCESS_OF_UNIT_LOGITS:
                break
            # The excess grows with the scale, at most as its square.
            module.get_output_embeddings().weight.mul_(min(math.sqrt(_EXCESS_OF_UNIT_LOGITS / excess), 0.9))
            excess = excess_loss()
    module.train()
