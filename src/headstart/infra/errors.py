"""The errors that users see as one message, without a traceback."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class HeadstartError(Exception):
    """The work failed although the input was valid. The command exits with status 1."""


class DivergedError(HeadstartError):
    """Training reached a loss or weights that are not finite."""


class InputError(HeadstartError):
    """Bad usage or bad input. The message names the cause, the place and the fix. Exit status 2."""


def first_line(error: Exception) -> str:
    """Return the first line of another library's error, without its final stop."""
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__


def suggest(name: str, known: Iterable[str]) -> str:
    """Return a sentence that suggests the nearest known name, or all of them when none is near."""
    names = sorted(known)
    nearest = difflib.get_close_matches(name, names, n=1)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(names)}."


@contextmanager
def at_place(place: str) -> Iterator[None]:
    """Put a place in the study, such as `models.t5`, before the message of an `InputError`."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
