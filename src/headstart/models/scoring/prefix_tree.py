"""Causal scoring that computes each shared beginning once.

The sentences form a tree, whose nodes are laid out depth first and cut into rows of one width. A row begins with
the ancestors of its first node. A node's depth is its position, and it attends to its ancestors alone.
"""

import os
import random
from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from headstart.models.network import Network
from headstart.models.scoring.questions import Questions, Row

Ids = tuple[int, ...]

_WIDTHS = 128, 512
"""A sentence goes into the narrowest rows that are twice its length. A longer one is read alone."""
_ROWS_TO_PAY = 4
"""With fewer, the self-check would cost more than the tree saves."""
_TOLERANCE = 2e-3
"""As a share of the spread of the log-probabilities, which is small where the weights are random."""


def ask_next_tokens(
    questions: Questions, network: Network, sentences: Sequence[Ids], known: int
) -> dict[Ids, list[int]]:
    """Ask for each token of each sentence after its first `known`, and return the numbers of the answers."""
    left, asked = sorted(set(sentences)), dict[Ids, list[int]]()
    for widest in _WIDTHS if network.takes_trees else ():
        width = min(widest, network.max_positions or widest)
        short = [each for each in left if len(each) - 1 <= width // 2]
        check = partial(_tree_is_exact, network, width, short)
        if sum(map(len, short)) >= _ROWS_TO_PAY * width and network.allows(f"tree of {width}", check):
            asked |= _ask_in_tree(questions, short, known, width)
            left = [each for each in left if each not in asked]
    return asked | _ask_alone(questions, left, known)


def ancestor_bias(depths: Tensor, dtype: torch.dtype) -> Tensor:
    """Return what lets each node attend to itself and its ancestors: (rows, width) -> (rows, 1, width, width).

    An earlier node is an ancestor if all that came since are deeper.
    """
    columns = torch.arange(width := depths.shape[1], device=depths.device)
    since = torch.where(columns[:, None] > columns, depths[:, :, None], width).cummin(1).values
    seen = (columns[:, None] >= columns) & (since > depths[:, None])
    return torch.where(seen, 0.0, torch.finfo(dtype).min).to(dtype)[:, None]


def _ask_alone(questions: Questions, sentences: Sequence[Ids], known: int) -> dict[Ids, list[int]]:
    asked = {}
    for ids in sentences:
        ask = questions.about(Row(ids[:-1]))
        asked[ids] = [ask(at - 1, ids[at]) for at in range(known, len(ids))]
    return asked


def _ask_in_tree(
    questions: Questions, sentences: Sequence[Ids], known: int, width: int
) -> dict[Ids, list[int]]:
    """`sentences` are sorted, so each shares the most with the one before it."""
    rows: list[list[tuple[int, int]]] = [[]]  # each node's token and depth
    paths: list[list[tuple[int, int]]] = [[]]  # the row and column of each node of each sentence
    previous: Ids = ()
    for ids in sentences:
        path = paths[-1][: len(os.path.commonprefix([previous, ids[:-1]]))]  # noqa: RUF071  # of any sequences
        for depth in range(len(path), len(ids) - 1):
            if len(rows[-1]) == width:
                rows.append(list(zip(ids, range(depth), strict=False)))
            path.append((len(rows) - 1, len(rows[-1])))
            rows[-1].append((ids[depth], depth))
        paths.append(path)
        previous = ids[:-1]
    asks = [questions.about(Row(*zip(*row, strict=True))) for row in rows]
    return {
        ids: [
            asks[row](column, token)
            for (row, column), token in zip(path[known - 1 :], ids[known:], strict=True)
        ]
        for ids, path in zip(sentences, paths[1:], strict=True)
    }


def _tree_is_exact(network: Network, width: int, sentences: Sequence[Ids]) -> bool:
    """Return whether a tree of this width gives what each sentence gives alone.

    A model fails if it takes distances from the columns, as ALiBi does, or has a window that the mask replaces.
    So the tree has a sentence of the greatest length, and branches at the far end of a row from their ancestors.
    """
    pool, draw = [token for ids in sentences for token in ids], random.Random(0).choices
    longest = tuple(draw(pool, k=width // 2 + 1))
    probe = sorted([longest, *(longest[:depth] + tuple(draw(pool, k=width // 4 + 2)) for depth in (2, 1, 1))])
    questions = Questions()
    ways = _ask_alone(questions, probe, 1), _ask_in_tree(questions, probe, 1, width)
    answers = questions.answer(network)
    alone, shared = (torch.tensor([answers[at].log_prob for ids in probe for at in way[ids]]) for way in ways)
    return bool((alone - shared).abs().max() <= _TOLERANCE * alone.std())
