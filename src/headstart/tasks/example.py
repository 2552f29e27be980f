"""One row of a task, and what a model made of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypeAlias, TypedDict

Bracketing: TypeAlias = "str | tuple[Bracketing, Bracketing]"
"""An unlabelled binary tree: a word, or a pair of trees."""


class Item(TypedDict):
    """One item of a test suite.

    Attributes:
        regions: Their names, by number.
        conditions: Each one's text in each region.
        factors: Each condition's level of each factor.
        formulas: The claims about the regions' surprisals.
        metric: How the surprisals of a region's tokens are combined, such as `sum`.
    """

    suite: str
    name: str
    regions: dict[str, str]
    conditions: dict[str, list[str]]
    factors: dict[str, dict[str, str]]
    formulas: list[str]
    metric: str


@dataclass(frozen=True, slots=True)
class Example:
    """A source and its correct target, as NFC text with single spaces between words.

    Text that a model only scores, such as a minimal pair, is as its file has it.

    Attributes:
        source: The input, without its marker.
        target: The correct output. In a syntax task, that of the hierarchical rule.
        marker: Which transformation is asked for, such as `quest` or `decl`. Empty if there is only one.
        language: A code such as `en` or `de`. Empty if unknown.
        tags: Labels by which scores are split, such as `rc-on-subject`.
        rivals: The output of each rival rule by its name, such as `move-first`.
        trees: Of the source and the target. Only a model that reads trees is given them.
        cluster: Shared by rows that are not independent, such as one item in several conditions.
        item: For a row of a test suite, whose source is only the first of its sentences.
        layout: The source with its own white space, if that has a line end or a tab, as in a dialogue.
    """

    source: str
    target: str
    marker: str = ""
    language: str = ""
    tags: tuple[str, ...] = ()
    rivals: Mapping[str, str] = field(default_factory=dict, hash=False)
    trees: tuple[Bracketing, Bracketing] | None = field(default=None, compare=False, repr=False)
    cluster: str = ""
    item: Item | None = field(default=None, hash=False)
    layout: str = ""

    @property
    def prompted(self) -> str:
        """The source as a language model is prompted with it. A layout lapses when the source is replaced."""
        return self.layout if self.layout and self.layout.split() == self.source.split() else self.source

    @property
    def sentences(self) -> list[str]:
        """Its source and its target, or its item in each condition."""
        if not self.item:
            return [self.source, self.target]
        return [" ".join(filter(None, regions)) for regions in self.item["conditions"].values()]


@dataclass(frozen=True, slots=True)
class Predicted:
    """What a model made of one example.

    Attributes:
        truncated: Whether the output reached the length limit. None if that is unknown.
        log_probs: Of the `target` and of each rival's output by rule, on rows where they differ. For a
            minimal pair, of the `good` sentence and of the `bad` one. For an item of a suite, of each
            region in each condition, such as `match_3`.
        controls: The same log-probabilities under each control of forced choice, such as `untrained`.
    """

    example: Example
    text: str
    truncated: bool | None = None
    log_probs: Mapping[str, float] = field(default_factory=dict)
    controls: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
