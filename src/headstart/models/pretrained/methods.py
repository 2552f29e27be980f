"""A Hugging Face model as a paper describes it."""

from collections.abc import Mapping

from headstart.infra.text import code_span, counted, listed
from headstart.models.methods import checkpoint_in_words
from headstart.models.pretrained.settings import PretrainedSettings


def pretrained_in_words(settings: PretrainedSettings, origins: Mapping[str, str]) -> str:
    """Return what follows "The model is"."""
    name, shape, freeze = (
        checkpoint_in_words(settings.checkpoint, origins.get("checkpoint")),
        settings.shape,
        settings.freeze,
    )
    frozen = (
        f"the parts {listed(freeze)}"
        if isinstance(freeze, list)
        else f"the embeddings and the lowest {counted(freeze or 0, 'layer')}"
    )
    parts = [
        settings.weights == "random" and "random weights",
        shape
        and f"a depth of {shape.layers}, a width of {shape.hidden_size}, {shape.heads}-head attention, a "
        f"feed-forward width of {shape.feedforward_size}",
        settings.lora
        and f"low-rank adapters [@hu2022] of rank {settings.lora.rank} as its only trained weights",
        freeze and f"{frozen} frozen",
        settings.shots is not None and f"{counted(settings.shots, 'training example')} in its prompt",
        isinstance(settings.prompt, str) and f"the prompt {code_span(repr(settings.prompt))}",
        isinstance(settings.prompt, dict) and "a prompt of our own for each marker",
        settings.respell and "one token for each word of the targets",
        settings.constrained and "a search that keeps to constraints found in the training rows",
    ]
    given = [each for each in parts if isinstance(each, str)]
    what = "the architecture of" if settings.weights == "random" else "the checkpoint"
    return f"{what} {name}" + (f", with {listed(given, most=len(given))}" if given else "")
