"""Hooks on a network's modules: whether there are any, and recording what the modules return."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from torch import nn
from torch.nn.modules.module import _has_any_global_hook


def is_hooked(module: nn.Module) -> bool:
    """Return whether something watches the module or a part of it, so that a tuned path must not go round it."""
    unseen: list[Any] = [module]  # `modules()` builds every name, which takes several times as long
    for each in unseen:
        if each is None:
            continue
        if each._forward_pre_hooks or each._backward_hooks or each._backward_pre_hooks:
            return True
        if "forward" in each.__dict__ or (each._forward_hooks and not _only_transformers_own(each)):
            return True
        unseen += each._modules.values()
    return bool(_has_any_global_hook())


def _only_transformers_own(module: nn.Module) -> bool:
    """Once asked for hidden states, transformers leaves hooks in place for good. They change nothing."""
    homes = (getattr(hook, "__module__", None) or "" for hook in module._forward_hooks.values())
    return all(home.startswith("transformers.") for home in homes)


@contextmanager
def recording(modules: Iterable[nn.Module]) -> Iterator[list[Any]]:
    """Yield a list that gains each output of the modules, in the order of the calls and after any earlier hook."""
    outputs: list[Any] = []
    with ExitStack() as stack:
        for module in modules:
            stack.enter_context(module.register_forward_hook(lambda _, __, output: outputs.append(output)))
        yield outputs
