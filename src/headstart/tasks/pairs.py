"""Minimal pairs: a good sentence and a bad one, of which a language model should prefer the good.

A pair is an example whose `source` is the bad sentence and whose `target` is the good one. A prediction is
the sentence that the model prefers, and is empty if it prefers neither.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from headstart.files.columns import Chosen
from headstart.infra.errors import HeadstartError, InputError
from headstart.infra.validation import Table
from headstart.tasks.example import Example, Predicted
from headstart.tasks.task import Judgement, Task

if TYPE_CHECKING:
    from headstart.models.kinds import Kind
    from headstart.models.model import Model

PAIR_ROLES = {"good": "target", "bad": "source"}
"""The keys of the `columns` setting for pairs, and the roles that they stand for."""
_BLIMP_TAGS = {"uid": "paradigm", "linguistics-term": "phenomenon"}
_BLIMP_NOTES = (
    "pairid",
    "field",
    "simple-lm",
    "lexically-identical",
    "dependency-length",
    "one-prefix",
    "two-prefix",
)
_STRAIGHT = str.maketrans("‘’", "''")


class MinimalPairs(Task):
    """Minimal pairs in BLiMP's form, from a user's file."""

    name = "minimal-pairs"
    description = 'Your own minimal pairs, named in a study as pairs = "FILE"'
    normalisation = "none"
    headline = ("pair_accuracy",)
    trains = False
    sample_by_tag = True

    def columns(self, chosen: Chosen) -> Chosen:
        """Return the reader's roles. `source` and `target` are refused, as they are easily swapped."""
        if other := chosen.keys() - PAIR_ROLES.keys():
            raise InputError(
                f"Minimal pairs have no {min(other)} column. Name their sentences as in "
                'columns = { good = "NAME", bad = "NAME" } (--columns good=NAME,bad=NAME).'
            )
        return {role: chosen.get(key, f"sentence_{key}") for key, role in PAIR_ROLES.items()}

    def training_settings(self, given: Table) -> Table:
        """Take no steps. The two sentences of a pair can be closer than the rounding of bf16."""
        precision = {"precision": "fp32"} if given.get("precision", "auto") == "auto" else {}
        return given | precision | {"max_steps": 0, "keep_weights": False}

    def check_model(self, kind: "Kind") -> None:
        """Refuse a model that gives a sentence no probability."""
        if not kind.scores_sentences:
            raise InputError(
                "Minimal pairs need the probability of a whole sentence, and this model only answers a source. "
                'Use a causal language model: a checkpoint such as "EleutherAI/pythia-70m", or a "decoder" '
                "with pretrain."
            )

    def evaluate(self, model: "Model", rows: Sequence[Example]) -> list[Predicted]:
        """Return for each pair the sentence with the higher log-probability, or an empty text if they tie."""
        sentences = list(dict.fromkeys(text for pair in rows for text in (pair.target, pair.source)))
        scores, found = dict(zip(sentences, model.score_sentences(sentences), strict=True)), []
        if not all(map(math.isfinite, scores.values())):
            raise HeadstartError("The model gives a sentence a log-probability that is not finite.")
        for pair in rows:
            good, bad = scores[pair.target], scores[pair.source]
            text = pair.target if good > bad else pair.source if bad > good else ""
            found.append(Predicted(pair, text, log_probs={"good": good, "bad": bad}))
        return found

    def annotate(self, example: Example) -> Example:
        """Straighten every apostrophe, and turn BLiMP's keys into the tags `paradigm` and `phenomenon`."""
        if example.marker:
            raise InputError(
                f"{example.marker!r} was read as a task's marker, which pairs do not have. Rename its column, "
                "or if it ends the bad sentence, put a full stop after it."
            )
        tags = [tag.partition("=") for tag in example.tags]
        names = {name.replace("_", "-") for name, _, _ in tags}
        renamed = {old: new for old, new in _BLIMP_TAGS.items() if new not in names}
        notes = _BLIMP_NOTES if names >= _BLIMP_TAGS.keys() else ()
        kept = [
            renamed.get(key, name) + equals + value
            for name, equals, value in tags
            if not (key := name.replace("_", "-")).startswith(notes)
        ]
        # The reader straightens only those inside a word, which would set `boy's` against `boys’`.
        source, target = (text.translate(_STRAIGHT) for text in (example.source, example.target))
        return replace(example, source=source, target=target, tags=tuple(kept))

    def cluster(self, example: Example) -> str:
        """Return the declared cluster, or else the paradigm: its pairs come from one template."""
        return example.cluster or next((tag for tag in example.tags if tag.startswith("paradigm=")), "")

    def warnings(self, examples: Sequence[Example]) -> list[str]:
        """Warn of a linguist's judgement marks, which the model would read."""
        marked = [text for row in examples for text in (row.source, row.target) if text[0] in "*?#%"]
        if not marked:
            return []
        return [
            f"{len(marked):,} sentences begin with a judgement mark, such as {marked[0]!r}. The model reads the "
            "mark too, which makes the sentence far less likely. Remove the marks."
        ]

    def judge(self, example: Example, prediction: str) -> Judgement:
        """Score the preferred sentence. The two may differ in no more than a space, so nothing is normalised."""
        if example.source == example.target or not prediction:
            return Judgement({"pair_accuracy": 0.0}, "tie")
        category = {example.target: "correct", example.source: "prefers-bad"}.get(prediction, "other")
        return Judgement({"pair_accuracy": float(category == "correct")}, category)
