"""Turning a table into settings, with messages that name the place and the fix."""

from collections.abc import Collection, Mapping
from typing import Any, TypeVar, get_args, get_origin

from pydantic import ValidationError

from headstart.infra.errors import InputError, suggest
from headstart.infra.settings import Settings

S = TypeVar("S", bound=Settings)
Table = dict[str, Any]


class ConflictError(InputError):
    """Settings that are each valid do not fit together."""


def as_table(value: object, place: str) -> Table:
    """Return a copy of `value`, or raise `InputError` if it is not a table."""
    if not isinstance(value, dict):
        raise InputError(f"{place} must be a table of settings, such as [{place}], but is {value!r}.")
    return dict(value)


def refuse_unknown(
    table: Mapping[str, Any], known: Collection[str], place: str, hints: Mapping[str, str] = {}
) -> None:
    """Raise `InputError` at the first key that is not known. `hints` gives the advice for particular keys."""
    for key in table:
        if key not in known:
            raise InputError(f"{place} has no setting {key!r}. {hints.get(key) or suggest(key, known)}")


def validate(kind: type[S], table: Mapping[str, Any], place: str) -> S:
    """Return the table as settings of the class `kind`, or raise `InputError` that names `place` and the key."""
    refuse_unknown(table, kind.model_fields, place)
    for key, value in table.items():
        annotation = kind.model_fields[key].annotation
        for inner in () if get_origin(annotation) is dict else get_args(annotation):
            if isinstance(inner, type) and issubclass(inner, Settings) and value is not None:
                validate(inner, as_table(value, f"{place}.{key}"), f"{place}.{key}")
    try:
        return kind.model_validate(table)
    except ValidationError as error:
        problems = error.errors()
        first = problems[0]
        if not first["loc"]:
            raise ConflictError(f"{place}: {first['msg'].removeprefix('Value error, ')}.") from None
        key = str(first["loc"][0])
        if first["type"] == "missing":
            raise InputError(f"{place} needs the setting {key!r}. Add it.") from None
        wanted = [each["msg"].removeprefix("Input should ") for each in problems if each["loc"][:1] == (key,)]
        raise InputError(f"{place}.{key} is {table[key]!r}, but should {' or '.join(wanted)}.") from None
