"""Predictions whose texts show that they belong to other rows of the gold, or to another of its columns."""

import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from headstart.files.columns import setting
from headstart.files.examples import Examples
from headstart.files.faults import excerpt, fault
from headstart.infra.text import tokens

_SAMPLE = 500
_ALIKE = 0.5
_log = logging.getLogger(__name__)


def check_column(path: Path, texts: Sequence[str], gold: Examples, key: str | int, is_named: bool) -> None:
    """Refuse predictions that resemble another column and not the targets. If theirs was named, warn.

    A system that copies its sources passes wherever the targets resemble the sources too.
    """
    columns = gold.columns
    rows = [each for each in zip(texts, gold, gold.rows, strict=True) if each[2][1] is columns and each[0]]
    if len(rows := rows[:: len(rows) // _SAMPLE + 1]) < 2:
        return
    to_targets = fmean(_likeness(text, example.target) for text, example, _ in rows)
    others = {
        at: fmean(_likeness(text, cells[at]) for text, _, (_, _, cells) in rows)
        for at in (columns.source, *dict(columns.tags))
        if at is not None and all(at < len(cells) for _, _, (_, _, cells) in rows)
    }
    at = max(others, key=others.__getitem__, default=None)
    if at is None or others[at] < _ALIKE or to_targets > others[at] / 3:
        return
    what = "sources" if at == columns.source else "other cells"
    cause = (
        f"the predictions {'equal' if others[at] == 1 else 'resemble'} the gold's {what}, in {columns.label(at)}, "
        f"and not its targets, such as {excerpt(gold[0].target)}."
    )
    if is_named:
        _log.warning("%s: %s", path, cause)
        return
    source = {"source": columns.key(columns.target or 0)} if at == columns.source else {}
    fix = f"If that column holds the targets, add {setting(**source, target=columns.key(at))}."
    raise fault(path, None, f"{cause} {fix} To score them as they are, add {setting(prediction=key)}.")


def check_order(path: Path, texts: Sequence[str], gold: Examples) -> None:
    """Refuse predictions whose errors are mostly the targets of other wrong rows, and warn if many are."""
    ours, theirs = ([*map(tuple, map(tokens, side))] for side in (texts, (row.target for row in gold)))
    wrong = [at for at in range(len(ours)) if ours[at] != theirs[at]]
    shared = Counter(ours[at] for at in wrong) & Counter(theirs[at] for at in wrong)
    # A target that many rows have, such as a class, is often written for another row by mistake.
    counts, most = Counter(theirs), min(max(len(theirs) // 10, 1), 3)
    moved = sum(count for text, count in shared.items() if counts[text] <= most)
    right = len(ours) - len(wrong)
    many = moved > 1 and (10 * moved >= len(wrong) or moved > right)
    if not (many or shared.total() == len(wrong) > len(ours) / 5):
        return
    message = (
        f"{shared.total():,} of the {len(wrong):,} wrong predictions are the targets of other rows, so the order may "
        "differ from the gold's. Sort them as the gold is. If they are in order, put each one's source in a column "
        "beside it."
    )
    if many and 2 * (shared.total() if shared.total() > 3 * right else moved) >= len(wrong):
        raise fault(path, None, message)
    _log.warning("%s: %s", path, message)


def _likeness(one: str, other: str) -> float:
    """Dice's coefficient of the texts' character trigrams, from 0 to 1."""
    a, b = (
        {text[at : at + 3] for at in range(len(text) - 2)}
        for text in (f"  {' '.join(tokens(each.lower()))} " for each in (one, other))
    )
    return 2 * len(a & b) / (len(a) + len(b))
