"""Low-rank adapters (Hu et al. 2022), through peft."""

import json
import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from headstart.infra.errors import InputError, first_line, suggest
from headstart.models.hub import quietly
from headstart.models.pretrained.settings import LoraSettings


def add_adapters(module: Any, settings: LoraSettings) -> None:
    """Freeze the module, and add adapters drawn from torch's global generator. At first they change nothing."""
    try:
        import peft
    except ImportError as error:
        raise InputError("lora needs peft: pip install 'headstart[lora]'") from error
    for wanted in settings.modules or ():
        _check_name(module, wanted)
    config = peft.LoraConfig(
        r=settings.rank,
        lora_alpha=settings.alpha or 2 * settings.rank,
        lora_dropout=settings.dropout,
        target_modules=settings.modules or "all-linear",
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "fan_in_fan_out")  # peft corrects it, for GPT-2's transposed layers
        try:
            peft.inject_adapter_in_model(config, module)
        except ValueError as error:
            raise InputError(
                f"peft cannot adapt {settings.modules or 'this model'}. Set lora.modules to the names of linear "
                f"layers, such as q_proj. peft says: {first_line(error)}"
            ) from error
    for parameter in module.parameters():
        if parameter.requires_grad:  # peft gives an adapter the type of its layer
            parameter.data = parameter.data.float()


def refuse_idle_adapters(module: Any, settings: LoraSettings) -> None:
    """Refuse adapters that would stay at 0, since the model reads their layer's weights or never uses them."""
    from peft.tuners.lora import LoraLayer

    layers = {layer: name for name, layer in module.named_modules() if isinstance(layer, LoraLayer)}
    called: set[object] = set()
    hooks = [layer.register_forward_pre_hook(lambda layer, _: called.add(layer)) for layer in layers]
    ids = torch.zeros(1, 2, dtype=torch.long, device=module.device)
    more = {"decoder_input_ids": ids} if module.config.is_encoder_decoder else {}
    try:
        with torch.random.fork_rng(devices=[]), torch.no_grad(), quietly(), _Operands() as used:
            module(input_ids=ids, attention_mask=torch.ones_like(ids), **more)
    finally:
        for hook in hooks:
            hook.remove()
    working = [f".{name}" for layer, name in layers.items() if layer in called]
    # An expert that these tokens do not reach is neither called nor read.
    idle = [name for layer, name in layers.items() if layer not in called and id(layer.weight) in used.ids]
    idle += [
        name for name in settings.modules or () if not any(each.endswith(f".{name}") for each in working)
    ]
    if idle:
        others = sorted({name.rpartition(".")[2] for name in working})
        fix = f"Set lora.modules = {json.dumps(others)}." if others else "Name other layers in lora.modules."
        raise InputError(
            f"The model never calls its layer {idle[0]}, so an adapter there cannot learn. {fix}"
        )


class _Operands(TorchFunctionMode):
    """Notes every tensor that torch is given."""

    def __init__(self) -> None:
        self.ids: set[int] = set()

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        self.ids.update(map(id, tree_leaves([args, kwargs])))
        return function(*args, **kwargs or {})


def merge_adapters(module: Any) -> None:
    """Add each adapter to its layer's weights, and remove it."""
    from peft.tuners.lora import LoraLayer

    module.float()  # a sum in 16 bits would round much of an adapter away
    for name, layer in reversed(list(module.named_modules())):
        if isinstance(layer, LoraLayer):
            layer.merge()
            module.set_submodule(name, layer.get_base_layer())


def _check_name(module: Any, wanted: str) -> None:
    """Refuse a name that peft would pass over in silence, or one whose weights could not be merged."""
    layers = dict(module.named_modules(remove_duplicate=False))
    found = [layer for name, layer in layers.items() if f".{name}".endswith(f".{wanted}")]
    if not found:
        known = {name.rpartition(".")[2] for name, layer in layers.items() if hasattr(layer, "weight")}
        raise InputError(
            f"lora.modules names {wanted!r}, which is no layer of this model. {suggest(wanted, known)}"
        )
    if any(getattr(layer, "weight", None) is module.get_input_embeddings().weight for layer in found):
        raise InputError(f"lora.modules names {wanted!r}, which holds the token embeddings. Remove it.")
