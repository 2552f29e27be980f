"""Finding the mistakes that would make a grammar mean something other than its author intends."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from headstart.infra.errors import InputError, suggest
from headstart.tasks.syntax.grounding import Expansion, GroundGrammar
from headstart.tasks.syntax.lexicon import Entry
from headstart.tasks.syntax.notation import Production, Symbol
from headstart.tasks.syntax.tree import MAX_DEPTH


def check_names(productions: Sequence[Production], entries: Sequence[Entry]) -> None:
    """Refuse an undefined category, and a misspelt feature or variable, which would switch agreement off."""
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
        for value, count in Counter(value for _, value in production.features()).items():
            if value.startswith("?") and count == 1:
                raise InputError(
                    f"{place}: the variable {value} occurs once in {production}, so nothing agrees with it."
                    " Check its spelling, or leave the feature out."
                )


def check_depth(grammar: GroundGrammar, roots: Sequence[Symbol]) -> None:
    """Refuse a chain of rules that is longer than a tree may be deep."""
    level, seen = list(roots), set(roots)
    for _ in range(MAX_DEPTH):
        below = dict.fromkeys(c for symbol in level for e in grammar.phrases[symbol] for c in e.children)
        level = [symbol for symbol in below if symbol not in seen]
        seen.update(level)
    for symbol in level:
        for expansion in grammar.phrases[symbol]:
            raise InputError(
                f"{expansion.production.place}: {expansion.production} is at the end of a chain of"
                f" {MAX_DEPTH + 1} rules, and the limit is {MAX_DEPTH} levels. Join some of the rules."
            )


def check_use(productions: Sequence[Production], grammar: GroundGrammar, roots: Sequence[Symbol]) -> None:
    """Refuse a rule that no sentence can use, and a grammar that can generate nothing."""
    productive = grammar.productive(weighted=False)
    expansions: dict[Production, list[Expansion]] = defaultdict(list)
    for alternatives in grammar.phrases.values():
        for expansion in alternatives:
            expansions[expansion.production].append(expansion)
    stuck = [p for p in productions if expansions[p]]
    stuck = [p for p in stuck if not any(productive.issuperset(e.children) for e in expansions[p])]
    # A symbol that nothing fits stops every rule above it too, so name it before suspecting recursion.
    for production in stuck:
        for child in (child for expansion in expansions[production] for child in expansion.children):
            if not grammar.phrases[child] and not grammar.words[child]:
                raise _nothing_fits(production, child)
    if stuck:
        raise _why_stuck(expansions[stuck[0]][0], grammar, productive)
    for production in productions:
        if not expansions[production]:
            raise InputError(
                f"{production.place}: no sentence uses {production}. Check its name and features, or remove"
                f" it. Sentences start from {roots[0]}: the category after % start, or else the first rule's."
            )
    generating = grammar.productive(weighted=True)
    for root in roots:
        if root not in generating:
            place = next(p.place for p in productions if p.parent.label == root.label)
            raise InputError(f"{place}: every way to finish {root} has weight 0. Raise a weight.")


def _why_stuck(expansion: Expansion, grammar: GroundGrammar, productive: set[Symbol]) -> InputError:
    """Follow the children that cannot end in words, down to a loop or to a symbol that nothing fits."""
    seen: set[Symbol] = set()
    while True:
        child = next(child for child in expansion.children if child not in productive)
        if not grammar.phrases[child]:
            return _nothing_fits(expansion.production, child)
        expansion = grammar.phrases[child][0]
        if child in seen:
            rule = expansion.production
            return InputError(
                f"{rule.place}: {rule} never ends in words. Give {rule.parent.label} an alternative that"
                " does not lead back to itself."
            )
        seen.add(child)


def _nothing_fits(production: Production, child: Symbol) -> InputError:
    return InputError(f"{production.place}: no rule or word fits {child}. Check its features.")
