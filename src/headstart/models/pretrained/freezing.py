"""Freezing parts of a model, or its lowest layers, so that fine-tuning leaves them as they are."""

from collections.abc import Iterator, Sequence
from typing import Any

from torch import nn

from headstart.infra.errors import InputError
from headstart.models.pretrained.settings import Part


def freeze(module: Any, what: Sequence[Part] | int) -> None:
    """Freeze the named parts, or the embeddings and this many of the lowest layers of each stack.

    A weight that a frozen part shares with another, as tied embeddings are shared, is frozen in both.
    """
    parts = (
        _lowest(module, what)
        if isinstance(what, int)
        else (each for part in what for each in _part(module, part))
    )
    for part in parts:
        part.requires_grad_(False)
    if not any(parameter.requires_grad for parameter in module.parameters()):
        raise InputError(
            f"freeze = {what!r} leaves no weight to train. Freeze less, or set shots = 0 in its place."
        )


def _stacks(module: Any) -> dict[str, nn.Module]:
    if module.config.is_encoder_decoder:
        return {"encoder": module.get_encoder(), "decoder": module.get_decoder()}
    return {"decoder": module.base_model}


def _part(module: Any, part: Part) -> list[nn.Module]:
    stacks = _stacks(module)
    if part == "embeddings":
        return [each for stack in stacks.values() for each in _embeddings(stack)]
    if part == "output":
        return [module.get_output_embeddings()]
    if part not in stacks:
        raise InputError(
            'freeze names "encoder", and this model has none. Name another part, or a number of layers.'
        )
    return [stacks[part]]


def _embeddings(stack: nn.Module) -> Iterator[nn.Module]:
    """Yield the tables of tokens and positions, and their norm."""
    for name, child in stack.named_children():
        if isinstance(child, nn.Embedding) or "emb" in name:
            yield child
        elif not isinstance(child, nn.ModuleList):
            yield from _embeddings(child)


def _lowest(module: Any, count: int) -> Iterator[nn.Module]:
    stacks = {
        name: next((each for each in stack.modules() if isinstance(each, nn.ModuleList)), nn.ModuleList())
        for name, stack in _stacks(module).items()
    }
    yield from _part(module, "embeddings")
    for name, layers in stacks.items():
        if count > len(layers):
            raise InputError(f"freeze = {count}, but this model's {name} has {len(layers)} layers. Lower it.")
        yield layers[:count]
