"""Judging one predicted logical form, and naming its leading error."""

import re
from collections import Counter
from collections.abc import Sequence

from headstart.tasks.parsing.forms import (
    NEGATION,
    PUNCTUATION,
    Reader,
    Trees,
    read_lambda,
    read_prolog,
    symbols,
)
from headstart.tasks.task import Judgement

_VARIABLE: dict[Reader, re.Pattern[str]] = {
    read_lambda: re.compile(r"\$\w+(?=:|$)"),
    read_prolog: re.compile(r"[A-Z_]\w*$"),
}
_ENTITY = re.compile(r"[a-z_]+\d+")  # The corpora's placeholders, such as `ci0` and `languageid1`.
_ANY_VARIABLE = "$_"
_NOT_CONTENT = (PUNCTUATION - {NEGATION}) | {_ANY_VARIABLE, "."}


def _reader_of(form: Sequence[str], usual: Reader) -> Reader | None:
    return next((read for read in (usual, *_VARIABLE) if read(form, Trees()) is not None), None)


def notation_warnings(targets: Sequence[str], usual: Reader) -> list[str]:
    """Return warnings about gold forms on which `tree_match` can be no more than exact match."""
    forms = [symbols(target) for target in targets]
    readers = [_reader_of(form, usual) for form in forms]
    effect = "so tree_match is exact match on them"
    if unread := [target for target, read in zip(targets, readers, strict=True) if read is None]:
        count = f"{len(unread):,} of {len(targets):,} gold forms"
        return [f"{count} are neither lambda calculus nor Prolog, {effect}. One is {unread[0][:200]!r}."]
    trees = Trees()
    if not any(
        read and read(form, trees) is not None and trees.has_conjunction
        for form, read in zip(forms, readers, strict=True)
    ):
        return [f"none of the {len(targets):,} gold forms has a known conjunction, such as `and`, {effect}."]
    return []


def judge_form(target: str, prediction: str, usual: Reader) -> Judgement:
    """Score any text. `usual` reads both forms, unless only the other notation can read the target."""
    gold, predicted = symbols(target), symbols(prediction)
    trees = Trees()
    read = _reader_of(gold, usual) or usual
    # Any word would pass for a constant, so a bare one is a form only where the target is bare too.
    tree = None if "(" in gold and "(" not in predicted else read(predicted, trees)
    exact = predicted == gold
    same_tree = exact or (tree is not None and tree == read(gold, trees))
    if same_tree:
        category = "correct" if exact else "order"
    elif tree is None:
        category = "malformed"
    else:
        category = _difference(gold, predicted, read)
    scores = {"exact_match": exact, "tree_match": same_tree, "well_formed": tree is not None}
    return Judgement({metric: float(score) for metric, score in scores.items()}, category)


def _difference(gold: Sequence[str], predicted: Sequence[str], read: Reader) -> str:
    """The mildest description of how a well-formed prediction differs from the target."""
    gold, predicted = (
        [_ANY_VARIABLE if _VARIABLE[read].match(symbol) else symbol for symbol in form]
        for form in (gold, predicted)
    )
    trees = Trees()
    if read(gold, trees) == read(predicted, trees):
        return "variable"
    wanted, given = (
        Counter(symbol for symbol in form if symbol not in _NOT_CONTENT) for form in (gold, predicted)
    )
    missing, extra = wanted - given, given - wanted
    if missing and extra:
        return "entity" if all(map(_ENTITY.fullmatch, missing + extra)) else "symbol"
    if missing or extra:
        return "missing" if missing else "extra"
    return "structure"
