"""Minimal pairs: a good sentence and a bad one, of which a language model should prefer the good.

A pair is an example whose `source` is the bad sentence and whose `target` is the good one. A prediction is
the sentence that the model prefers, and is empty if it prefers neither.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from headstart.files.columns import Chosen
from headstart.files.examples import Examples
from headstart.files.faults import excerpt, fault
from headstart.files.pairs import advice, names_rows, pair_rows
from headstart.files.sheets import read_sheet
from headstart.infra.errors import InputError
from headstart.tasks.example import Example, Predicted
from headstart.tasks.scored import ScoredTask
from headstart.tasks.task import Judgement

if TYPE_CHECKING:
    from headstart.models.model import Model

_ROLES = {"good": "target", "bad": "source"}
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


class MinimalPairs(ScoredTask):
    """Minimal pairs in BLiMP's form, from a user's file."""

    name = "minimal-pairs"
    description = 'Your own minimal pairs, named in a study as pairs = "FILE"'
    headline = ("pair_accuracy",)

    def read(self, path: Path, columns: Chosen, **how: Any) -> Examples:
        """Return the pairs as they are written. `source` and `target` are refused, as they are easily swapped."""
        by_row = names_rows(columns)
        if by_row and not columns.keys() - {"good", "sentence", "item"}:
            rows = pair_rows(path, columns, how.get("encoding"))
            found = super().read(path, {"source": 1, "target": 2}, written=True, rows=rows, **how)
            bad, good = map(excerpt, found[0].sentences)
            found.summary = f"{len(found):,} pairs. First: good {good}, bad {bad}"
            return found
        if other := columns.keys() - _ROLES.keys():
            raise InputError(
                f"Minimal pairs have no {min(other)} column. Name their sentences as in "
                'columns = { good = "NAME", bad = "NAME" } (--columns good=NAME,bad=NAME). '
                'With one sentence in each row, good is "odd", "even" or "COLUMN=VALUE".'
            )
        roles = {role: columns.get(key, f"sentence_{key}") for key, role in _ROLES.items()}
        try:
            return super().read(path, roles, written=True, **how)
        except InputError:
            fix = ""
            with suppress(InputError):
                fix = advice(read_sheet(path, {}, how.get("encoding")))
            if fix and not ("good" in columns and "bad" in columns):
                raise fault(path, None, fix) from None
            raise

    def evaluate(self, model: "Model", rows: Sequence[Example]) -> list[Predicted]:
        """Return for each pair the sentence with the higher log-probability, or an empty text if they tie."""
        sentences = list(dict.fromkeys(text for pair in rows for text in (pair.target, pair.source)))
        scores = {each.text: each.log_prob for each in model.score_sentences(sentences, spaces=False)}
        found = []
        for pair in rows:
            good, bad = scores[pair.target], scores[pair.source]
            text = pair.target if good > bad else pair.source if bad > good else ""
            found.append(Predicted(pair, text, log_probs={"good": good, "bad": bad}))
        return found

    def annotate(self, example: Example) -> Example:
        """Turn BLiMP's keys into the tags `paradigm` and `phenomenon`."""
        if example.marker:
            raise InputError(
                f"{example.marker!r} was read as a task's marker, which pairs do not have. Rename its column."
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
        return replace(example, tags=tuple(kept))

    def cluster(self, example: Example) -> str:
        """Return the declared cluster, or else the paradigm: its pairs come from one template."""
        return example.cluster or next((tag for tag in example.tags if tag.startswith("paradigm=")), "")

    def choices(self, example: Example) -> Mapping[str, Sequence[str]]:
        """Return both sentences."""
        return {"pair_accuracy": (example.target, example.source)}

    def judge(self, example: Example, prediction: str) -> Judgement:
        """Score the preferred sentence. The two may differ in no more than a space, so nothing is normalised."""
        if example.source == example.target or not prediction:
            return Judgement({"pair_accuracy": 0.0}, "tie")
        category = {example.target: "correct", example.source: "prefers-bad"}.get(prediction, "other")
        return Judgement({"pair_accuracy": float(category == "correct")}, category)
