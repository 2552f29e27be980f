"""Drawing single rows of each kind from a grammar: copies, training rows, `gen` and `challenge`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from random import Random

from headstart.infra.errors import InputError
from headstart.tasks.example import Example
from headstart.tasks.syntax.grammar import Grammar
from headstart.tasks.syntax.rules import Rules
from headstart.tasks.syntax.splits import Design, RowKind
from headstart.tasks.syntax.tree import Tree

# How many sentences are searched for an example to put in a message.
SEARCHED = 1000


@dataclass(frozen=True)
class RowSampler:
    """Draws sentences, and sorts them by whether the rules agree on them.

    Attributes:
        grammar: Generates all rows but those of `challenge`.
        challenge: Generates the rows of `challenge`, if the task has that split.
        same_word: Says whether `challenge` keeps a sentence although a main rival has the target's word.
        parse: Parses a sentence of either grammar.
        rules: The task's rules.
        identity_marker: Asks for a copy.
        marker: Asks for the transformation.
        language: A code such as `en`.
    """

    grammar: Grammar
    challenge: Grammar | None
    same_word: Callable[[Tree], bool] | None
    parse: Callable[[str], Tree]
    rules: Rules
    identity_marker: str
    marker: str
    language: str

    def design(self) -> Design:
        """Return the kinds of row that the splits are drawn from."""
        copies = RowKind(f"{self.language}/identity", "sentences to copy", self._copy, self._verify)
        gen = self._separating("gen", partial(self.grammar.sample, gen=True), self.rules.main_rivals)
        challenge = None
        if self.challenge:
            _, *rivals = self.rules.functions
            challenge = self._separating("challenge", self.challenge.sample, rivals)
        return Design([copies], self.transformed(), disambiguating=gen, gen=gen, challenge=challenge)

    def transformed(self, wanted: Callable[[Tree], bool] | None = None) -> RowKind:
        """Return the kind of row on which the correct rule and its main rivals agree.

        With `wanted`, only the sentences for which it returns True are kept.
        """
        rules = self.rules

        def draw(random: Random) -> Example | None:
            tree = self.grammar.sample(random)
            if wanted and not wanted(tree):
                return None
            target = rules.text(rules.correct, tree)
            for rule in rules.main_rivals:
                if rules.text(rule, tree) != target:
                    return None
            return self._row(tree, target, dict.fromkeys(rules.main_rivals, target))

        advice = (
            "Training needs sentences on which the correct rule and every rival in rules give the same"
            " output. Add such sentences to the grammar, or move a rival to extra_rivals."
        )
        meaning = "sentences on which all rules agree"
        return RowKind(f"{self.language}/transformed", meaning, draw, self._verify, lambda: advice)

    def _copy(self, random: Random) -> Example:
        tree = self.grammar.sample(random)
        text = " ".join(tree.words)
        return Example(text, text, self.identity_marker, self.language, self.rules.tags(tree, copied=True))

    def _separating(self, name: str, sample: Callable[[Random], Tree], stored: Sequence[str]) -> RowKind:
        """The kind of row on which each main rival has another word than the target at `word_position`."""
        rules = self.rules

        def draw(random: Random) -> Example | None:
            tree = sample(random)
            target, position = rules.apply(rules.correct, tree), rules.position(tree)
            if position >= len(target):
                raise InputError(
                    f"{rules.task}: word_position {position} is past the end of {' '.join(target)!r}."
                )
            outputs = {rule: rules.apply(rule, tree) for rule in stored}
            same = any(
                target[position] in outputs[rule][position : position + 1] for rule in rules.main_rivals
            )
            if same and not (name == "challenge" and self.same_word and self.same_word(tree)):
                return None
            return self._row(tree, " ".join(target), {rule: " ".join(outputs[rule]) for rule in stored})

        meaning = "sentences on which the rules differ at word_position"
        return RowKind(f"{self.language}/{name}", meaning, draw, self._verify, partial(self._advice, sample))

    def _advice(self, sample: Callable[[Random], Tree]) -> str:
        """Say whether `word_position` or the grammar keeps the rules from being told apart."""
        rules, random = self.rules, Random(0)
        for _ in range(SEARCHED):
            tree = sample(random)
            target, position = rules.text(rules.correct, tree), rules.position(tree)
            outputs = {rule: rules.text(rule, tree) for rule in rules.main_rivals}
            if target in outputs.values():
                continue
            word = target.split()[position : position + 1]
            for rule, output in outputs.items():
                if output.split()[position : position + 1] == word:
                    return (
                        f"{rules.correct} gives {target!r} and {rule} gives {output!r}, which have the same"
                        f" word at word_position {position}. Set word_position to a word in which the"
                        " outputs differ, counting from 0."
                    )
        return (
            f"Add sentences on which the output of {rules.correct} differs from that of"
            f" {' and '.join(rules.main_rivals)}, or check the rules."
        )

    def _row(self, tree: Tree, target: str, rivals: Mapping[str, str]) -> Example:
        tags = self.rules.tags(tree, copied=False)
        return Example(" ".join(tree.words), target, self.marker, self.language, tags, rivals)

    def _verify(self, row: Example) -> None:
        task = self.rules.task
        try:
            tree = self.parse(row.source)
        except InputError as error:
            self.grammar.try_parse(row.source)  # If parsing passed a limit, this raises that error alone.
            raise InputError(f"{task}: Gen must make only ordinary sentences, but {error}") from error
        if row.marker == self.marker:
            for rule, drawn in {self.rules.correct: row.target, **row.rivals}.items():
                if (parsed := self.rules.text(rule, tree)) != drawn:
                    raise InputError(
                        f"{task}: {row.source!r} has two trees, for which {rule} gives {drawn!r} and"
                        f" {parsed!r}. Change the grammar so that only one of them remains."
                    )
