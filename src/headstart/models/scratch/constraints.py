"""What an output may not do, as the training rows show it: unbalance brackets, invent a name, or drop one."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from headstart.tasks.example import Example

_NEARLY_ALWAYS = 0.97  # corpora have a few faulty rows
_FEWEST_ROWS = 2


def _implying(pairs: Iterable[tuple[str, str]]) -> list[str]:
    """The words that are nearly always in the second text of a pair when they are in the first."""
    rows: Counter[str] = Counter()
    shared: Counter[str] = Counter()
    for first, second in pairs:
        rows.update(words := set(first.split()))
        shared.update(words.intersection(second.split()))
    return sorted(
        word for word, count in shared.items() if count >= max(_FEWEST_ROWS, _NEARLY_ALWAYS * rows[word])
    )


@dataclass(frozen=True)
class Constraints:
    """`grounded` words are written only if the source has them, and `required` ones whenever it has."""

    grounded: Sequence[str]
    required: Sequence[str]

    @classmethod
    def fit(cls, examples: Sequence[Example]) -> Self:
        return cls(
            _implying((example.target, example.source) for example in examples),
            _implying((example.source, example.target) for example in examples),
        )

    def barred(self, source: Collection[str], output: Sequence[str]) -> list[str]:
        """The words that may not come next."""
        return [word for word in self.grounded if word not in source] + [")"] * _is_closed(output)

    def may_end(self, source: Collection[str], output: Sequence[str]) -> bool:
        return _is_closed(output) and all(word in output for word in self.required if word in source)


def _is_closed(output: Sequence[str]) -> bool:
    return output.count("(") == output.count(")")
