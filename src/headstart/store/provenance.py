"""The one comparison of a job's inputs, by which work is current, is scored again, or is refused.

Each record lists its `inputs`: settings, and hashes of rows, text, code, weights and the outputs of the jobs that it
needs. An input that only one side knows is not compared: an older headstart did not record it, or it is a file
that a finished run no longer needs.
"""

import os
import re
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from headstart.infra.errors import InputError
from headstart.store.folder import RunKey, StudyFolder
from headstart.store.job_folder import JobFolder
from headstart.store.older import READING
from headstart.store.records import Inputs, RunRecord, member_inputs, rows_inputs
from headstart.store.run_folder import RunFolder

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


class Shared(NamedTuple):
    """Inputs of the job in `folder`, which must equal those of every other job with the same `scope`."""

    folder: Path
    scope: Hashable
    inputs: Inputs


def shared_inputs(key: RunKey, run: RunFolder) -> Iterator[Shared]:
    """Yield what a run shares with its model's other seeds, with its task's other runs, and with all."""
    record = run.record()
    yield Shared(run.path, key[:2], record.inputs())
    of_task = record.data.inputs() | rows_inputs(run.splits()) | member_inputs(record.members, key[2])
    yield Shared(run.path, key[0], of_task)
    yield Shared(
        run.path, None, {name: each for name, each in record.inputs().items() if name.endswith(READING)}
    )


def result_input(key: RunKey, run: RunFolder) -> Iterator[Shared]:
    """Yield a finished run's result, as the runs that are made of it must have recorded it."""
    if result := run.result():
        yield Shared(run.path, key[0], member_inputs({key[1]: result.digest()}, key[2]))


def refuse_unequal(shared: Iterable[Shared], problem: str, fix: str) -> None:
    """Raise `InputError` for the first two jobs that differ in what they must share."""
    first: dict[Hashable, tuple[Path, Any]] = {}
    for folder, scope, inputs in shared:
        changes: dict[Path, list[str]] = {}
        for name, value in inputs.items():
            other, theirs = first.setdefault((scope, name), (folder, value))
            if theirs != value:
                changes.setdefault(other, []).extend(differences({name: theirs}, {name: value}))
        for other, found in changes.items():
            if found:
                raise InputError(f"{other} and {folder} {problem}: {'; '.join(found)}. {fix}")


def refuse_mixture(folder: StudyFolder, finished: Iterable[RunKey]) -> None:
    """Refuse finished runs that share a name and differ. Two studies that began together can leave such."""
    shared = (each(key, folder.run(*key)) for key in finished for each in (shared_inputs, result_input))
    refuse_unequal(
        chain.from_iterable(shared), "cannot be reported together", "Move one of them out of the folder."
    )


def first_stage(record: RunRecord) -> RunKey | None:
    """Return the task, model and seed of the run that a run started from, as its `init` names them."""
    found = re.search(
        r"([^/\\]+)[/\\]+([^/\\]+)[/\\]+seed-(\d+)\W*$", record.settings.model.get("init") or ""
    )
    return (found[1], found[2], int(found[3])) if found and "init" in record.origins else None


def caveats_of_unnamed(folder: StudyFolder, finished: Iterable[RunKey]) -> dict[tuple[str, str], str]:
    """Return by task and model what must be said of runs that the latest study does not name, and so did not check."""
    seeds: dict[tuple[str, str], list[int]] = {}
    for task, model, seed in sorted({*finished} - {*folder.study().runs}):
        seeds.setdefault((task, model), []).append(seed)
    found = {}
    for name, numbers in seeds.items():
        which = f"seed{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers))}"
        found[name] = f"has runs that the latest study does not name ({which})"
        record = folder.run(*name, numbers[0]).record()
        if (key := first_stage(record)) and folder.run(*key).weights_hash() not in (
            None,
            record.origins["init"],
        ):
            found[name] += ", which started from other weights than {}/{}/seed-{} now has".format(*key)
    return found
