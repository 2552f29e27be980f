"""The functions that a task's author wrote, called so that a mistake in one gets a clear message."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from headstart.infra.errors import InputError
from headstart.tasks.syntax.tree import Tree

Rule = Callable[[Tree], Sequence[str]]
"""Takes a sentence's tree and returns the words of the output."""
Variants = Callable[[Tree], Iterable[Sequence[str]]]
"""Takes a sentence's tree and returns other outputs that follow a rule equally well."""
Diagnosis = tuple[Mapping[str, float], str | None]
"""Further scores by name, and the name of the leading error or None."""
Result = TypeVar("Result")


@dataclass(frozen=True)
class Rules:
    """A task's correct rule and its rivals. The attributes not listed here are arguments of `GrammarTask`.

    Attributes:
        task: The task's name, for messages.
        functions: Every rule by name, the correct one first.
        correct: The rule that gives the targets.
        main_rivals: The rivals that agree with it in `train` and differ from it in `gen`.
        tag_function: Labels a tree's structure.
    """

    task: str
    functions: Mapping[str, Rule]
    correct: str
    main_rivals: Sequence[str]
    variants: Mapping[str, Variants]
    word_metric: str
    word_position: int | Callable[[Tree], int]
    tag_function: Callable[[Tree], Iterable[str]] | None
    diagnose: Callable[[Tree, Sequence[str]], Diagnosis] | None

    def apply(self, rule: str, tree: Tree) -> Sequence[str]:
        """Return the words of a rule's output."""
        return self._checked(call(self.functions[rule], tree, rule), rule)

    def text(self, rule: str, tree: Tree) -> str:
        """Return a rule's output as one string."""
        return " ".join(self.apply(rule, tree))

    def other_outputs(self, rule: str, tree: Tree) -> list[list[str]]:
        """Return the other outputs that count as following a rule. Most rules have none."""
        if rule not in self.variants:
            return []
        name = f"each variant of {rule}"
        outputs = call(lambda tree: list(self.variants[rule](tree)), tree, name)
        return [list(self._checked(words, name)) for words in outputs]

    def position(self, tree: Tree) -> int:
        """Return the position in the output that the one-word metric reads, from 0."""
        given = self.word_position
        position = call(given, tree, "word_position") if callable(given) else given
        if not isinstance(position, int) or position < 0:
            raise InputError(f"{self.task}: word_position must be a whole number from 0, not {position!r}.")
        return position

    def tags(self, tree: Tree, *, copied: bool) -> tuple[str, ...]:
        """Return a row's tags: `identity` or `transformed`, then the author's."""
        own = (call(self.tag_function, tree, "tags") or ()) if self.tag_function else ()
        return ("identity" if copied else "transformed", *([own] if isinstance(own, str) else own))

    def _checked(self, words: Sequence[str], name: str) -> Sequence[str]:
        if not isinstance(words, list | tuple) or set(map(type, words)) != {str}:
            raise InputError(f"{self.task}: {name} must return a list of words, not {words!r}.")
        return words


def call(function: Callable[[Tree], Result], tree: Tree, name: str) -> Result:
    """Run a function that the task's author wrote, and name the sentence if it fails."""
    try:
        return function(tree)
    except Exception as error:
        cause = error if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        raise InputError(f"The function for {name} failed on {' '.join(tree.words)!r}. {cause}") from error
