"""Building the tokenizer and the network that suit a checkpoint."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import torch

from headstart.infra.errors import InputError, first_line
from headstart.models.batch import Batch
from headstart.models.hub import HubCheckpoint, most_positions
from headstart.models.network import Network, is_machine_fault
from headstart.models.packed.network import PackedNetwork
from headstart.models.pretrained import self_check
from headstart.models.pretrained.architectures import architecture_for
from headstart.models.pretrained.causal import CausalNetwork, RightPaddedNetwork
from headstart.models.pretrained.few_shot import ChatTokenizer, FewShotTokenizer
from headstart.models.pretrained.freezing import freeze
from headstart.models.pretrained.lora import add_adapters
from headstart.models.pretrained.masked import CANNOT_WRITE, MaskedNetwork, MaskedTokenizer
from headstart.models.pretrained.modules import (
    is_masked,
    pretrained_module,
    random_twin,
    require_language_model,
    size_changes,
)
from headstart.models.pretrained.prompts import Prompt, draw_demonstrations
from headstart.models.pretrained.respelling import Respelling
from headstart.models.pretrained.seq2seq import Seq2SeqNetwork
from headstart.models.pretrained.settings import PretrainedSettings
from headstart.models.pretrained.tokenizers import (
    CausalTokenizer,
    MBartTokenizer,
    Seq2SeqTokenizer,
    SubwordTokenizer,
)
from headstart.tasks.example import Example

_USUAL_VOCABULARY = 2**15
Wrapper = Callable[[Any], Network]
"""Makes a network of a transformers module."""


def max_positions(config: Any) -> int | None:
    """Return how many positions the model has, or None if they are relative, as T5's are."""
    return getattr(config, "max_position_embeddings", None)


def new_tokenizer(
    settings: PretrainedSettings, checkpoint: HubCheckpoint, prompt: Prompt
) -> SubwordTokenizer:
    """Return the tokenizer for the checkpoint's family. No weights are fetched."""
    require_language_model(checkpoint)
    config, tokenizer, name = checkpoint.config, checkpoint.tokenizer, settings.checkpoint
    if is_masked(config):
        return _masked_tokenizer(settings, checkpoint)
    if settings.masking and not config.is_encoder_decoder:
        raise InputError(f"masking has no effect on {name!r}, which is a causal model. Remove it.")
    if config.is_encoder_decoder or settings.shots is not None or settings.pretrain:
        require_writer(checkpoint)
    if type(tokenizer).__name__.startswith("MBart"):
        return MBartTokenizer(tokenizer, prompt, config, settings.language)
    if hasattr(tokenizer, "src_lang"):
        raise InputError(
            f"{name!r} needs language codes, and headstart knows only mBART's. Use that, or mT5."
        )
    if getattr(tokenizer, "separate_vocabs", False):
        raise InputError(
            f"{name!r} has separate source and target vocabularies. Choose a checkpoint with one."
        )
    if settings.language:
        raise InputError(f"language is for mBART, and has no effect on {name!r}. Remove it.")
    if config.is_encoder_decoder:
        return Seq2SeqTokenizer(tokenizer, prompt, config)
    if settings.shots is None:
        if not (causal := CausalTokenizer(tokenizer, prompt)).start_ids:
            raise InputError(
                f"The tokenizer of {name!r} has no start or end token. Choose a checkpoint with one."
            )
        return causal
    return (ChatTokenizer if tokenizer.chat_template else FewShotTokenizer)(
        tokenizer, prompt, checkpoint.end_ids()
    )


def require_writer(checkpoint: HubCheckpoint) -> None:
    """Refuse a checkpoint that can only score text."""
    if is_masked(checkpoint.config):
        raise InputError(f"{checkpoint.name!r} {CANNOT_WRITE}")
    if checkpoint.tokenizer.eos_token_id is None:
        raise InputError(
            f"The tokenizer of {checkpoint.name!r} has no end token. Choose a checkpoint with one."
        )


def _masked_tokenizer(settings: PretrainedSettings, checkpoint: HubCheckpoint) -> MaskedTokenizer:
    if settings.shots is not None or settings.pretrain:
        require_writer(checkpoint)
    if settings.language:
        raise InputError(f"language is for mBART, and has no effect on {checkpoint.name!r}. Remove it.")
    if checkpoint.tokenizer.mask_token_id is None:
        raise InputError(
            f"The tokenizer of {checkpoint.name!r} has no mask token. Choose a checkpoint with one."
        )
    return MaskedTokenizer(checkpoint.tokenizer)


def task_tokenizer(
    settings: PretrainedSettings, checkpoint: HubCheckpoint, train: Sequence[Example], seed: int
) -> SubwordTokenizer:
    """Return the tokenizer with what it takes from the training rows: demonstrations, or a respelling."""
    if train:
        require_writer(checkpoint)
    shown = draw_demonstrations(train, settings.shots or 0, seed)
    tokenizer = new_tokenizer(settings, checkpoint, Prompt(settings.prompt, shown))
    if settings.respell:
        if not checkpoint.config.is_encoder_decoder:
            raise InputError(
                f"respell is for encoder-decoders, and {settings.checkpoint!r} is not one. Remove it."
            )
        tokenizer.respelling = Respelling.fit(train, tokenizer.escaper, settings.constrained)
    return tokenizer


