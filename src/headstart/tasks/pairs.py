"""Minimal pairs: a good sentence and a bad one, of which a language model should prefer the good.

A pair is an example whose `source` is the bad sentence and whose `target` is the good one. A prediction is
the sentence that the model prefers, and is empty if it prefers neither.
"""

from dataclasses import replace
from types import MappingProxyType

from headstart.tasks.example import Example
from headstart.tasks.task import Judgement, Task

_TAG_NAMES = {"uid": "paradigm", "linguistics_term": "phenomenon"}
_UNSCORED_KEYS = {"pairid", "field", "simple_lm_method", "lexically_identical", "dependency_length"}
_PREFIX_KEYS = ("one_prefix_", "two_prefix_")


class MinimalPairs(Task):
    """Minimal pairs in BLiMP's form, from a user's file."""

    name = "minimal-pairs"
    description = 'Your own minimal pairs, named in a study as pairs = "FILE"'
    normalisation = "none"
    headline = ("pair_accuracy",)
    minimal_pairs = True
    sample_by_tag = True
    columns = MappingProxyType({"source": "sentence_bad", "target": "sentence_good"})

    def annotate(self, example: Example) -> Example:
        """Turn BLiMP's keys into the tags `paradigm` and `phenomenon`, and drop its other keys."""
        tags = []
        for tag in example.tags:
            name, equals, value = tag.partition("=")
            key = name.replace("-", "_")
            if key not in _UNSCORED_KEYS and not key.startswith(_PREFIX_KEYS):
                tags.append(_TAG_NAMES.get(key, name) + equals + value)
        return replace(example, tags=tuple(tags))

    def judge(self, example: Example, prediction: str) -> Judgement:
        """Score the preferred sentence. The two may differ in no more than a space, so nothing is normalised."""
        if example.source == example.target or not prediction:
            return Judgement({"pair_accuracy": 0.0}, "tie")
        category = {example.target: "correct", example.source: "prefers-bad"}.get(prediction, "other")
        return Judgement({"pair_accuracy": float(category == "correct")}, category)
