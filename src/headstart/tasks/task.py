"""What a task is: where its rows come from and how a prediction is judged."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pydantic import Field

from headstart.infra.errors import InputError
from headstart.infra.settings import Settings
from headstart.tasks.example import Example
from headstart.tasks.text import NORMALISATION, tokens

Splits = Mapping[str, Sequence[Example]]


class DataSettings(Settings):
    """Which rows a task has. A size left out means the task's own, or all the rows of a file."""

    seed: int = Field(default=0, ge=0)
    train_size: int | None = Field(default=None, gt=0)
    dev_size: int | None = Field(default=None, gt=0)
    test_size: int | None = Field(default=None, gt=0)
    gen_size: int | None = Field(default=None, gt=0)
    identity_share: float | None = Field(default=None, ge=0, lt=1)
    disambiguating: int = Field(default=0, ge=0)


@dataclass(frozen=True, slots=True)
class Judgement:
    """One prediction's scores from 0 to 1, and its leading error (`correct` if it has none).

    A metric that does not apply to the row is left out, and the row does not count towards its mean.
    """

    scores: Mapping[str, float]
    category: str


class Task:
    """A kind of problem. This base judges any pairs of texts; subclasses know a grammar or a corpus."""

    name = "plain"
    version = "1"
    description = "Any pairs of texts"
    normalisation = NORMALISATION
    generated = False
    """Whether `splits` draws rows to the sizes asked for. Fixed corpora are subsampled by the caller."""
    headline: tuple[str, ...] = ("exact_match",)
    """The metrics for the results table, the most important first."""
    markers: tuple[str, ...] = ()
    """The markers that the task's rows may carry."""

    def splits(self, settings: DataSettings) -> Splits:
        """The task's own rows by split: `train`, `dev` and those to evaluate."""
        return {}

    def annotate(self, example: Example) -> Example:
        """Add language, tags and rival outputs to a row read from a file, or raise `InputError`."""
        return example

    def tag_splits(self, splits: Splits) -> Splits:
        """Add the tags that depend on the final training rows, such as `seen`."""
        return splits

    def transform(self, sentence: str, rule: str | None = None) -> str:
        """Apply the correct rule, or the named rival."""
        raise InputError(
            f"{self.name} has no grammar, so no rule to apply. Choose a task such as question-en."
        )

    def judge(self, example: Example, prediction: str) -> Judgement:
        """Score any text, however broken, from the row alone."""
        predicted = tokens(prediction)
        correct = predicted == tokens(example.target)
        scores = {"exact_match": float(correct)}
        category = "correct" if correct else "other"
        for rule, output in example.rivals.items():
            followed = predicted == tokens(output)
            scores[rule.replace("-", "_")] = float(followed)
            if followed and category == "other":
                category = rule
        return Judgement(scores, category)
