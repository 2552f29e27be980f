"""What each column of a table, or key of a JSON object, is for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from headstart.infra.errors import InputError
from headstart.tasks.files.decoding import clean

# Role -> its sure names, and its likely ones. A likely name beside a sure one is an extra column.
_ROLES = {
    "source": ("source src", "input sentence text question utterance prompt original"),
    "target": ("target tgt trg", "output gold reference ref answer expected completion logical-form lf"),
    "marker": ("marker prefix", "transformation transform"),
    "language": ("language lang", ""),
    "prediction": (
        "prediction predicted pred predicted-tokens",
        "predictions hypothesis hyp generated generation model-output system-output",
    ),
}
_NAMES = {
    name: (role, rank)
    for role, tiers in _ROLES.items()
    for rank, names in enumerate(tiers)
    for name in names.split()
}
_FILLER = re.compile(r"-(text|sentence|string|sequence)s?$")
_RIVAL = re.compile(r"rivals?-(.+)|(.+)-rival|((?:move|agree)-(?:first|second|recent))")
_ROW_NUMBERS = {"id", "idx", "index", "row", "no", "nr", "unnamed-0"}
_RESULTS = re.compile(r"category|scores?(-.*)?")


@dataclass(frozen=True, slots=True)
class Columns:
    """The position of each role among a row's cells.

    Attributes:
        names: The header, or nothing where the file has none.
        tags: Position, and what goes before the cell's text to make a tag.
        tag_lists: Positions of cells that hold several tags.
        rivals: Position, and the name of the rule whose output is there.
    """

    names: tuple[str, ...] = ()
    source: int | None = None
    target: int | None = None
    marker: int | None = None
    language: int | None = None
    prediction: int | None = None
    tags: tuple[tuple[int, str], ...] = ()
    tag_lists: tuple[int, ...] = ()
    rivals: tuple[tuple[int, str], ...] = ()


ONE_TEXT = Columns(source=0)
TWO_TEXTS = Columns(source=0, target=1)

Row = tuple[int, Columns, Sequence[str]]
"""A line number, the roles, and a cell for each role at least."""


@lru_cache(maxsize=4096)
def slug(name: str) -> str:
    """`Source Text`, `sourceText` and `source_text` are all `source-text`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", clean(name))
    return "-".join(re.findall(r"[^\W_]+", spaced.lower()))


def _ranked_role(name: str) -> tuple[str, int] | None:
    key = _FILLER.sub("", slug(name))
    return _NAMES.get(key) or _NAMES.get(key.removesuffix("s")) or _NAMES.get(key.removesuffix("-output"))


@lru_cache(maxsize=4096)
def role_of(name: str) -> str | None:
    ranked = _ranked_role(name)
    return ranked[0] if ranked else None


@lru_cache(maxsize=1024)
def named_columns(names: tuple[str, ...]) -> Columns:
    roles = _assign_roles(names)
    tags: list[tuple[int, str]] = []
    tag_lists: list[int] = []
    rivals: dict[str, int] = {}
    for position, key in enumerate(map(slug, names)):
        if position in roles.values() or not key or key in _ROW_NUMBERS:
            continue
        if "prediction" in roles and _RESULTS.fullmatch(key):
            continue
        if rival := _RIVAL.fullmatch(key):
            rule = rival[1] or rival[2] or rival[3]
            if rivals.setdefault(rule, position) != position:
                raise InputError(f"two columns hold the rival rule {rule!r}. Rename or remove one.")
        elif key == "tags":
            tag_lists.append(position)
        else:
            tags.append((position, "" if key == "tag" else f"{key}="))
    return Columns(
        names,
        tags=tuple(tags),
        tag_lists=tuple(tag_lists),
        rivals=tuple((position, rule) for rule, position in rivals.items()),
        **roles,
    )


def _assign_roles(names: Sequence[str]) -> dict[str, int]:
    claims: dict[str, list[tuple[int, int]]] = {}
    for position, name in enumerate(names):
        if ranked := _ranked_role(name):
            claims.setdefault(ranked[0], []).append((ranked[1], position))
    roles = {}
    for role, claimants in claims.items():
        (rank, position), *others = sorted(claimants)
        if others and others[0][0] == rank:
            raise InputError(
                f"both {names[position]!r} and {names[others[0][1]]!r} could be the {role}. "
                f"Name one of them {role!r}, and the other for what it holds, such as 'target'."
            )
        roles[role] = position
    return roles
