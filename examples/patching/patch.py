"""Where does a Transformer from scratch choose the auxiliary that it fronts?

    python patch.py results/quick/runs/question-en/transformer/seed-0 patching.pdf

One state at a time is copied from the donor, whose auxiliaries are swapped. Its effect is the change in the log-odds
that the output begins with "has" and not "hasn't". If the whole donor's effect is near 0, the model makes no choice.
"""

import sys

import numpy as np
import torch
from matplotlib.figure import Figure

import headstart

SENTENCE = "the yak that has eaten hasn't slept ."
DONOR = "the yak that hasn't eaten has slept ."


@torch.no_grad()
def effects(run):
    model, words = headstart.load(run), SENTENCE.split()
    is_encoder = hasattr(model.module, "encoder")
    stack = getattr(model.module, "encoder" if is_encoder else "decoder", None)
    if not hasattr(stack, "blocks"):
        raise headstart.InputError("This is no Transformer from scratch.")
    tokens = ["<s>"] * (not is_encoder) + [*words, "quest"]

    def preference(sentence):
        has, hasnt = (model.log_probs(sentence, word)[0][0] for word in ("has", "hasn't"))
        return float(has - hasnt)

    def patched(layer, position):
        given = []
        with layer.register_forward_hook(lambda _, __, output: given.append(output)):
            preference(DONOR)
        here = torch.tensor([position])
        with layer.register_forward_hook(lambda _, __, out: out.index_copy(1, here, given[0][:, here])):
            return preference(SENTENCE)

    layers = [stack.dropout, *stack.blocks]  # the first gives the embeddings
    found = np.array([[patched(layer, at) for at in range(len(tokens))] for layer in layers])
    return tokens, found - preference(SENTENCE), preference(DONOR) - preference(SENTENCE)


def plot(tokens, found, whole):
    figure = Figure(figsize=(6, 3), layout="constrained")
    axes, most = figure.add_subplot(title=f"the whole donor: {whole:+.2f}"), max(1, abs(found).max())
    figure.colorbar(axes.imshow(found, cmap="RdBu", vmin=-most, vmax=most, origin="lower"), label="effect")
    axes.set(xticks=range(len(tokens)), xticklabels=tokens, yticks=range(len(found)), ylabel="layer")
    return figure


if __name__ == "__main__":
    try:
        plot(*effects(sys.argv[1])).savefig(sys.argv[2])
    except headstart.InputError as error:
        sys.exit(f"{error} Name a run of a Transformer from scratch on question-en.")
