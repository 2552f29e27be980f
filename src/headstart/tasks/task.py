"""What a task is: where its rows come from and how a prediction is judged."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from pydantic import Field

from headstart.files.columns import ROLES, Chosen
from headstart.files.examples import Examples, read_examples
from headstart.infra.errors import InputError
from headstart.infra.settings import Settings
from headstart.infra.text import NORMALISATION, tokens
from headstart.infra.validation import Table
from headstart.tasks.dependencies import Dependencies
from headstart.tasks.example import Bracketing, Example, Predicted
from headstart.tasks.rules.choice import chosen_rules, words_of

if TYPE_CHECKING:
    from headstart.models.kinds import Kind
    from headstart.models.model import Model

Splits = Mapping[str, Sequence[Example]]
TARGET = "target"
"""The name of the correct output, and of the correct rule where a task gives it none."""


class DataSettings(Settings):
    """The settings that choose a task's rows. A size left out means the task's own, or all the rows of a file."""

    seed: int = Field(default=0, ge=0)
    train_size: int | None = Field(default=None, gt=0)
    dev_size: int | None = Field(default=None, gt=0)
    test_size: int | None = Field(default=None, gt=0)
    gen_size: int | None = Field(default=None, gt=0)
    challenge_size: int | None = Field(default=None, gt=0)
    dev_in_train: bool = False
    identity_share: float | None = Field(default=None, ge=0, lt=1)
    disambiguating: int = Field(default=0, ge=0)


@dataclass(frozen=True, slots=True)
class Judgement:
    """One prediction's scores from 0 to 1, and its leading error (`correct` if it has none).

    A metric that does not apply to the row is left out, and the row does not count towards its mean.

    Attributes:
        tree: The source's tree as brackets around labels, if the task has a grammar.
        other_rivals: The outputs of the rivals that the row does not hold itself.
        group: Such as a suite. A score is the mean of the groups' means, whatever their sizes.
    """

    scores: Mapping[str, float]
    category: str
    tree: str = ""
    other_rivals: Mapping[str, str] = field(default_factory=dict)
    group: str = ""


class RegionScore(NamedTuple):
    """The surprisal in bits of one region of one item in one condition.

    Attributes:
        tested: Whether a formula names the region.
        factors: The condition's level of each factor, as a JSON object.
    """

    suite: str
    item: str
    condition: str
    region: str
    position: int
    text: str
    surprisal: float
    tested: bool
    factors: str


def metric_name(rule: str) -> str:
    """Return the name of the metric that counts outputs that follow a rule, such as `move_first`."""
    return rule.replace("-", "_")


def judge_choice(
    rule: str, example: Example, rivals: Mapping[str, str], prediction: str, followed: Sequence[str] = ()
) -> Judgement:
    """Score whose choice a prediction makes, and name what it is if it is wrong. `rule` is the correct one.

    A prediction makes the choice of each rival that it has `followed`, even in a variant of that rival's output.
    """
    scores, category = {}, "other"
    if any(output != example.target for output in rivals.values()):
        outputs = {**rivals, rule: example.target}
        chosen = chosen_rules(example.source, outputs, prediction).union(followed)
        scores = {f"{metric_name(name)}_choice": float(name in chosen) for name in outputs}
        category = "right-choice" if rule in chosen else next(filter(chosen.__contains__, rivals), category)
        if len({outputs[name] for name in chosen}) > 1:
            category = "ambiguous"
    if rivals and category == "other" and words_of(prediction) == words_of(example.source):
        category = "unchanged"
    return Judgement(scores, category)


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
    held_out = 0
    """How many of the task's own train rows become `dev` if it has no dev split and no `dev_size`."""
    sample_by_tag = False
    """Whether a sample of fixed rows keeps each tag's share."""
    trains = True
    """Whether models are trained to answer its sources. If not, `evaluate` only asks them to score text."""
    rule = ""
    """The name of the rule that gives the targets, such as `move-main`. Empty if there is none."""
    rivals: tuple[str, ...] = ()
    """The names of the rival rules that the task can apply itself. Rows from a file may bring others."""

    def splits(self, settings: DataSettings) -> Splits:
        """Return the task's own rows by split: `train`, `dev` and those to evaluate."""
        return {}

    def read(self, path: Path, columns: Chosen, **how: Any) -> Examples:
        """Return the rows of a file, given a study's `columns` setting and the other arguments of `read_examples`."""
        if other := columns.keys() - ROLES:
            raise InputError(
                f"{self.name} has no column {min(other)}. "
                "For minimal pairs or a suite, add --task minimal-pairs or --task suite. "
                "In a study, use pairs or suite."
            )
        return read_examples(path, markers=self.markers, annotate=self.annotate, columns=columns, **how)

    def training_settings(self, given: Table) -> Table:
        """Return the study's `[train]` settings with this task's requirements."""
        return given

    def check_model(self, kind: "Kind") -> None:
        """Raise `InputError` if models of this kind cannot be evaluated on it."""

    def evaluate(self, model: "Model", rows: Sequence[Example]) -> list[Predicted]:
        """Return what the model makes of each row."""
        outputs = model.with_room_for(rows).generate(rows)
        return [Predicted(row, each.text, each.truncated) for row, each in zip(rows, outputs, strict=True)]

    def annotate(self, example: Example) -> Example:
        """Add language, tags and rival outputs to a row read from a file, or raise `InputError`."""
        return example

    def warnings(self, examples: Sequence[Example]) -> list[str]:
        """Return what a user should know of how the rows of a file will be scored."""
        return []

    def tag_splits(self, splits: Splits) -> Splits:
        """Add the tags that depend on the final training rows, such as `seen`."""
        return splits

    def cluster(self, example: Example) -> str:
        """Return the name of the group of rows with which a row is resampled, or nothing if it stands alone."""
        return example.cluster

    def choices(self, example: Example) -> Mapping[str, Sequence[str]]:
        """Return for each metric that is a choice among texts those texts, the right one first."""
        return {}

    def surprisals(self, predicted: Predicted) -> Sequence[RegionScore]:
        """Return the surprisal of each region of a row, if it has regions."""
        return ()

    def transform(self, sentence: str, rule: str | None = None) -> str:
        """Apply the correct rule, or the named rival, to a sentence."""
        raise InputError(
            f"{self.name} has no grammar, so no rule to apply. Choose a task such as question-en."
        )

    def rival_outputs(self, example: Example) -> Mapping[str, str]:
        """Return every rival rule's output for a row, by rule name. A row that asks for a copy has none."""
        return example.rivals

    def trees(self, example: Example) -> tuple[Bracketing, Bracketing] | None:
        """Return binary trees of the source and the target, or None if the task has no trees.

        The leaves are the words of `example.source.split()` and of `example.target.split()`.
        """
        return None

    def source_tree(self, example: Example) -> Bracketing:
        """Return a binary tree of the source alone, or raise `InputError` if the task has none."""
        if trees := self.trees(example):
            return trees[0]
        raise InputError(
            f"This task has no parse tree for {example.source!r}. "
            "Use a task with a grammar, or give yours a method `source_tree`."
        )

    def dependencies(self, example: Example) -> Dependencies:
        """Return the source's dependency tree, or raise `InputError` if the task has none."""
        raise InputError("This task has no grammar, so its sentences have no tree to look for.")

    def judge(self, example: Example, prediction: str) -> Judgement:
        """Score a prediction against its row. Any text is accepted, however broken.

        Each rival rule gets three metrics: `<rival>_exact` for the whole output, `<rival>_choice`, and
        `<rival>`, which a subclass may narrow to one word.
        """
        predicted, rivals = tokens(prediction), self.rival_outputs(example)
        scores = {"exact_match": float(predicted == tokens(example.target))}
        for rule, output in rivals.items():
            scores[metric_name(rule)] = scores[f"{metric_name(rule)}_exact"] = float(
                predicted == tokens(output)
            )
        choice = judge_choice(self.rule or TARGET, example, rivals, prediction)
        return Judgement({**scores, **choice.scores}, "correct" if scores["exact_match"] else choice.category)
