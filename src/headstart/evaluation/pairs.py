"""Which sentence of each minimal pair a language model prefers."""

import math
from collections.abc import Sequence

from headstart.infra.errors import HeadstartError
from headstart.models.model import Model, OnProgress, no_progress
from headstart.tasks.example import Example
from headstart.tasks.scoring import Predicted

_PAIRS_AT_ONCE = 2000


def prefer(model: Model, pairs: Sequence[Example], done: OnProgress = no_progress) -> list[Predicted]:
    """Return for each pair the sentence with the higher log-probability, or an empty text if they tie."""
    found = []
    for at in range(0, len(pairs), _PAIRS_AT_ONCE):
        part = pairs[at : at + _PAIRS_AT_ONCE]
        sentences = list(dict.fromkeys(text for pair in part for text in (pair.target, pair.source)))
        scores = dict(zip(sentences, model.score_sentences(sentences, lambda rows: done(0)), strict=True))
        if not all(map(math.isfinite, scores.values())):
            raise HeadstartError("The model gives a sentence a log-probability that is not finite.")
        for pair in part:
            good, bad = scores[pair.target], scores[pair.source]
            text = pair.target if good > bad else pair.source if bad > good else ""
            found.append(Predicted(pair, text, log_probs={"good": good, "bad": bad}))
        done(len(part))
    return found
