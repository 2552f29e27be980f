"""A poverty-of-the-stimulus task, made from a grammar, a correct rule and its rivals."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from random import Random
from typing import TypeVar

from headstart.infra.errors import InputError, suggest
from headstart.tasks.example import Bracketing, Example
from headstart.tasks.syntax.brackets import with_words
from headstart.tasks.syntax.grammar import Grammar, uncapitalised
from headstart.tasks.syntax.splits import Design, RowKind, draw_splits
from headstart.tasks.syntax.tree import Tree
from headstart.tasks.task import DataSettings, Judgement, Splits, Task
from headstart.tasks.text import tokens

Rule = Callable[[Tree], Sequence[str]]
Diagnosis = tuple[Mapping[str, float], str | None]
Result = TypeVar("Result")

# Enough for every evaluation split of a full-size task, which is judged again at each checkpoint.
CACHED_PARSES = 1 << 15


class GrammarTask(Task):
    """Trains on sentences where all rules agree, and tests on those where a single word tells them apart.

    Args:
        name: The task's name in results.
        grammar: Generates the sources, and parses those read from files.
        rules: Functions from a tree to the output's words, by name. The first is correct; the rest are
            its rivals.
        marker: Asks for the transformation.
        word_metric: The name of the metric that looks at the one telling word.
        word_position: Where that word stands in the output, from 0, or a function from the tree to that.
        identity_marker: Asks for a copy.
        tags: Labels a tree's structure.
        diagnose: Takes a transformed row's tree and the predicted words. Gives further scores, and the
            name of the leading error or None.
        language: A code such as `en`.
        version: Recorded with every score. Change it when the grammar or a rule changes.
        description: One line for listings.
    """

    generated = True

    def __init__(
        self,
        name: str,
        grammar: Grammar,
        *,
        rules: Mapping[str, Rule],
        marker: str,
        word_metric: str,
        word_position: int | Callable[[Tree], int],
        identity_marker: str = "decl",
        tags: Callable[[Tree], Iterable[str]] | None = None,
        diagnose: Callable[[Tree, Sequence[str]], Diagnosis] | None = None,
        language: str = "",
        version: str = "1",
        description: str = "",
        extra_rivals: Mapping[str, Rule] | None = None,
        variants: Mapping[str, Callable[[Tree], Iterable[Sequence[str]]]] | None = None,
        brackets: Callable[[Tree], tuple[Bracketing, Bracketing]] | None = None,
    ) -> None:
        if len(rules) < 2:
            raise InputError(f"{name}: rules needs the correct rule first, then at least one rival.")
        if marker == identity_marker or not all(re.fullmatch(r"\w+", m) for m in (marker, identity_marker)):
            raise InputError(f"{name}: marker and identity_marker must be two different single words.")
        self.name, self.version, self.description = name, version, description
        self.grammar, self.rules, self.language = grammar, {**rules, **(extra_rivals or {})}, language
        self._correct, *self._rivals = rules
        self.rule, self.rivals = self._correct, tuple(self.rules)[1:]
        self._variants, self._brackets = variants or {}, brackets
        self.markers = (identity_marker, marker)
        self.headline = ("exact_match", word_metric, *map(_metric, self._rivals))
        if len(set(self.headline)) < len(self.headline):
            raise InputError(f"{name}: two metrics share a name in {self.headline}. Rename one.")
        self._identity_marker, self._marker = identity_marker, marker
        self._word_metric, self._word_position = word_metric, word_position
        self._tags, self._diagnose = tags, diagnose
        self._parse = lru_cache(CACHED_PARSES)(grammar.parse)

    def transform(self, sentence: str, rule: str | None = None) -> str:
        """Apply the correct rule, or the named one. A sentence with the identity marker is copied."""
        if rule is not None and rule not in self.rules:
            raise InputError(f"{self.name} has no rule {rule!r}. {suggest(rule, self.rules)}")
        words, marker = tokens(sentence), self._marker
        if words and words[-1] in self.markers:
            marker = words.pop()
        elif words[1:2] == [":"] and words[0] in self.markers:
            marker, _, *words = words
        tree = self.grammar.parse(" ".join(words))
        return " ".join(self._apply(rule or self._correct, tree) if marker == self._marker else tree.words)

    def splits(self, settings: DataSettings) -> Splits:
        return draw_splits(self.design(), settings)

    def annotate(self, example: Example) -> Example:
        if example.marker and example.marker not in self.markers:
            fix = suggest(example.marker, self.markers)
            raise InputError(f"{self.name} has no marker {example.marker!r}. {fix}")
        tree = self._parse(example.source)
        copied = self._is_identity(example)
        return replace(
            example,
            language=example.language or self.language,
            tags=tuple(dict.fromkeys((*example.tags, *self._tags_of(tree, copied)))),
            rivals=example.rivals if copied else self._rivals_of(example, tree, self._rivals),
        )

    def rival_outputs(self, example: Example) -> Mapping[str, str]:
        if self._is_identity(example):
            return {}
        return self._rivals_of(example, self._parse(example.source), self.rivals)

    def trees(self, example: Example) -> tuple[Bracketing, Bracketing] | None:
        if self._brackets is None:
            return None
        source, target = _call(self._brackets, self._parse(example.source), "brackets")
        target = source if self._is_identity(example) else target
        return with_words(source, example.source), with_words(target, example.target)

    def judge(self, example: Example, prediction: str) -> Judgement:
        predicted, target = tokens(prediction), tokens(example.target)
        tree = self._parse(example.source)
        position = self._position(tree)
        word = predicted[position : position + 1]
        right_word = bool(word) and word == target[position : position + 1]
        scores = {"exact_match": float(predicted == target), self._word_metric: float(right_word)}
        plain = _plain(predicted, tree)

        # The first category that applies leads.
        categories: list[str | None] = []
        if predicted == target:
            categories.append("correct")
        elif not predicted:
            categories.append("empty")
        elif plain == _plain(target, tree):
            categories.append("capitalisation")
        if self._is_identity(example):
            return Judgement(scores, next(filter(None, categories), "not-copied"))

        by_word, extra = [], []
        for rule, text in self._rivals_of(example, tree, self.rivals).items():
            output = tokens(text)
            forms = [output]
            if rule in self._variants:
                forms += map(list, self._variants[rule](tree))
            scores[_metric(rule)] = float(
                bool(word) and any(word == f[position : position + 1] for f in forms)
            )
            scores[f"{_metric(rule)}_exact"] = float(predicted in forms)
            leading = rule in example.rivals or rule in self._rivals
            if plain == _plain(output, tree):
                (categories if leading else extra).append(rule)
            elif leading and word and word == output[position : position + 1] and not right_word:
                by_word.append(rule)
        if self._diagnose:
            further, category = self._diagnose(tree, plain)
            scores.update(further)
            categories.append(category)
        return Judgement(scores, next(filter(None, categories + by_word + extra), "other"))

    def design(self) -> Design:
        """The kinds of row that the splits are drawn from."""

        def kind(name: str, meaning: str, draw: Callable[[Random], Example | None]) -> RowKind:
            return RowKind(f"{self.language}/{name}", meaning, draw, self._verify)

        gen = kind("gen", f"sentences where {self._word_metric} tells the rules apart", self._draw_gen)
        return Design(
            identity=[kind("identity", "sentences to copy", self._draw_identity)],
            transformed=kind("transformed", "sentences on which all rules agree", self._draw_ambiguous),
            disambiguating=gen,
            gen=gen,
        )

    def _draw_identity(self, random: Random) -> Example:
        tree = self.grammar.sample(random)
        text = " ".join(tree.words)
        return Example(text, text, self._identity_marker, self.language, self._tags_of(tree, copied=True))

    def _draw_ambiguous(self, random: Random) -> Example | None:
        tree = self.grammar.sample(random)
        target = " ".join(self._apply(self._correct, tree))
        for rule in self._rivals:
            if " ".join(self._apply(rule, tree)) != target:
                return None
        return self._row(tree, target, dict.fromkeys(self._rivals, target))

    def _draw_gen(self, random: Random) -> Example | None:
        tree = self.grammar.sample(random, gen=True)
        target, position = self._apply(self._correct, tree), self._position(tree)
        if position >= len(target):
            raise InputError(
                f"{self.name}: word_position {position} is past the end of {' '.join(target)!r}."
            )
        rivals = {rule: self._apply(rule, tree) for rule in self._rivals}
        if any(target[position] in output[position : position + 1] for output in rivals.values()):
            return None
        return self._row(tree, " ".join(target), {rule: " ".join(words) for rule, words in rivals.items()})

    def _row(self, tree: Tree, target: str, rivals: Mapping[str, str]) -> Example:
        tags = self._tags_of(tree, copied=False)
        return Example(" ".join(tree.words), target, self._marker, self.language, tags, rivals)

    def _verify(self, row: Example) -> None:
        try:
            tree = self.grammar.parse(row.source)
        except InputError as error:
            raise InputError(f"{self.name}: Gen must make only ordinary sentences, but {error}") from error
        if row.marker == self._marker:
            for rule, drawn in {self._correct: row.target, **row.rivals}.items():
                if (parsed := " ".join(self._apply(rule, tree))) != drawn:
                    raise InputError(
                        f"{self.name}: {row.source!r} has two trees, for which {rule} gives {drawn!r} and"
                        f" {parsed!r}. Change the grammar so that only one of them remains."
                    )

    def _apply(self, rule: str, tree: Tree) -> Sequence[str]:
        words = _call(self.rules[rule], tree, rule)
        if not isinstance(words, list | tuple) or set(map(type, words)) != {str}:
            raise InputError(f"{self.name}: {rule} must return a list of words, not {words!r}.")
        return words

    def _position(self, tree: Tree) -> int:
        given = self._word_position
        position = _call(given, tree, "word_position") if callable(given) else given
        if not isinstance(position, int) or position < 0:
            raise InputError(f"{self.name}: word_position must be a whole number from 0, not {position!r}.")
        return position

    def _tags_of(self, tree: Tree, copied: bool) -> tuple[str, ...]:
        own = (_call(self._tags, tree, "tags") or ()) if self._tags else ()
        return ("identity" if copied else "transformed", *([own] if isinstance(own, str) else own))

    def _is_identity(self, example: Example) -> bool:
        if example.marker:
            return example.marker == self._identity_marker
        return tokens(example.source) == tokens(example.target)

    def _rivals_of(self, example: Example, tree: Tree, rules: Iterable[str]) -> dict[str, str]:
        """The row's own rival outputs, and for the other rules outputs that start as its target does."""
        rivals = dict(example.rivals)
        for rule in rules:
            if rule not in rivals:
                text = " ".join(self._apply(rule, tree))
                typed = example.target[:1].isupper() and self._apply(self._correct, tree)[0][:1].islower()
                rivals[rule] = text[:1].upper() + text[1:] if typed else text
        return rivals


def _call(function: Callable[[Tree], Result], tree: Tree, name: str) -> Result:
    """Run a function that the task's author wrote, and name the sentence if it fails."""
    try:
        return function(tree)
    except Exception as error:
        cause = error if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        raise InputError(f"The function for {name} failed on {' '.join(tree.words)!r}. {cause}") from error


def _metric(rule: str) -> str:
    return rule.replace("-", "_")


def _plain(words: list[str], tree: Tree) -> list[str]:
    """The words without a sentence-initial capital, unless the source spells that word with one."""
    return words if not words or words[0] in tree.words else [uncapitalised(words[0]), *words[1:]]
