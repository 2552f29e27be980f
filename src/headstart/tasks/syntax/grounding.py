"""Turning a feature grammar into a context-free one, by giving its variables every possible value."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from types import MappingProxyType

from headstart.infra.errors import InputError, suggest
from headstart.tasks.syntax.lexicon import Entry
from headstart.tasks.syntax.notation import Features, Production, Symbol, compatible
from headstart.tasks.syntax.tree import Node


@dataclass(frozen=True)
class Expansion:
    """A production whose variables have values. `features` are those of the node that it builds."""

    production: Production
    features: Mapping[str, str]
    children: tuple[Symbol, ...]


@dataclass(frozen=True)
class GroundGrammar:
    """What each symbol can become: a phrase, or a word with its weight."""

    phrases: dict[Symbol, list[Expansion]]
    words: dict[Symbol, list[tuple[Node, float]]]

    def finishing(self, *, weighted: bool) -> set[Symbol]:
        """The symbols that can end in words; if `weighted`, without using anything of weight 0."""
        done = {s for s, words in self.words.items() if any(w or not weighted for _, w in words)}
        while fresh := {
            symbol
            for symbol, expansions in self.phrases.items()
            if symbol not in done
            and any(done.issuperset(e.children) and (e.production.weight or not weighted) for e in expansions)
        }:
            done |= fresh
        return done


def ground(
    productions: Sequence[Production], entries: Sequence[Entry], roots: Sequence[Symbol]
) -> GroundGrammar:
    """Expand every symbol that the roots lead to, and refuse a grammar that cannot mean what it says."""
    _check_names(productions, entries)
    values: dict[str, set[str]] = defaultdict(set)
    symbols = [symbol for p in productions for symbol in (p.parent, *p.children)]
    for features in [symbol.features for symbol in symbols] + [entry.features for entry in entries]:
        for name, value in features:
            if not value.startswith("?"):
                values[name].add(value)

    grammar = GroundGrammar({}, {})
    waiting = list(roots)
    while waiting:
        symbol = waiting.pop()
        if symbol not in grammar.phrases:
            own = [p for p in productions if p.parent.label == symbol.label and not symbol.quoted]
            grammar.phrases[symbol] = [e for p in own for e in _expansions(p, symbol, values)]
            grammar.words[symbol] = list(_words(symbol, entries))
            waiting += [child for expansion in grammar.phrases[symbol] for child in expansion.children]
    _check_use(productions, grammar, roots)
    return grammar


def _words(symbol: Symbol, entries: Iterable[Entry]) -> Iterator[tuple[Node, float]]:
    if symbol.quoted:
        yield Node(symbol.label, MappingProxyType({}), (), (symbol.label,)), 1.0
        return
    wanted = dict(symbol.features)
    for entry in entries:
        if entry.label == symbol.label and compatible(entry.features, wanted):
            features = MappingProxyType(wanted | dict(entry.features))
            yield Node(entry.label, features, (), (entry.word,), entry), entry.weight


def _expansions(
    production: Production, symbol: Symbol, values: Mapping[str, set[str]]
) -> Iterator[Expansion]:
    ranges: dict[str, set[str]] = defaultdict(set)
    for part in (production.parent, *production.children):
        for name, value in part.features:
            if value.startswith("?"):
                ranges[value] |= values[name]
    wanted = dict(symbol.features)
    for choice in product(*map(sorted, ranges.values())):
        binding = dict(zip(ranges, choice, strict=True))
        own = _bind(production.parent.features, binding)
        if compatible(own, wanted):
            children = tuple(c._replace(features=_bind(c.features, binding)) for c in production.children)
            yield Expansion(production, MappingProxyType(wanted | dict(own)), children)


def _bind(features: Features, binding: Mapping[str, str]) -> Features:
    return tuple((name, binding.get(value, value)) for name, value in features)


def _check_names(productions: Sequence[Production], entries: Sequence[Entry]) -> None:
    """A misspelt feature or variable would switch agreement off without a sign."""
    defined: dict[str, set[str]] = defaultdict(set)
    for definition in [p.parent for p in productions] + [Symbol(e.label, e.features) for e in entries]:
        defined[definition.label].update(name for name, _ in definition.features)
    for production in productions:
        place = production.place
        for child in production.children:
            if child.quoted:
                continue
            if child.label not in defined:
                raise InputError(
                    f"{place}: no rule or lexicon table defines {child.label!r}. "
                    f"{suggest(child.label, defined)} A word needs quotes."
                )
            known = defined[child.label]
            for name, _ in child.features:
                if name not in known:
                    fix = suggest(name, known) if known else "Add it there, or remove it here."
                    raise InputError(f"{place}: no definition of {child.label} has a feature {name!r}. {fix}")
        parts = (production.parent, *production.children)
        for value, count in Counter(value for part in parts for _, value in part.features).items():
            if value.startswith("?") and count == 1:
                raise InputError(
                    f"{place}: the variable {value} occurs once in {production}, so nothing agrees with it."
                    " Check its spelling, or leave the feature out."
                )


def _check_use(productions: Sequence[Production], grammar: GroundGrammar, roots: Sequence[Symbol]) -> None:
    finishing = grammar.finishing(weighted=False)
    expansions: dict[Production, list[Expansion]] = defaultdict(list)
    for alternatives in grammar.phrases.values():
        for expansion in alternatives:
            expansions[expansion.production].append(expansion)
    stuck = [p for p in productions if expansions[p]]
    stuck = [p for p in stuck if not any(finishing.issuperset(e.children) for e in expansions[p])]
    # A symbol that nothing fits stops every rule above it too, so name it before suspecting recursion.
    for production in stuck:
        for child in (child for expansion in expansions[production] for child in expansion.children):
            if not grammar.phrases[child] and not grammar.words[child]:
                raise InputError(f"{production.place}: no rule or word fits {child}. Check its features.")
    if stuck:
        culprit = next((p for p in stuck if _recurs(p, stuck)), stuck[-1])
        raise InputError(
            f"{culprit.place}: {culprit} never ends in words. Give {culprit.parent.label} an alternative"
            " that does not lead back to itself."
        )
    for production in productions:
        if not expansions[production]:
            raise InputError(
                f"{production.place}: no sentence uses {production}. Check its name and features, or remove"
                f" it. Sentences start from the first rule's category, {roots[0].label}."
            )
    generating = grammar.finishing(weighted=True)
    for root in roots:
        if root not in generating:
            place = next(p.place for p in productions if p.parent.label == root.label)
            raise InputError(f"{place}: every way to finish {root} has weight 0. Raise a weight.")


def _recurs(production: Production, among: Sequence[Production]) -> bool:
    below = {child.label for child in production.children}
    while fresh := {c.label for p in among if p.parent.label in below for c in p.children} - below:
        below |= fresh
    return production.parent.label in below
