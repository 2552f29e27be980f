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
    read_lambda: re.compile(r"\$\w+"),
    read_prolog: re.compile(r"[A-Z_]\w*"),
}
_ENTITY = re.compile(r"[a-z_]+\d+")  # The corpora's placeholders, such as `ci0` and `languageid1`.
_ANY_VARIABLE = "$_"
_NOT_CONTENT = (PUNCTUATION - {NEGATION}) | {_ANY_VARIABLE}


def judge_form(target: str, prediction: str, usual: Reader) -> Judgement:
    """Score any text. `usual` reads both forms, unless only the other notation can read the target."""
    gold, predicted = symbols(target), symbols(prediction)
    trees = Trees()
    read = next((read for read in (usual, *_VARIABLE) if read(gold, trees) is not None), usual)
    tree = read(predicted, trees)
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
        [_ANY_VARIABLE if _VARIABLE[read].fullmatch(symbol) else symbol for symbol in form]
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
