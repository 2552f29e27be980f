"""An encoder that composes words up a binary tree, and a decoder that expands a vector down another.

The equations are those of McCoy, Frank and Linzen (2020). All the nodes of a batch that stand at one level
are computed in one call.
"""

from collections import defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from headstart.models.batch import Batch, to_device
from headstart.models.network import Decoder, Network
from headstart.models.words.tokenizer import END
from headstart.tasks.example import Bracketing, Example

_IMPOSSIBLE = -1e4  # a logit whose probability is 0 in float32


def right_branching(words: Sequence[str]) -> Bracketing:
    """Return (first, (second, (third, ...)))."""
    tree: Bracketing = words[-1]
    for word in reversed(words[:-1]):
        tree = (word, tree)
    return tree


class Composition(nn.Module):
    """Joins two children through five gates: parent = zl * left + zr * right + z * candidate."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.gates, self.candidate = nn.Linear(2 * size, 5 * size), nn.Linear(2 * size, size)

    def forward(self, left: Tensor, right: Tensor) -> Tensor:
        """Return the parents. All three are (nodes, size)."""
        reset_left, reset_right, keep_left, keep_right, update = (
            self.gates(torch.cat([left, right], 1)).sigmoid().chunk(5, 1)
        )
        candidate = self.candidate(torch.cat([reset_left * left, reset_right * right], 1)).tanh()
        parents: Tensor = keep_left * left + keep_right * right + update * candidate
        return parents


class TreeNetwork(Network):
    """Reads the source's tree, and writes one word at each leaf of the target's. It never sees the target's words."""

    supports_bf16 = False
    scores_any_target = False

    def __init__(self, source_size: int, target_size: int, size: int, *, parsed: bool) -> None:
        super().__init__()
        self._parsed = parsed
        self.embedding, self.composition = nn.Embedding(source_size, size), Composition(size)
        self.left, self.right = nn.GRUCell(1, size), nn.GRUCell(1, size)  # their input is always 0
        self.head = nn.Linear(size, target_size)

    def start(self, batch: Batch) -> Decoder:
        """Decode all leaves at once, and return a decoder that hands them out in order."""
        return _Leaves(batch.labels.pad(self.label_logits(batch)))

    def read_states(self, batch: Batch) -> list[Tensor]:
        """Return the embeddings. Its other states belong to phrases, not to words."""
        return [self.embedding(batch.source.padded(self.device)[0])]

    def _trees(self, example: Example) -> tuple[Bracketing, Bracketing]:
        """Return the source's tree, with the marker joined at its root, and the target's."""
        if self._parsed:
            assert example.trees
            source, target = example.trees
        else:
            source, target = (right_branching(text.split()) for text in (example.source, example.target))
        return (source, example.marker) if example.marker else source, target

    def label_logits(self, batch: Batch) -> Tensor:
        """Return the logits at each label. The end token costs nothing, since the tree gives the length."""
        sources, targets = zip(*map(self._trees, batch.examples), strict=True)
        roots = self._encode(sources, self.embedding(to_device(batch.source.ids, self.device)))
        leaves, labels = self._decode(targets, roots, batch.labels.starts.tolist())
        is_end = torch.arange(self.head.out_features, device=self.device) == END
        ends = torch.where(is_end, 0.0, _IMPOSSIBLE).repeat(len(batch.labels.ids), 1)
        return ends.index_copy(0, labels, self.head(leaves).masked_fill(is_end, _IMPOSSIBLE))

    def _encode(self, trees: Sequence[Bracketing], states: Tensor) -> Tensor:
        """Compose the words' vectors, (tokens, size), and return the roots': (rows, size)."""
        levels: defaultdict[int, list[tuple[tuple[int, int], ...]]] = defaultdict(list)

        def place(tree: Bracketing) -> tuple[int, int]:
            """Add the node to its level, and return its height and its place there."""
            children = () if isinstance(tree, str) else tuple(map(place, tree))
            level = levels[height := 1 + max((child[0] for child in children), default=-1)]
            level.append(children)
            return height, len(level) - 1

        roots, offsets = list(map(place, trees)), [0]
        for height in range(1, len(levels)):
            offsets.append(len(states))
            pairs = self._index([offsets[low] + at for node in levels[height] for low, at in node])
            left, right = states.index_select(0, pairs).unflatten(0, (-1, 2)).unbind(1)
            states = torch.cat([states, self.composition(left, right)])
        return states.index_select(0, self._index([offsets[height] + at for height, at in roots]))

    def _decode(
        self, trees: Sequence[Bracketing], states: Tensor, starts: Sequence[int]
    ) -> tuple[Tensor, Tensor]:
        """Expand the roots' vectors. Return the leaves' vectors, and the index of each leaf's label."""
        nodes, leaves, labels = list(zip(trees, starts, strict=True)), [], []
        while True:
            at_leaf = [at for at, (tree, _) in enumerate(nodes) if isinstance(tree, str)]
            leaves.append(states.index_select(0, self._index(at_leaf)))
            labels += [nodes[at][1] for at in at_leaf]
            inner = [(at, tree, start) for at, (tree, start) in enumerate(nodes) if not isinstance(tree, str)]
            if not inner:
                return torch.cat(leaves), self._index(labels)
            parents = states.index_select(0, self._index([at for at, _, _ in inner]))
            nothing = parents.new_zeros(len(parents), 1)
            states = torch.cat([self.left(nothing, parents), self.right(nothing, parents)])
            nodes = [(left, start) for _, (left, _), start in inner]
            nodes += [(right, start + _size(left)) for _, (left, right), start in inner]

    def _index(self, values: Sequence[int]) -> Tensor:
        return to_device(torch.tensor(values, dtype=torch.int64), self.device)


def _size(tree: Bracketing) -> int:
    return 1 if isinstance(tree, str) else _size(tree[0]) + _size(tree[1])


class _Leaves(Decoder):
    def __init__(self, logits: Tensor) -> None:
        self._logits = logits  # (rows, positions still to come, words)

    def step(self, tokens: Tensor) -> Tensor:
        logits = self._logits[:, 0]
        self._logits = self._logits.roll(-1, 1)
        return logits

    def keep(self, rows: Tensor) -> None:
        self._logits = self._logits.index_select(0, rows)
