"""Loading checkpoints, and building models of the same shape with the same tying."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import nn

from headstart.infra.errors import HeadstartError, InputError, first_line
from headstart.models.hub import quietly


def _classes(config: Any) -> Any:
    """Type of configuration -> the class of its model that writes text."""
    if config.is_encoder_decoder:
        return transformers.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING
    return transformers.MODEL_FOR_CAUSAL_LM_MAPPING


def load_description(checkpoint: str | Path) -> tuple[Any, Any]:
    """The configuration and the tokenizer, which are small, without the weights."""
    try:
        with quietly():
            config = transformers.AutoConfig.from_pretrained(checkpoint, trust_remote_code=False)
            tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint, trust_remote_code=False)
    except Exception as error:  # the hub's client and transformers raise a dozen unrelated types
        raise InputError(
            f"Cannot load the checkpoint {str(checkpoint)!r}. Check its spelling on huggingface.co and your "
            f"network, or give the path of a folder written by save_pretrained. ({first_line(error)})"
        ) from error
    if not set(tokenizer("a", add_special_tokens=False)["input_ids"][-1:]) - set(tokenizer.all_special_ids):
        raise InputError(
            f"The checkpoint {str(checkpoint)!r} has no tokenizer. Add it with tokenizer.save_pretrained."
        )
    masked = type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING and not getattr(
        config, "is_decoder", False
    )
    if type(config) not in _classes(config) or (masked and not config.is_encoder_decoder):
        raise InputError(
            f"The checkpoint {str(checkpoint)!r} is a {config.model_type} model, which cannot write text. Use an "
            'encoder-decoder or a decoder, or give this one as the `features` of a model of kind "lstm".'
        )
    return config, tokenizer


def _auto_class(config: Any) -> Any:
    return (
        transformers.AutoModelForSeq2SeqLM if config.is_encoder_decoder else transformers.AutoModelForCausalLM
    )


def load_weights(checkpoint: str, config: Any) -> Any:
    try:
        with quietly(), torch.random.fork_rng(devices=[]):
            module, report = _auto_class(config).from_pretrained(
                checkpoint, dtype=torch.float32, trust_remote_code=False, output_loading_info=True
            )
    except Exception as error:
        raise HeadstartError(f"Cannot load the weights of {checkpoint!r}: {first_line(error)}") from error
    if missing := sorted(set(report["missing_keys"]) & set(dict(module.named_parameters()))):
        raise HeadstartError(
            f"The checkpoint {checkpoint!r} lacks {len(missing)} of its model's weights, such as {missing[0]}, "
            "so they would be random. Use a complete checkpoint."
        )
    return module


def with_weights(config: Any, tensors: Mapping[str, torch.Tensor]) -> Any:
    """A model that takes these tensors as its own, so that its weights are never in memory twice."""
    with quietly():
        return _classes(config)[type(config)].from_pretrained(
            None, config=config, state_dict=dict(tensors), dtype=torch.float32
        )


def untrained(config: Any, distinct: Collection[str]) -> Any:
    """A new model from torch's random state, in which the parameters named in `distinct` share nothing.

    A model built from a configuration ties its output matrix even where the checkpoint's is separate, as
    mT5's is. Such a matrix is drawn anew, with the spread of the one that it was tied to.
    """
    with quietly():
        module = _auto_class(config).from_config(config, dtype=torch.float32, trust_remote_code=False)
    own = dict(module.named_parameters())
    for name, tied in list(module.named_parameters(remove_duplicate=False)):
        if name in distinct and name not in own:
            owner, _, attribute = name.rpartition(".")
            setattr(
                module.get_submodule(owner),
                attribute,
                nn.Parameter(torch.randn_like(tied) * tied.detach().std()),
            )
    return module
