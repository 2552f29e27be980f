"""The role of each column of a table, or key of a JSON object."""

import re
import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from headstart.files.faults import excerpt
from headstart.files.lines import clean
from headstart.infra.errors import InputError
from headstart.infra.text import name_parts

# Role -> its sure names, and its likely ones. A likely name beside a sure one is an extra column.
ROLES = {
    "source": ("source src", "input sentence text question utterance prompt original"),
    "target": ("target tgt trg", "output gold reference ref answer expected completion logical-form lf"),
    "marker": ("marker prefix", "transformation transform"),
    "language": ("language lang", ""),
    "prediction": (
        "prediction predicted pred predicted-tokens",
        "predictions hypothesis hyp generated generation model-output system-output",
    ),
}
_ROW_NUMBERS = {"id", "idx", "index", "row", "no", "nr", "unnamed-0", "index-level-0"}
_NAMES = {name: (role, rank) for role in ROLES for rank in (0, 1) for name in ROLES[role][rank].split()}
_FILLER = re.compile(r"-(text|sentence|string|sequence)s?$")
_RIVAL = re.compile(r"rivals?-(.+)|(.+)-rival|((?:move|agree)-(?:first|second|recent))")
_RESULTS = re.compile(r"category|scores?(-.*)?")
_NOT_RULES = {"exact-match", "forced-choice", "truncated", "target", "correct"}

Chosen = Mapping[str, str | int]
"""The `columns` setting: role -> a column's name, or its number from 1."""


@dataclass(frozen=True, slots=True)
class Columns:
    """The position of each role among a row's cells.

    Attributes:
        names: The header, or nothing where the file has none.
        tags: Position, and what goes before the cell's text to make a tag. None if it holds several tags.
        rivals: Position, and the name of the rule whose output is there.
    """

    names: tuple[str, ...] = ()
    source: int | None = None
    target: int | None = None
    marker: int | None = None
    language: int | None = None
    prediction: int | None = None
    tags: tuple[tuple[int, str | None], ...] = ()
    rivals: tuple[tuple[int, str], ...] = ()

    @property
    def width(self) -> int:
        """The number of columns up to the last one that is used."""
        return 1 + max(
            at or 0 for at in (self.source, self.target, self.marker, self.language, *dict(self.tags))
        )

    def key(self, position: int) -> str | int:
        """Return a column's name, or its number from 1, as the `columns` setting takes it."""
        return self.names[position] if self.names else position + 1

    def label(self, position: int) -> str:
        """Return what messages call a column."""
        return excerpt(self.names[position]) if self.names else f"column {position + 1}"

    def name(self, position: int | None) -> str:
        """Return the slug of a column's name, or an empty string if it has none."""
        return slug(self.names[position]) if self.names and position is not None else ""

    def find(self, name: str, otherwise: int | None = None) -> int | None:
        """Return the position of the one column whose name has this slug."""
        slugs = list(map(slug, self.names))
        return slugs.index(name) if name and slugs.count(name) == 1 else otherwise


ONE_TEXT = Columns(source=0)
TWO_TEXTS = Columns(source=0, target=1)
Row = tuple[int, Columns, Sequence[str]]
"""A line number, the roles, and a cell for each role at least."""


def setting(**roles: str | int) -> str:
    """Return the `columns` setting and flag that give these roles, for a message."""
    shown = {role: f'"{each}"' if isinstance(each, str) else each for role, each in roles.items()}
    flag = ",".join(f"{role}={shown[role] if str(each).isdigit() else each}" for role, each in roles.items())
    table = ", ".join(f"{role} = {each}" for role, each in shown.items())
    return f"columns = {{ {table} }} (--columns {shlex.quote(flag)})"


@lru_cache(maxsize=4096)
def slug(name: str) -> str:
    """Return a name in lower case with hyphens: `Source Text` and `sourceText` are `source-text`."""
    return "-".join(name_parts(re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", clean(name)).lower()))


@lru_cache(maxsize=4096)
def _ranked_role(name: str) -> tuple[str, int]:
    key = _FILLER.sub("", slug(name))
    spellings = (key, key.removesuffix("s"), key.removesuffix("-output"))
    return next((_NAMES[each] for each in spellings if each in _NAMES), ("", 0))


def role_of(name: str) -> str:
    """Return the role that a column of this name has by default, or an empty string."""
    return _ranked_role(name)[0]


def find_column(column: str | int, names: Sequence[str]) -> int | None:
    """Return the position of the one column with this number or name. Exact spelling comes first."""
    if isinstance(column, int):
        return column - 1 if column <= len(names) else None
    found = [at for at, name in enumerate(names) if clean(name) == clean(column)]
    found = found or [at for at, name in enumerate(names) if slug(name) == slug(column) != ""]
    return found[0] if len(found) == 1 else None


@lru_cache(maxsize=1024)
def named_columns(names: tuple[str, ...], chosen: tuple[tuple[str, str | int], ...] = ()) -> Columns:
    """Return the roles of a header: first those that the user chose, then those that the names show."""
    roles = _assign_roles(names, dict(chosen))
    others = {at: slug(name) for at, name in enumerate(names) if at not in roles.values()}
    spellings = Counter(map(slug, {names[at] for at in others}))
    tags: list[tuple[int, str | None]] = []
    rivals: dict[str, int] = {}
    for at, key in others.items():
        if rival := _RIVAL.fullmatch(key):
            rule = rival[1] or rival[2] or rival[3]
            if rivals.setdefault(rule, at) != at or rule in _NOT_RULES:
                cause = f"the rival rule of {names[at]!r} has the name of another rule or of a metric."
                raise InputError(f"{cause} Rename the column, avoiding {', '.join(sorted(_NOT_RULES))}.")
        elif key and key not in _ROW_NUMBERS and not ("prediction" in roles and _RESULTS.fullmatch(key)):
            # `+RC` and `-RC` differ only in what a slug drops.
            key = clean(names[at]) if spellings[key] > 1 else key
            tags.append((at, {"tag": "", "tags": None}.get(key, f"{key}=")))
    tags.sort(key=lambda tag: tag[1] is None)
    return Columns(names, tags=tuple(tags), rivals=tuple((at, rule) for rule, at in rivals.items()), **roles)


def _assign_roles(names: Sequence[str], chosen: Chosen) -> dict[str, int]:
    roles: dict[str, int] = {}
    for role, column in chosen.items():
        at = find_column(column, names)
        if at is None or at in roles.values():
            cause = f"columns gives {column!r} as the {role}, which is not one column of its own"
            if column in ("sentence_good", "sentence_bad") and at is None:
                cause = f"there is no column {column!r}. Add {setting(good='NAME', bad='NAME')}"
            raise InputError(f"{cause}. The columns are {', '.join(map(excerpt, names[:30]))}.")
        roles[role] = at
    for role in (role for role in ROLES if role not in chosen):
        free = (at for at, name in enumerate(names) if role_of(name) == role and at not in roles.values())
        claims = sorted((_ranked_role(names[at])[1], at) for at in free)
        if len(claims) > 1 and claims[0][0] == claims[1][0]:
            first, second = (names[at] for _, at in claims[:2])
            fix = f"Say which, as in {setting(**{role: first})}."
            fix += f" In a system's output, use {setting(prediction='NAME')}." if role == "target" else ""
            raise InputError(f"both {first!r} and {second!r} could be the {role}. {fix}")
        if claims:
            roles[role] = claims[0][1]
    return roles
