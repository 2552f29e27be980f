"""How numbers and lists are written in tables and sentences."""

import math
from collections.abc import Iterable
from typing import Any

from headstart.infra.text import listed

MISSING = "-"


def decimal(value: float | None) -> str:
    """Write a score with three decimals."""
    return MISSING if value is None or math.isnan(value) else f"{value:.3f}"


def percent(share: float) -> str:
    """Write a share as a percentage, which is 0 or 100 only if it is exactly that."""
    if 0 < share < 0.01 or 0.99 < share < 1:
        return f"{min(max(share, 0.001), 0.999):.1%}"
    return f"{share:.0%}"


def bounds(low: float, high: float, places: int = 2, sign: str = "") -> str:
    """Write an interval, rounded outwards so that it never looks narrower than it is."""
    scale = 10**places
    low, high = math.floor(round(scale * low, 9)) / scale, math.ceil(round(scale * high, 9)) / scale
    return f"[{low:{sign}.{places}f}, {high:{sign}.{places}f}]"


def interval(row: Any) -> str:
    """Write the `mean`, `low` and `high` of a row, if there is one."""
    return MISSING if row is None else f"{row.mean:.3f} {bounds(row.low, row.high)}"


def p_value(value: float) -> str:
    """Write a p-value, or a dash for one that may not be given."""
    return "< 0.001" if value < 0.001 else decimal(value)


def examples(start: Any, count: float) -> str:
    """Write a number of examples from a row of the head starts, as a bound outside the sizes tried."""
    if count > start.largest:
        return f"more than {start.largest:,}"
    return f"{count:,.0f}" if count else f"at most {start.smallest:,}"


def examples_estimate(start: Any) -> str:
    """Write what the baseline needs, and for which score if that is not the model's own."""
    return examples(start, start.needed) + f" to reach {start.goal}" * bool(start.goal < start.score)


def examples_interval(start: Any) -> str:
    """Write the interval of a row of the head starts."""
    return " to ".join(dict.fromkeys((examples(start, start.low), examples(start, start.high))))


def caveats(models: Iterable[Any]) -> list[str]:
    """Write what must be said of these rows of `Conclusions.models`, each thing once."""
    names: dict[str, dict[str, None]] = {}
    for each in models:
        names.setdefault(each.caveat, {})[each.model] = None
    return [
        f"{'Each of ' * (len(who) > 1)}{listed(who, most=100)} {text}." for text, who in names.items() if text
    ]