def new_network(
    settings: PretrainedSettings,
    checkpoint: HubCheckpoint,
    tokenizer: SubwordTokenizer,
    device: torch.device,
    trains: bool = True,
) -> Network:
    """Return the network before training: the checkpoint or its random twin, with any adapters and freezing.

    If none of the checkpoint's weights is trained, they keep their type. The fast path needs float32.
    """
    sizes = size_changes(checkpoint, settings.shape)
    untouched = bool(settings.lora) or settings.shots is not None or not trains
    own_type = untouched and settings.weights == "pretrained" and not _fast_path(settings, checkpoint.config)
    module, probe = pretrained_module(checkpoint, own_type), _probe(settings, checkpoint)
    # A twin is checked with the checkpoint's weights too: small random ones can hide a fault until they are trained.
    wrap = _checked_wrapper(settings, module.to(device), probe, checkpoint.origin)
    if settings.weights == "random":
        distinct = set(dict(module.named_parameters()))
        del module
        module = random_twin(checkpoint, sizes, distinct, probe)
    limit_training(settings, module)
    network = _with_stops(wrap(module.to(device)), tokenizer)
    if settings.weights == "pretrained" and not settings.trains_all_weights:
        network.unsaved = frozenset(network.tensors()) - _changed_by_training(settings, network)
        network.stored_in_bf16 = (module if own_type else checkpoint.config).dtype == torch.bfloat16
    key = ["bf16", checkpoint.origin, settings.weights, type(network).__name__, device.type, *sizes.values()]
    network.bf16_fault = lambda each: self_check.cached(key, partial(self_check.bf16_fault, each, probe))
    return network


def saved_network(
    settings: PretrainedSettings,
    saved: HubCheckpoint,
    module: Any,
    tokenizer: SubwordTokenizer,
    origin: str | None,
) -> Network:
    """Return the network of a module that was saved whole. `origin` is that of the checkpoint it began as."""
    probe = _probe(settings, saved)
    network = _with_stops(_checked_wrapper(settings, module, probe, origin)(module), tokenizer)
    network.bf16_fault = partial(self_check.bf16_fault, batch=probe)
    return network


def limit_training(settings: PretrainedSettings, module: Any) -> None:
    """Apply the settings `lora` and `freeze` to a module."""
    if settings.lora:
        add_adapters(module, settings.lora)
    if settings.freeze:
        freeze(module, settings.freeze)


def _changed_by_training(settings: PretrainedSettings, network: Network) -> set[str]:
    if settings.shots is not None:
        return set()
    return {name for name, parameter in network.named_parameters() if parameter.requires_grad}


def _with_stops(network: Network, tokenizer: SubwordTokenizer) -> Network:
    if isinstance(network, CausalNetwork):
        network.last_ids, network.end_id = tokenizer.last_ids, tokenizer.end
    return network


def _probe(settings: PretrainedSettings, checkpoint: HubCheckpoint) -> Batch:
    """Return the rows of the self-check, in the family's default form."""
    tokenizer = new_tokenizer(settings.model_copy(update={"shots": None}), checkpoint, Prompt())
    return Batch.of(self_check.ROWS, tokenizer.encode(self_check.ROWS))


def _checked_wrapper(settings: PretrainedSettings, module: Any, probe: Batch, origin: str | None) -> Wrapper:
    """Return the fastest way to compute with the module that passes the self-check, or refuse the checkpoint."""
    if is_masked(module.config):  # it is given no padding, and checks its own shortcuts
        return partial(_wrapped, lambda each: MaskedNetwork(each, most_positions(each)))
    for name, make in _wrappers(settings, module):
        wrap = partial(_wrapped, make)
        key = ["fp32 and causal", origin, name, module.device.type, str(module.dtype)]
        check = partial(self_check.fp32_fault, wrap(module), probe)
        try:
            fault = self_check.cached(key if origin else None, check)
        except Exception as error:  # an unknown architecture can fail in any way
            if is_machine_fault(error):
                raise
            fault = f"it fails with {type(error).__name__}: {first_line(error)}"
        if not fault:
            return wrap
    raise InputError(
        f"headstart cannot be trusted with {settings.checkpoint!r}, a {module.config.model_type} model: {fault}. "
        "Choose a checkpoint of another architecture."
    )


def _wrapped(make: Wrapper, module: Any) -> Network:
    network = make(module)
    network.has_narrow_weights = any(each.element_size() == 2 for each in module.parameters())
    if not isinstance(network, PackedNetwork):  # which never holds all its logits
        network.label_cost = max(1, len(module.get_input_embeddings().weight) // _USUAL_VOCABULARY)
    return network


def _fast_path(settings: PretrainedSettings, config: Any) -> Any:
    """It reads weights directly and adds a gradient to each, so it would skip adapters and train frozen weights."""
    return settings.fast and not (settings.lora or settings.freeze) and architecture_for(config)


def _wrappers(settings: PretrainedSettings, module: Any) -> Iterator[tuple[str, Wrapper]]:
    """Yield the ways to compute with the module, by name, from the fastest down."""
    config, positions = module.config, max_positions(module.config)
    if config.is_encoder_decoder:
        if architecture := _fast_path(settings, config):
            yield "fast path", lambda each: PackedNetwork(each, Seq2SeqNetwork(each, positions), architecture)
        yield "own modules", partial(Seq2SeqNetwork, max_positions=positions)
        return
    # A recurrent state may take in so little of the padding that a check would miss it.
    if not getattr(module, "_is_stateful", False):
        if settings.fast and settings.shots is not None:
            yield "shared prefix", partial(CausalNetwork, max_positions=positions, shares_prefix=True)
        yield "left padding", partial(CausalNetwork, max_positions=positions)
    yield "right padding", partial(RightPaddedNetwork, max_positions=positions)
