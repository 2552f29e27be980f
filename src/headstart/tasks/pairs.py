"""Minimal pairs: a good sentence and a bad one, of which a language model should prefer the good.

A pair is an example whose `source` is the bad sentence and whose `target` is the good one. A prediction is
the sentence that the model prefers, and is empty if it prefers neither.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from headstart.files.columns import Chosen
from headstart.files.examples import Examples
from headstart.files.lines import clean
from headstart.infra.errors import InputError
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
_TYPING: dict[str, Callable[[str], bool]] = {
    "curly quotes": lambda text: not set("‘’“”").isdisjoint(text),
    "unusual spaces or invisible characters": lambda text: (
        clean(text) != text and clean(bare := text.replace("’", "'")) != bare
    ),
}


def overlooked(items: Sequence[Sequence[str]]) -> list[str]:
    """Warn of judgement marks, and of items whose sentences were typed in different ways."""
    found = []
    if marked := [text for texts in items for text in texts if text.startswith(tuple("*?#%"))]:
        found.append(
            f"{len(marked):,} sentences begin with a judgement mark, such as {marked[0]!r}. The model reads the "
            "mark too, which makes the sentence far less likely. Remove the marks."
        )
    for what, has in _TYPING.items():
        if uneven := [next(filter(has, texts)) for texts in items if 0 < sum(map(has, texts)) < len(texts)]:
            found.append(
                f"{len(uneven):,} items have {what} in only some of their sentences, such as {uneven[0]!a}. "
                "Sentences are scored as they are written, so correct this unless it is what you test."
            )
    return found


class MinimalPairs(Task):
    """Minimal pairs in BLiMP's form, from a user's file."""

    name = "minimal-pairs"
    description = 'Your own minimal pairs, named in a study as pairs = "FILE"'
    normalisation = "none"
    headline = ("pair_accuracy",)
    trains = False
    sample_by_tag = True

    def read(self, path: Path, columns: Chosen, **how: Any) -> Examples:
        """Return the pairs as they are written. `source` and `target` are refused, as they are easily swapped."""
        if other := columns.keys() - PAIR_ROLES.keys():
            raise InputError(
                f"Minimal pairs have no {min(other)} column. Name their sentences as in "
                'columns = { good = "NAME", bad = "NAME" } (--columns good=NAME,bad=NAME).'
            )
        roles = {role: columns.get(key, f"sentence_{key}") for key, role in PAIR_ROLES.items()}
        return super().read(path, roles, written=True, **how)

    def training_settings(self, given: Table) -> Table:
        """Take no steps. The two sentences of a pair can be closer than the rounding of bf16."""
        precision = {"precision": "fp32"} if given.get("precision", "auto") == "auto" else {}
        return given | precision | {"max_steps": 0, "keep_weights": False}

    def check_model(self, kind: "Kind") -> None:
        """Refuse a model that gives a sentence no score."""
        kind.check_scoring()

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

    def warnings(self, examples: Sequence[Example]) -> list[str]:
        """Warn of what the model reads and a person overlooks."""
        return overlooked([(row.target, row.source) for row in examples])

    def judge(self, example: Example, prediction: str) -> Judgement:
        """Score the preferred sentence. The two may differ in no more than a space, so nothing is normalised."""
        if example.source == example.target or not prediction:
            return Judgement({"pair_accuracy": 0.0}, "tie")
        category = {example.target: "correct", example.source: "prefers-bad"}.get(prediction, "other")
        return Judgement({"pair_accuracy": float(category == "correct")}, category)
