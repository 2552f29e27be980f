"""Turning a feature grammar into a context-free one, by giving its variables every possible value."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod
from types import MappingProxyType

from headstart.infra.errors import InputError
from headstart.tasks.syntax.lexicon import Entry
from headstart.tasks.syntax.notation import Features, Production, Symbol, compatible
from headstart.tasks.syntax.tree import Node

# Limits on the context-free grammar, which keep loading it to a few seconds.
MAX_RULES = 100_000
MAX_PARTS = 500_000
MAX_WORD_USES = 1_000_000


@dataclass(frozen=True)
class Expansion:
    """A production whose variables have values. `features` are those of the node that it builds."""

    production: Production
    features: Mapping[str, str]
    children: tuple[Symbol, ...]


@dataclass(frozen=True)
class GroundGrammar:
    """A grammar without variables. It lists what each symbol can become: phrases, and weighted words."""

    phrases: dict[Symbol, list[Expansion]]
    words: dict[Symbol, list[tuple[Node, float]]]

    def productive(self, *, weighted: bool) -> set[Symbol]:
        """Return the symbols that can end in words; if `weighted`, without using anything of weight 0."""
        waiting: dict[Symbol, list[tuple[Symbol, set[Symbol]]]] = defaultdict(list)
        for symbol, expansions in self.phrases.items():
            for expansion in expansions:
                if expansion.production.weight or not weighted:
                    missing = set(expansion.children)
                    for child in missing:
                        waiting[child].append((symbol, missing))
        agenda = [s for s, words in self.words.items() if any(w or not weighted for _, w in words)]
        done = set(agenda)
        for child in agenda:  # The list grows as symbols are found.
            for symbol, missing in waiting[child]:
                missing.remove(child)
                if not missing and symbol not in done:
                    done.add(symbol)
                    agenda.append(symbol)
        return done


def ground(
    productions: Sequence[Production], entries: Sequence[Entry], roots: Sequence[Symbol]
) -> GroundGrammar:
    """Expand every symbol that the roots lead to. A grammar beyond the limits raises `InputError`."""
    values = _feature_values(productions, entries)
    rules: dict[str, list[tuple[Production, dict[str, list[str]]]]] = defaultdict(list)
    for production in productions:
        rules[production.parent.label].append((production, _ranges(production, values)))
    lexicon: dict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        lexicon[entry.label].append(entry)

    grammar = GroundGrammar({}, {})
    rule_count = part_count = word_count = 0
    waiting = [(root, productions[0]) for root in roots]
    while waiting:
        symbol, user = waiting.pop()
        if symbol in grammar.phrases:
            continue
        phrases = grammar.phrases.setdefault(symbol, [])
        for production, ranges in () if symbol.quoted else rules[symbol.label]:
            ranges = _narrowed(ranges, production.parent, symbol)
            bindings = max(1, prod(map(len, ranges.values())))
            rule_count += bindings
            part_count += bindings * len(production.children)
            if rule_count > MAX_RULES or part_count > MAX_PARTS:
                raise _too_large(production, f"{MAX_RULES:,} rules with {MAX_PARTS:,} parts in all")
            phrases += _expansions(production, symbol, ranges)
        word_count += 1 if symbol.quoted else len(lexicon[symbol.label])
        if word_count > MAX_WORD_USES:
            raise _too_large(user, f"{MAX_WORD_USES:,} pairs of a category and a word")
        grammar.words[symbol] = list(_words(symbol, lexicon[symbol.label]))
        waiting += [(child, each.production) for each in phrases for child in each.children]
    return grammar


def _too_large(production: Production, limit: str) -> InputError:
    return InputError(
        f"{production.place}: once the variables of {production} take all their values, the grammar passes"
        f" the limit of {limit}. Use fewer variables in one rule, or features with fewer values."
    )


def _feature_values(productions: Sequence[Production], entries: Sequence[Entry]) -> dict[str, set[str]]:
    """The values that are written for each feature.

    If that leaves a variable with no value, features without any take those of the features they agree with.
    """
    values: dict[str, set[str]] = defaultdict(set)
    for entry in entries:
        for name, value in entry.features:
            values[name].add(value)
    agreeing: dict[tuple[Production, str], set[str]] = defaultdict(set)
    for production in productions:
        for name, value in production.features():
            if value.startswith("?"):
                agreeing[production, value].add(name)
            else:
                values[name].add(value)
    groups = set(map(frozenset, agreeing.values()))
    if all(any(values[name] for name in names) for names in groups):
        return values
    unwritten = {name for names in groups for name in names if not values[name]}
    while growing := [
        (name, values[other])
        for names in groups
        for name in names & unwritten
        for other in names
        if not values[other] <= values[name]
    ]:
        for name, more in growing:
            values[name] |= more
    return values


def _ranges(production: Production, values: Mapping[str, set[str]]) -> dict[str, list[str]]:
    """The values that each of the production's variables may take."""
    ranges: dict[str, set[str]] = defaultdict(set)
    for name, value in production.features():
        if value.startswith("?"):
            ranges[value] |= values[name]
    for variable, possible in ranges.items():
        if not possible:
            raise InputError(
                f"{production.place}: no rule or word gives a value for the variable {variable} in"
                f" {production}. Write the feature with a value somewhere, such as num=sg."
            )
    return {variable: sorted(possible) for variable, possible in ranges.items()}


def _narrowed(ranges: Mapping[str, list[str]], parent: Symbol, symbol: Symbol) -> dict[str, list[str]]:
    """The ranges without the values that would make the production's parent unlike the symbol."""
    narrowed, wanted = dict(ranges), dict(symbol.features)
    for name, variable in parent.features:
        if variable in narrowed and name in wanted:
            narrowed[variable] = [value for value in narrowed[variable] if value == wanted[name]]
    return narrowed


def _expansions(
    production: Production, symbol: Symbol, ranges: Mapping[str, list[str]]
) -> Iterator[Expansion]:
    wanted = dict(symbol.features)
    for choice in product(*ranges.values()):
        binding = dict(zip(ranges, choice, strict=True))
        own = _bind(production.parent.features, binding)
        if compatible(own, wanted):
            children = tuple(
                Symbol(child.label, _bind(child.features, binding)) if child.features else child
                for child in production.children
            )
            yield Expansion(production, MappingProxyType(wanted | dict(own)), children)


def _bind(features: Features, binding: Mapping[str, str]) -> Features:
    return tuple([(name, binding.get(value, value)) for name, value in features])


def _words(symbol: Symbol, entries: Iterable[Entry]) -> Iterator[tuple[Node, float]]:
    if symbol.quoted:
        yield Node(symbol.label, MappingProxyType({}), (), (symbol.label,)), 1.0
        return
    wanted = dict(symbol.features)
    for entry in entries:
        if compatible(entry.features, wanted):
            features = MappingProxyType(wanted | dict(entry.features))
            yield Node(entry.label, features, (), (entry.word,), entry), entry.weight
