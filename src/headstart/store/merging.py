"""Joining output folders. The sources are only read, and each thing appears in the new folder whole or not at all."""

import fnmatch
import json
import logging
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from headstart.infra.downloads import file_sha256
from headstart.infra.errors import InputError
from headstart.infra.storage import remove_partial_files, replacing, write_json
from headstart.store.folder import RunKey, StudyFolder
from headstart.store.job_folder import JobFolder
from headstart.store.provenance import Shared, first_stage, refuse_unequal, result_input, shared_inputs
from headstart.store.records import RunRecord, StudyRecord
from headstart.store.run_folder import RunFolder
from headstart.store.study_copy import OTHERS, keep_copy, latest_copy, read_copy, set_aside

_NOT_COPIED = ".*lock", ".*.partial", ".*.partial.d"
_log = logging.getLogger(__name__)


def merge_folders(sources: Sequence[StudyFolder], out: StudyFolder) -> None:
    """Add the sources' work to `out`. If they cannot be joined, raise `InputError` before anything is written."""
    _check_places(sources, out)
    folders = [out, *sources] if (out.path / "study.json").exists() else list(sources)
    study = _joined_study([each.study() for each in folders])
    runs: dict[RunKey, list[RunFolder]] = {}
    others: dict[Path, list[JobFolder[Any]]] = {}
    for folder in dict.fromkeys([out, *folders]):
        for key in folder.begun():
            if (run := folder.run(*key)).has_work():
                runs.setdefault(key, []).append(run)
        for job in chain(*folder.other_jobs().values()):
            if job.has_work():
                others.setdefault(job.path.relative_to(folder.path), []).append(job)
    chosen = {key: max(each, key=_run_progress) for key, each in runs.items()}
    refuse_unequal(
        chain(
            _inputs(runs, chosen),
            (Shared(job.path, name, job.inputs()) for name, jobs in others.items() for job in jobs),
        ),
        "cannot be merged",
        "Leave one folder out, or run the same study in both.",
    )
    for key, run in chosen.items():
        _check_run(run, runs[key])

    remove_partial_files(out.path)
    out.register(study)  # first, so that after a kill the report says which runs are missing
    _keep_studies(folders, out.path)
    for folder in sources:
        for path in (*folder.path.glob("data/*.jsonl"), *folder.path.glob("corpora/[!.]*/")):
            _add_text(path, out.path)
    for name, jobs in others.items():
        _add_job(max(jobs, key=_progress).path, out.path / name, {})
    for key, run in chosen.items():
        _add_job(run.path, out.run(*key).path, _met_elsewhere(run, out.path))


def _check_places(sources: Sequence[StudyFolder], out: StudyFolder) -> None:
    if not sources:
        raise InputError("There is nothing to merge. Name the folders that `headstart run` wrote to.")
    for source, target in ((each.path.resolve(), out.path.resolve()) for each in sources):
        if source == target:
            raise InputError(f"{out.path} is both a source and --out. To add to it, name it only as --out.")
        if source.is_relative_to(target) or target.is_relative_to(source):
            raise InputError(f"Of {source} and {target}, one is inside the other. Choose an --out beside it.")


def _joined_study(studies: Sequence[StudyRecord]) -> StudyRecord:
    """It names the runs of all, in the order of one study. Where they disagree, the later one holds."""
    seeds: dict[str, dict[str, set[int]]] = {}
    baselines: dict[str, str] = {}
    published: dict[str, dict[str, dict[str, float]]] = {}
    for study in studies:
        for task, model, seed in study.runs:
            seeds.setdefault(task, {}).setdefault(model, set()).add(seed)
        named, tasks = study.baseline or {}, (each.task for each in study.factors.values())
        for task, model in (named if isinstance(named, dict) else dict.fromkeys(tasks, named)).items():
            if baselines.get(task, model) != model:
                _log.warning("The baseline of %s is %s, and no longer %s.", task, model, baselines[task])
            baselines[task] = model
        published |= {task: published.get(task, {}) | models for task, models in study.published.items()}
    same = all(each.baseline == studies[0].baseline for each in studies)
    return StudyRecord(
        name=studies[-1].name,
        baseline=studies[0].baseline if same else baselines,
        published=published,
        runs=[
            (task, name, seed)
            for task in seeds
            for name, each in seeds[task].items()
            for seed in sorted(each)
        ],
        factors={name: each for study in studies for name, each in study.factors.items()},
    )


def _progress(job: JobFolder[Any]) -> tuple[bool, bool, int]:
    """Of the copies of a job, the furthest is taken, and of equals the first. Scores have no part in that."""
    result, progress = job.result(), job.progress()
    return bool(result), bool(result) and job.model.is_dir(), progress.step if progress and not result else 0


