"""The one comparison of a job's inputs, by which work is current, is scored again, or is refused.

Each record lists its `inputs`: settings, and hashes of rows, text, code, weights and the outputs of the jobs that it
needs. An input that only one side knows is not compared: an older headstart did not record it, or it is a file
that a finished run no longer needs.
"""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from headstart.infra.errors import InputError
from headstart.store.folder import RunKey, StudyFolder
from headstart.store.job_folder import JobFolder
from headstart.store.records import Inputs, member_inputs, rows_inputs

_MOST_NAMED = 20


def differences(old: Inputs, new: Inputs) -> list[str]:
    """Describe each input that differs."""
    return [text for key in old if key in new for text in _described(key, old[key], new[key])]


def _described(key: str, before: Any, now: Any) -> Iterator[str]:
    if isinstance(before, Mapping) and isinstance(now, Mapping):
        for inner in sorted(before.keys() | now.keys()):
            yield from _described(f"{key}.{inner}", before.get(inner), now.get(inner))
    elif before != now:
        was, has = ("unset" if each is None else repr(each) for each in (before, now))
        yield f"{key} differ" if isinstance(before, tuple) else f"{key} was {was} and is now {has}"


def refuse_changes(folder: JobFolder[Any], now: Inputs, *reasons: str) -> None:
    """Raise `InputError` if the folder has work that was made from other inputs, or if there are other `reasons`."""
    if folder.has_work():
        refuse_all({folder.path: [*differences(folder.inputs(), now), *reasons]})


def refuse_all(changes: Mapping[Path, Sequence[str]]) -> None:
    """Raise `InputError` if any job's folder has changes. It names them all, so that one correction is enough."""
    if not (changed := [path for path, found in changes.items() if found]):
        return
    first, *others = changed
    named = ", ".join(os.path.relpath(path, first.parents[2]) for path in others[:_MOST_NAMED])
    rest = f" and {len(others) - _MOST_NAMED:,} more" if len(others) > _MOST_NAMED else ""
    raise InputError(
        f"{first} holds a run that differs from this study: {'; '.join(changes[first])}. "
        + (f"These runs differ too: {named}{rest}. " if others else "")
        + "Undo the change, or give the changed model or task a new name, or choose another --out, or delete "
        "the folders of the runs that should train again."
    )


def refuse_mixture(folder: StudyFolder, finished: Iterable[RunKey]) -> None:
    """Refuse finished runs that share a name and differ. Two studies that began together can leave such."""
    first: dict[object, tuple[RunKey, Inputs]] = {}
    for key in finished:
        (task, model, seed), run = key, folder.run(*key)
        record = run.record()
        rows = record.data.inputs() | rows_inputs(run.splits())
        own = record.inputs()
        _refuse_pair(folder, key, own, *first.setdefault((task, model), (key, own)))
        for name, value in rows.items():
            _refuse_pair(folder, key, rows, *first.setdefault((task, None, name), (key, {name: value})))
        for name in record.members:
            if result := folder.run(task, name, seed).result():
                _refuse_pair(
                    folder, (task, name, seed), member_inputs({name: result.digest()}, seed), key, own
                )


def _refuse_pair(
    folder: StudyFolder, key: RunKey, inputs: Inputs, earlier_key: RunKey, earlier: Inputs
) -> None:
    if changes := differences(earlier, inputs):
        raise InputError(
            f"{folder.run(*earlier_key).path} and {folder.run(*key).path} cannot be reported together: "
            f"{'; '.join(changes)}. Move one of them out of the folder."
        )
