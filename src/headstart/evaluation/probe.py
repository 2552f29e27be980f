"""The structural probe of Hewitt and Manning (2019): a linear map under which squared distances are those of a tree."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import accumulate, pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from headstart.models.inside import Array
from headstart.tasks.dependencies import FIT, HELD_OUT, Dependencies, Edges
from headstart.tasks.example import Example

Treebank = Sequence[tuple[Example, Dependencies]]
States = Callable[[Sequence[Example]], Sequence[Array]]
"""Gives each sentence's states: (layers, words, width)."""

_RANK, _RATE, _BATCH, _MOST_EPOCHS = 64, 1e-3, 20, 40
_SENTENCES_AT_ONCE = 256


def probe_layers(states: States, splits: Mapping[str, Treebank]) -> Iterator[dict[str, float]]:
    """Fit a probe to each layer on `FIT`, until `HELD_OUT` stops improving. Yield its UUAS on all splits but `FIT`.

    The states wait on disk, so that only one layer is in memory.
    """
    rows = [row for split in splits.values() for row in split]
    bounds = dict(zip(splits, pairwise(accumulate(map(len, splits.values()), initial=0)), strict=True))
    parts = {name: range(*each) for name, each in bounds.items()}
    distances, lengths = [_distances(tree) for _, tree in rows], [len(tree.heads) for _, tree in rows]
    with TemporaryDirectory() as folder:
        for path in _write_layers(states, [example for example, _ in rows], Path(folder)):
            words = torch.from_numpy(np.fromfile(path, np.float32)).view(sum(lengths), -1)
            # A linear map could do this itself, but Adam's one rate would not suit every model's scale.
            words /= words[: sum(lengths[: parts[FIT].stop])].std(0).clamp(min=1e-6)
            sentences = torch.split(words, lengths)
            weights = _fit(sentences, distances, parts[FIT], parts[HELD_OUT])
            yield {
                name: uuas(
                    [_spanning_tree(sentences[at] @ weights, rows[at][1]) for at in part], splits[name]
                )
                for name, part in parts.items()
                if name != FIT
            }


def uuas(predicted: Sequence[Edges], split: Treebank) -> float:
    """Return the share of the true edges that are predicted."""
    true = [tree.edges for _, tree in split]
    return sum(map(len, map(set.intersection, predicted, true))) / sum(map(len, true))


def next_word_uuas(split: Treebank) -> float:
    """Return the UUAS of joining each word to the next."""
    return uuas([set(pairwise(tree.words)) for _, tree in split], split)


def _write_layers(states: States, examples: Sequence[Example], folder: Path) -> list[Path]:
    for at in range(0, len(examples), _SENTENCES_AT_ONCE):
        for layer, words in enumerate(np.concatenate(states(examples[at : at + _SENTENCES_AT_ONCE]), 1)):
            with (folder / f"{layer:04}").open("ab") as file:
                words.tofile(file)
    return sorted(folder.iterdir())


def _distances(tree: Dependencies) -> Tensor:
    """Two words are as many edges apart as there are words above one of them, or at it, and not the other."""
    above = np.zeros((len(tree.heads), len(tree.heads)), np.float32)
    for word in range(len(tree.heads)):
        at = word
        while at >= 0 and not above[word, at]:
            above[word, at], at = 1, tree.heads[at]
    return _squared_distances(torch.from_numpy(above))


def _squared_distances(points: Tensor) -> Tensor:
    squares = points.square().sum(-1)
    return squares[..., None] + squares[..., None, :] - 2 * points @ points.mT


def _spanning_tree(points: Tensor, tree: Dependencies) -> Edges:
    """Prim's algorithm. On a sentence, SciPy's takes several times as long."""
    apart, (first, *rest) = _squared_distances(points.double()).tolist(), tree.words
    nearest, edges = {word: (apart[first][word], first) for word in rest}, set()
    while nearest:
        _, other = nearest.pop(word := min(nearest, key=nearest.__getitem__))
        edges.add((min(word, other), max(word, other)))
        nearest = {each: min(best, (apart[word][each], word)) for each, best in nearest.items()}
    return edges


def _fit(sentences: Sequence[Tensor], distances: Sequence[Tensor], fit: range, held_out: range) -> Tensor:
    """The first epoch that does not lower the held-out loss divides the rate by 10. The second ends the fit."""

    def batches(rows: range) -> list[tuple[Tensor, Tensor, Tensor]]:
        order, found = sorted(rows, key=lambda at: len(sentences[at])), []
        for batch in (order[at : at + _BATCH] for at in range(0, len(order), _BATCH)):
            true, shares = torch.zeros(2, len(batch), *distances[batch[-1]].shape)
            for row, at in enumerate(batch):
                size = len(distances[at])
                true[row, :size, :size], shares[row, :size, :size] = distances[at], size**-2
            centred = [sentences[at] - sentences[at].mean(0) for at in batch]
            found.append((pad_sequence(centred, batch_first=True), true, shares))
        return found

    def loss(words: Tensor, true: Tensor, shares: Tensor) -> Tensor:
        return ((_squared_distances(words @ weights) - true).abs() * shares).sum()

    random, width = torch.Generator().manual_seed(0), sentences[0].shape[1]
    weights: Tensor = (torch.randn(width, _RANK, generator=random) * (width * _RANK) ** -0.5).requires_grad_()
    optimizer = torch.optim.Adam([weights], _RATE, fused=True)
    training, checking = batches(fit), batches(held_out)
    lowest, best = torch.inf, weights.detach().clone()
    for _ in range(_MOST_EPOCHS):
        for at in torch.randperm(len(training), generator=random).tolist():
            (weights.grad,) = torch.autograd.grad(loss(*training[at]), weights)
            optimizer.step()
        with torch.no_grad():
            now = sum(float(loss(*batch)) for batch in checking)
        if now < lowest:
            lowest, best = now, weights.detach().clone()
        elif optimizer.param_groups[0]["lr"] < _RATE:
            break
        else:
            optimizer.param_groups[0]["lr"] /= 10
    return best