def _run_progress(run: RunFolder) -> tuple[int, ...]:
    return len(run.evaluations()), *_progress(run)


def _inputs(
    runs: Mapping[RunKey, Sequence[RunFolder]], chosen: Mapping[RunKey, RunFolder]
) -> Iterator[Shared]:
    for key, copies in runs.items():
        for run in copies:
            yield from shared_inputs(key, run)
            # In one folder, `run` scores all a task's predictions again when its code changes. Here no code runs.
            if run.result() and (code := run.record().data.code):
                yield Shared(run.path, key[0], {"the hash of the task's code": code})
        yield from result_input(key, run := chosen[key])
        if (first := first_stage(record := run.record())) and first in chosen:
            own = StudyFolder(run.path.parents[3]).run(*first)
            if own.path != chosen[first].path and own.weights_hash() == record.origins["init"]:
                for each in filter(RunFolder.weights_hash, (own, chosen[first])):
                    yield Shared(
                        each.path, first, {f"the weights that {key[1]} starts from": (each.weights_hash(),)}
                    )


def _check_run(run: RunFolder, copies: Sequence[RunFolder]) -> None:
    """Refuse a finished run that arrived only in part, and say if another copy of it has other results."""
    if not (result := run.result()):
        return
    run.curve()
    for split, each in run.evaluations().items():
        if run.predictions_hash(split) != each.predictions:
            run.read_predictions(split)
    for other in copies:
        if (theirs := other.result()) and theirs.digest() != result.digest():
            _log.warning(
                "%s is kept. %s is the same run with other results, and is left out.", run.path, other.path
            )


def _keep_studies(folders: Sequence[StudyFolder], out: Path) -> None:
    copies = [copy for folder in folders if (copy := latest_copy(folder.path))]
    if copies:
        main = copies[0]
        for copy in copies[1:]:
            main = main.joined(copy) or copy
        keep_copy(out, main)
    others = (read_copy(path) for folder in folders for path in folder.path.glob(f"{OTHERS}/[!.]*/"))
    for copy in (*copies, *filter(None, others)):
        if not copies or not {*copy.runs} <= {*main.runs}:
            set_aside(out, copy)


def _add_text(path: Path, out: Path) -> None:
    """Rows and corpora are named by their contents. Damaged rows are left behind, and `run` makes them again."""
    target = out / path.parent.name / path.name
    if not target.exists() and (
        path.is_dir() or (path.is_file() and file_sha256(path).startswith(path.stem))
    ):
        with replacing(target) as new:
            _copy_folder(path, new) if path.is_dir() else shutil.copyfile(path, new)


def _met_elsewhere(run: RunFolder, out: Path) -> dict[str, Any]:
    """Bring in what a first stage in another folder learned from, and return the change to the run's record."""
    met = []
    for name in (before := run.record().met):
        path = Path(os.path.normpath(run.path.resolve() / name))
        if (rows := path.match("data/*.jsonl")) or path.match("corpora/*/train.txt"):
            _add_text(path if rows else path.parent, out)
            name = "../../../../" + "/".join(path.parts[-2 if rows else -3 :])
        met.append(name)
    return {} if met == before else {"met": met}


def _add_job(job: Path, target: Path, changes: Mapping[str, Any]) -> None:
    if job == target:
        return
    with replacing(target) as new:
        _copy_folder(job, new)
        if changes:
            write_json(new / RunRecord.FILE, json.loads((new / RunRecord.FILE).read_bytes()) | changes)
        if target.exists():
            with RunFolder(target).claim() as claimed:  # every job's lock is the same
                if not claimed:
                    raise InputError(f"Another process is working in {target}. Stop it, and merge again.")
                target.rename(new.with_name("old"))  # which is deleted with the scratch folder


def _copy_folder(source: Path, new: Path) -> None:
    """A job's folder can be resumed from any one moment, so it is enough that nothing changed meanwhile."""
    try:
        before = dict(_files(source))
        new.mkdir()
        for path in before:
            (copy := new / path.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)
        if dict(_files(source)) == before:
            return
    except FileNotFoundError:
        pass
    raise InputError(f"{source} changed while it was copied. Merge again when its work has stopped.")


def _files(folder: Path) -> Iterator[tuple[Path, tuple[int, int]]]:
    for path in folder.iterdir():
        if path.exists() and not any(fnmatch.fnmatch(path.name, pattern) for pattern in _NOT_COPIED):
            yield from (
                _files(path) if path.is_dir() else [(path, (path.stat().st_size, path.stat().st_mtime_ns))]
            )
