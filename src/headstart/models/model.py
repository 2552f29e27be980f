"""A model as evaluation sees it: text in, text out."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from headstart.models.scoring.scores import ScoredSentence
from headstart.tasks.example import Example

OnProgress = Callable[[int], None]
"""Called with the number of rows that have just been finished."""


def no_progress(rows: int) -> None:
    """Ignore a report of progress."""


@dataclass(frozen=True, slots=True)
class Generation:
    """One output. `truncated` says whether it reached the length limit, and is None if there is no limit."""

    text: str
    truncated: bool | None


class Model(ABC):
    """Any system that turns sources into outputs."""

    @abstractmethod
    def generate(
        self, examples: Sequence[Example], batch_size: int | None = None, done: OnProgress = no_progress
    ) -> list[Generation]:
        """Return the output for each source, in order."""

    def score(self, examples: Sequence[Example], done: OnProgress = no_progress) -> list[float]:
        """Return the log-probability of each example's target, if `can_score`."""
        raise NotImplementedError

    def score_sentences(
        self,
        sentences: Iterable[str],
        done: OnProgress = no_progress,
        *,
        spaces: bool = True,
        start: bool = True,
    ) -> Iterator[ScoredSentence]:
        """Yield each sentence's scores in order, if the model's kind has a `scoring_method`.

        Without `spaces`, which is quicker, a causal model's words are plain sums of their tokens. Without `start`,
        a causal checkpoint gets a start token only if its tokenizer adds one. If not, its first token scores 0.
        """
        raise NotImplementedError

    @property
    def can_score(self) -> bool:
        """Whether it gives the log-probability of any target."""
        return False

    def with_room_for(self, examples: Sequence[Example]) -> Self:
        """Return this model with an output limit that the examples' targets fit into."""
        return self

    def unknown_words(self, examples: Sequence[Example]) -> list[str]:
        """Return the source words that the model cannot read."""
        return []

    def unreadable(self, examples: Sequence[Example]) -> list[int]:
        """Return the numbers of the examples with a word that it cannot read or write."""
        return []

    def encode(self, examples: Sequence[Example]) -> Sequence[Example]:
        """Return the examples in the form that the other methods take most quickly."""
        return examples
