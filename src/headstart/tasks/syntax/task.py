"""A poverty-of-the-stimulus task, made from a grammar, a correct rule and its rivals."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

from headstart.infra.errors import InputError, suggest
from headstart.infra.text import tokens
from headstart.tasks.dependencies import Dependencies
from headstart.tasks.example import Bracketing, Example
from headstart.tasks.syntax.brackets import binarised, with_words
from headstart.tasks.syntax.grammar import Grammar
from headstart.tasks.syntax.heads import dependencies
from headstart.tasks.syntax.judging import judge
from headstart.tasks.syntax.rows import RowSampler
from headstart.tasks.syntax.rules import Diagnosis, Rule, Rules, Variants, call
from headstart.tasks.syntax.splits import Design, draw_splits
from headstart.tasks.syntax.tree import Tree
from headstart.tasks.task import DataSettings, Judgement, Splits, Task, metric_name

# Enough for every evaluation split of a full-size task, which is judged again at each checkpoint.
CACHED_PARSES = 1 << 15


class _CachedParser:
    """Keeps recent parses. Unlike a bare `lru_cache`, it can be sent to another process."""

    def __init__(self, parse: Callable[[str], Tree]) -> None:
        self._parse, self._cached = parse, lru_cache(CACHED_PARSES)(parse)

    def __call__(self, sentence: str) -> Tree:
        return self._cached(sentence)

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self._parse,)


class GrammarTask(Task):
    """A task that trains on sentences where the rules agree, and tests on sentences where they differ.

    Args:
        name: The task's name in results.
        grammar: Generates the sources, and parses those read from files.
        rules: Functions from a tree to the output's words, by name. The first is correct. The rest are its
            main rivals, which agree with it in `train` and differ from it in `gen`. A rival `move-first` gets
            the metrics `move_first`, `move_first_exact` and `move_first_choice`.
        marker: The word that asks for the transformation.
        word_metric: The name of the metric that reads one word of the output.
        word_position: Where that word stands in the output, from 0, or a function from the tree to that.
            In `gen` and `challenge`, every main rival differs from the target there.
        identity_marker: The word that asks for a copy.
        tags: Takes a tree and returns its tags. Scores are also given for each tag.
        diagnose: Takes a transformed row's tree and the predicted words. Returns a dict of further scores,
            and an error category or None.
        language: A code such as `en`.
        version: Recorded with every score. Change it when the grammar or a rule changes.
        description: One line for listings.
        extra_rivals: More rival rules. They are scored, but have no part in choosing rows.
        challenge: A second grammar, which generates the split `challenge`. A sentence is parsed with it
            only if the first grammar does not fit.
        challenge_keeps: Says whether `challenge` keeps a sentence on which a main rival has the target's
            word at `word_position`. By default it keeps none.
        variants: By rule name, a function from a tree to other outputs that count as following the rule.
            For the correct rule, they are accepted as targets in a file.
        brackets: Takes a tree, and returns binary trees of the sentence and of its correct output. A binary
            tree is a word, or a tuple of two binary trees. The tree model needs them, and `tree_loss` uses them.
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
        challenge: Grammar | None = None,
        challenge_keeps: Callable[[Tree], bool] | None = None,
        variants: Mapping[str, Variants] | None = None,
        brackets: Callable[[Tree], tuple[Bracketing, Bracketing]] | None = None,
    ) -> None:
        if len(rules) < 2:
            raise InputError(f"{name}: rules needs the correct rule first, then at least one rival.")
        if marker == identity_marker or not all(re.fullmatch(r"\w+", m) for m in (marker, identity_marker)):
            raise InputError(f"{name}: marker and identity_marker must be two different single words.")
        if not isinstance(challenge, Grammar | None):
            raise InputError(f"{name}: challenge must be a Grammar, as in Grammar(rules_file, lexicon_file).")
        extra_rivals, variants = extra_rivals or {}, variants or {}
        self.name, self.version, self.description = name, version, description
        self.grammar, self.rules, self.language = grammar, {**rules, **extra_rivals}, language
        self.rule, *main_rivals = rules
        self.rivals = (*main_rivals, *extra_rivals)
        self.markers = (identity_marker, marker)
        self.headline = ("exact_match", word_metric, *map(metric_name, main_rivals))
        self._check_names(variants)

        self._rules = Rules(
            name, self.rules, self.rule, main_rivals, variants, word_metric, word_position, tags, diagnose
        )
        self._challenge, self._brackets = challenge, brackets
        self._parse = _CachedParser(self._parse_with_either_grammar)
        self.sampler = RowSampler(
            grammar, challenge, challenge_keeps, self._parse, self._rules, *self.markers, language
        )

    def transform(self, sentence: str, rule: str | None = None) -> str:
        """Apply the correct rule, or the named one. A sentence with the identity marker is copied."""
        if rule is not None and rule not in self.rules:
            raise InputError(f"{self.name} has no rule {rule!r}. {suggest(rule, self.rules)}")
        words, marker = tokens(sentence), ""
        if words and words[-1] in self.markers:
            marker = words.pop()
        elif words[1:2] == [":"] and words[0] in self.markers:
            marker, _, *words = words
        tree = self._parse_with_either_grammar(" ".join(words))
        return (
            " ".join(tree.words) if marker == self.markers[0] else self._rules.text(rule or self.rule, tree)
        )

    def design(self) -> Design:
        """Return the kinds of row that the splits are drawn from."""
        return self.sampler.design()

    def splits(self, settings: DataSettings) -> Splits:
        """Generate `train`, `dev`, `test` and `gen`, and `challenge` if there is a grammar for it."""
        return draw_splits(self.design(), settings)

    def annotate(self, example: Example) -> Example:
        """Add the language, tags and main rivals' outputs to a row from a file, after checking its target."""
        if example.marker and example.marker not in self.markers:
            fix = suggest(example.marker, self.markers)
            raise InputError(f"{self.name} has no marker {example.marker!r}. {fix}")
        tree, copied = self._parse(example.source), self._is_copy(example)
        self._check_target(example, tree, copied)
        return replace(
            example,
            language=example.language or self.language,
            tags=tuple(dict.fromkeys((*example.tags, *self._rules.tags(tree, copied=copied)))),
            rivals=example.rivals if copied else self._outputs(example, tree, self._rules.main_rivals),
        )

    def rival_outputs(self, example: Example) -> Mapping[str, str]:
        """Return every rival's output: those that the row holds, and the others computed from its tree."""
        if self._is_copy(example):
            return {}
        return self._outputs(example, self._parse(example.source), self.rivals)

    def trees(self, example: Example) -> tuple[Bracketing, Bracketing] | None:
        """Return binary trees of the source and the target, or None if the task has no `brackets`."""
        if self._brackets is None:
            return None
        source, target = call(self._brackets, self._parse(example.source), "brackets")
        target = source if self._is_copy(example) else target
        return with_words(source, example.source), with_words(target, example.target)

    def source_tree(self, example: Example) -> Bracketing:
        """Return the source's tree from `brackets`, or else its parse as a binary tree."""
        tree = self._parse(example.source)
        found = call(self._brackets, tree, "brackets")[0] if self._brackets else binarised(tree)
        return with_words(found, example.source)

    def dependencies(self, example: Example) -> Dependencies:
        """Return the source's parse as dependencies."""
        self.source_tree(example)  # which checks that the parse has the text's words
        return dependencies(self._parse(example.source), len(example.source.split()))

    def judge(self, example: Example, prediction: str) -> Judgement:
        """Score a prediction against the target and each rival's output, as a whole and at one word."""
        tree = self._parse(example.source)
        return judge(self._rules, example, tree, self.rival_outputs(example), prediction)

    def _check_names(self, variants: Iterable[str]) -> None:
        rivals = [metric_name(rule) + ending for rule in self.rivals for ending in ("", "_exact", "_choice")]
        metrics = (*self.headline[:2], f"{metric_name(self.rule)}_choice", *rivals)
        if self.rule in self.rivals:
            raise InputError(f"{self.name}: {self.rule} is both the correct rule and a rival. Rename one.")
        if len(set(metrics)) < len(metrics):
            raise InputError(f"{self.name}: two metrics share a name in {metrics}. Rename one.")
        for rule in variants:
            if rule not in self.rules:
                raise InputError(f"{self.name}: variants names no rule {rule!r}. {suggest(rule, self.rules)}")

    def _parse_with_either_grammar(self, sentence: str) -> Tree:
        if not self._challenge:
            return self.grammar.parse(sentence)
        tree = self.grammar.try_parse(sentence) or self._challenge.try_parse(sentence)
        return tree or self.grammar.parse(sentence)  # This raises the main grammar's message.

    def _is_copy(self, example: Example) -> bool:
        if example.marker:
            return example.marker == self.markers[0]
        return tokens(example.source) == tokens(example.target)

    def _check_target(self, example: Example, tree: Tree, copied: bool) -> None:
        """Refuse a target that the task would not give: every metric assumes that it would."""
        expected = " ".join(tree.words) if copied else self._rules.text(self.rule, tree)
        if example.target in (expected, ""):  # A source to predict from has no target.
            return
        others = [] if copied else map(" ".join, self._rules.other_outputs(self.rule, tree))
        if any(self.grammar.same_words(example.target, output) for output in (expected, *others)):
            return
        asked = f"the marker {example.marker} asks for the copy" if copied else f"{self.rule} gives"
        rivals = [
            r for r in self.rivals if self.grammar.same_words(example.target, self._rules.text(r, tree))
        ]
        follows = f" It follows the rival rule {rivals[0]}." if rivals and not copied else ""
        raise InputError(
            f"The target {example.target!r} is not that of {self.name}: {asked} {expected!r}.{follows}"
            " Correct the target, or name no task so that the rows are read as plain pairs."
        )

    def _outputs(self, example: Example, tree: Tree, rules: Iterable[str]) -> dict[str, str]:
        """The row's own rival outputs, and those of the other given rules, capitalised as its target is."""
        outputs = dict(example.rivals)
        if missing := [rule for rule in rules if rule not in outputs]:
            correct = self._rules.text(self.rule, tree)
            capital = example.target[:1].isupper() and correct[:1].islower()
            for rule in missing:
                text = self._rules.text(rule, tree)
                if text == correct and rule not in self._rules.main_rivals:
                    text = example.target  # A file may spell it otherwise, which does not separate the rules.
                outputs[rule] = text[:1].upper() + text[1:] if capital else text
        return outputs
