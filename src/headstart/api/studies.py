"""Running a study, planning it and checking it. All three begin with the same `Plan`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from numbers import Integral
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Literal

from headstart.infra.errors import HeadstartError, InputError
from headstart.runs.copying import keep_what_jobs_read
from headstart.runs.plan import Plan, Purpose
from headstart.runs.run import Run
from headstart.runs.sharing import is_small
from headstart.runs.worker import carry_out
from headstart.store.folder import StudyFolder
from headstart.store.run_folder import RunStatus
from headstart.study.file import shipped_studies
from headstart.study.study import StudySource, load_study
from headstart.tasks.builtin import BUILTIN
from headstart.tasks.checks import Finding, check_data
from headstart.tasks.loading import load_splits, locate, open_task, read_split

if TYPE_CHECKING:
    from headstart.api.results import Results


def _report_files() -> Iterator[str]:
    """Lazily, since pandas is slow to import and a study's own folder needs no look at them."""
    from headstart.report.spreadsheets import FILES

    yield from FILES


def _prepare(
    study: StudySource, out: str | Path, overrides: Mapping[str, object] | None, purpose: Purpose
) -> Plan:
    loaded, folder = load_study(study, overrides), StudyFolder(Path(out))
    if folder.path.exists():
        folder.refuse_others_files(_report_files())
    return Plan(loaded, folder.path, purpose)


def run(
    study: StudySource,
    out: str | Path,
    *,
    overrides: Mapping[str, object] | None = None,
    jobs: int | Literal["auto"] = 1,
    slurm: bool = False,
    device: str | None = None,
) -> "Results":
    """Train the study's unfinished runs in `out`, and write the results and the report there.

    A run that fails does not stop the others: it is listed in `Results.failed`.

    Args:
        study: A study file, the name of a shipped study, or a dict with the keys of a study file. A dict may
            hold a `Task` as `use`, a `ModelKind` class as `kind`, and a function as `function`.
        out: The folder to write to, or to continue in.
        overrides: Settings by dotted key, such as `{"train.max_steps": 100}`.
        jobs: How many runs train at once, each in its own process. `"auto"`, the default of the command,
            trains small models side by side, and then large ones with all the threads.
        slurm: Submit the runs as a job array, and wait for it.
        device: Sets `train.device` for every model.
    """
    from headstart.api.results import rebuild_report  # pandas is slow to import

    if jobs != "auto" and not (isinstance(jobs, Integral) and jobs >= 1):
        raise InputError(f"jobs must be auto or a number from 1, not {jobs!r}.")
    if slurm and jobs not in (1, "auto"):
        raise InputError(
            "--jobs and --slurm exclude each other. The [slurm] table limits the jobs of an array."
        )
    plan = _prepare(study, out, {**(overrides or {}), "train.device": device} if device else overrides, "run")
    failures = carry_out(plan, jobs, plan.study.slurm if slurm else None)
    keep_what_jobs_read(plan)
    results = rebuild_report(out)
    for job, reason in failures.items():
        if job.folder.result():  # it has no state in which to show this failure
            raise HeadstartError(f"{job} could not be evaluated on the new splits: {reason}")
    return results


@dataclass(frozen=True)
class PlannedRun:
    """A run, and roughly the bytes that it keeps when finished and takes at most. None if unknown.

    Attributes:
        pretraining: Equal for the unfinished runs that share a pre-training, and empty for a run without one. The
            disk space of a pre-training counts towards the first of its runs.
        small: Whether `jobs="auto"` may train it beside others.
        trials: For the first seed of a tuned model, how many trials are left. The best of them will be this run.
    """

    status: RunStatus
    kept_bytes: int | None
    peak_bytes: int | None
    pretraining: str = ""
    small: bool = False
    trials: int = 0


def plan(
    study: StudySource, out: str | Path, *, overrides: Mapping[str, object] | None = None
) -> list[PlannedRun]:
    """Return the study's runs as they stand in `out`, or refuse the study as `run` would. Nothing is written."""
    found, planned = _prepare(study, out, overrides, "dry run"), []
    uncounted = set(found.jobs)
    for key, each in found.runs.items():
        status, shared = each.folder.status(*key), [job for job in each.needs if not isinstance(job, Run)]
        if status.state == "finished" and not each.is_trained():
            status = replace(status, state="interrupted")
        sizes = [job.disk_bytes() for job in (each, *uncounted.intersection(shared))]
        uncounted -= set(shared)
        kept, peak = (None, None) if None in sizes else map(sum, zip(*filter(None, sizes), strict=True))
        pretraining = "".join(job.folder.path.name for job in shared)
        trials = [job for job in found.trials.get(key[:2], ()) if job.spec.key == key and not job.is_done()]
        planned.append(PlannedRun(status, kept, peak, pretraining, is_small(each), len(trials)))
    return planned


def check(
    target: StudySource,
    *,
    task: str | None = None,
    overrides: Mapping[str, object] | None = None,
    columns: Mapping[str, str | int] | None = None,
    encoding: str | None = None,
) -> list[Finding]:
    """Audit a study, a task, a folder of split files or one file, without training.

    Args:
        target: A study file, shipped study or dict; or a built-in task, `file.py:function`, a folder or a data file.
        task: For a folder or a data file, the task whose grammar and metrics apply.
        overrides: Settings of a study by dotted key.
        columns: For a folder or a data file, role -> a column's name or its number from 1.
        encoding: For a folder or a data file. It is detected if left out.
    """
    name = "" if isinstance(target, Mapping) else str(target)
    path = Path(name)
    if (
        isinstance(target, Mapping)
        or path.suffix == ".toml"
        or (name in shipped_studies() and not path.is_dir())
    ):
        if task:
            raise InputError("A study names its own tasks. Leave out --task.")
        if columns or encoding:
            raise InputError("A study has its own columns and encoding. Set them in its [tasks.NAME] table.")
        with TemporaryDirectory() as empty:
            return Plan(load_study(target, overrides), Path(empty), "check").findings
    borrowed = locate(task, Path.cwd()).use if task else None
    if path.is_file() and name not in BUILTIN:
        kind = open_task(borrowed)
        rows = read_split(kind, path, columns=columns, encoding=encoding)
        return check_data(kind, {"gen" if "gen" in path.name.split(".") else "train": rows})
    source = replace(locate(name, Path.cwd()), columns=columns or {}, encoding=encoding)
    kind = open_task(borrowed or source.use)
    return check_data(kind, load_splits(kind, source), drawn=kind.generated and not source.files)
