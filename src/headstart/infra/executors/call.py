"""One item's work, in a form that can travel to another process, and the reason if it fails."""

import pickle
import sys
import traceback
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from headstart.infra.errors import HeadstartError, InputError
from headstart.infra.executors.stopping import Interrupted
from headstart.infra.storage import write_text

Finished = Callable[[int, str | None], None]
"""Told an item's index, and the reason that it failed or None."""


def attempt(action: Callable[[], None], log_folder: Path) -> str | None:
    """None if `action` succeeds, or else the reason. Only a request to stop passes through."""
    try:
        action()
    except Interrupted:
        raise
    except HeadstartError as error:
        return str(error) or type(error).__name__
    except (Exception, SystemExit) as error:
        reason = f"{type(error).__name__}: {error}".removesuffix(": ")
        log = log_folder / f"failure-{uuid.uuid4().hex[:8]}.log"
        try:
            write_text(log, traceback.format_exc())
        except (OSError, UnicodeError):  # a full disk may be the very reason
            return reason
        return f"{reason} (traceback in {log})"
    return None


@dataclass(frozen=True)
class Call:
    """`work(item)`, kept pickled until it runs, so that an import that fails is the item's failure."""

    pickled: bytes
    import_path: list[str]

    @classmethod
    def of(cls, work: Callable[[Any], None], item: object) -> Self:
        try:
            return cls(_pickle((work, item)), list(sys.path))
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise InputError(
                f"The work cannot be sent to another process: {error}. "
                "Define its functions and classes at the top level of a module, or use one job."
            ) from error

    def __call__(self) -> None:
        sys.path[:] = self.import_path
        work, item = pickle.loads(self.pickled)
        work(item)


def _pickle(value: object) -> bytes:
    # Workers never run the user's script, so what that script defines can only travel by value.
    try:
        import cloudpickle  # type: ignore[import-untyped]
    except ImportError:
        return pickle.dumps(value)
    return bytes(cloudpickle.dumps(value))
