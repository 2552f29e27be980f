"""From a study and its folder to the jobs that are left, or to a refusal. Nothing is written until `begin`."""

import graphlib
import logging
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeVar

from headstart.infra.errors import InputError, at_place
from headstart.infra.seals import digest
from headstart.infra.storage import remove_partial_files
from headstart.models.kinds import Kind
from headstart.runs.checks import check_models, check_settings
from headstart.runs.continuing import compare_with_folder
from headstart.runs.copying import keep_study
from headstart.runs.data import TaskData, load_task, stored_task
from headstart.runs.ensemble import EnsembleRun
from headstart.runs.init import SecondStage
from headstart.runs.job import Job
from headstart.runs.pretraining import PretrainedRun
from headstart.runs.run import FunctionRun, Run
from headstart.runs.trial import Trial
from headstart.runs.tuning import planned_run
from headstart.store.folder import RunKey, StudyFolder
from headstart.store.records import StudyRecord
from headstart.study.runs import RunSpec, Study
from headstart.tasks.checks import Finding

T = TypeVar("T")
Purpose = Literal["dry run", "run", "check"]
_log = logging.getLogger(__name__)


def run_type(kind: Kind) -> type[Run]:
    """Return the class of a model's runs. No other code asks where a model comes from."""
    if kind.settings.kind == "ensemble":
        return EnsembleRun
    if kind.settings.pretrain:
        return PretrainedRun
    if kind.settings.init:
        return SecondStage
    return Run if kind.neural else FunctionRun


class Plan:
    """A study's checked rows and the jobs that are left. Making one raises `InputError` if the study is refused.

    Every `purpose` makes the same checks. A dry run downloads no model, and for a new folder takes only a few rows of
    a built-in task. `check` reads each corpus to its end, and keeps a failed finding instead of raising it. A plan
    that follows an `earlier` one takes its rows, and does not check them again.

    Attributes:
        begun: The record of each run in the folder that has saved work, whichever study began it.
        trials: By task and model, those of the tuned models of which no run has begun.
        jobs: Those that are left, each after the jobs that it needs.
        waiting: Likewise, those that depend on a choice of trials, with what they wait for. They need a further plan.
        failures: Why a waiting run can never begin.
        first_steps: What `begin` does before any job.
    """

    def __init__(self, study: Study, out: Path, purpose: Purpose, earlier: "Plan | None" = None) -> None:
        self.study, self.folder, self.purpose = study, StudyFolder(out), purpose
        folders = {key: self.folder.run(*key) for key in self.folder.begun()}
        self.begun = {key: folder.record() for key, folder in folders.items() if folder.has_work()}
        self.reads_all_rows = purpose != "dry run" or bool(self.begun or self.folder.trials())
        self.trials: dict[tuple[str, str], Sequence[Trial]] = {}
        self.waiting: dict[Job, Sequence[Job]] = {}
        self.failures: dict[Job, str] = {}
        self.findings: list[Finding] = []
        self.first_steps: list[Callable[[], None]] = []
        self._made: dict[Hashable, Any] = {}

        self.tasks: dict[str, TaskData] = (
            earlier.tasks
            if earlier
            else {name: self._rows(name, specs) for name, specs in study.by_task().items()}
        )
        self.runs: dict[RunKey, Run] = {spec.key: planned_run(self, spec) for spec in study.runs}
        trials = [each for of_model in self.trials.values() for each in of_model]
        for name in () if earlier else self.tasks:
            self._check(name, [each for each in trials if each.spec.task == name])
        busy = {run.spec.key[:2] for run in self.runs.values() if not run.is_done()}
        for run in (*trials, *self.runs.values()):
            origins = partial(self._origins, run, run.spec.key[:2] in busy)
            run.origins = dict(self.once(("origins", run.spec.task, run.spec.variant), origins))
            run.link(self)
        self.jobs = self._in_order()
        compare_with_folder(self)

    def begin(self) -> None:
        """Write the text and the rows that the jobs read, and make this the folder's latest study, with a copy."""
        study = self.study
        remove_partial_files(self.folder.path)
        for step in self.first_steps:
            step()
        for data in self.tasks.values():
            data.store(self.folder.path)
        factors = {f"{spec.task}/{spec.model}": spec.factors for spec in study.runs}
        self.folder.register(
            StudyRecord(
                name=study.name,
                baseline=study.baseline,
                published=study.published,
                runs=list(self.runs),
                factors=factors,
            )
        )
        keep_study(self)

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        """Return what `make` returns, which all the runs that ask with this key share."""
        if key not in self._made:
            self._made[key] = make()
        found: T = self._made[key]
        return found

    def may_load(self, run: Run) -> bool:
        """Return whether the files of a run's model may be opened, which for a name on the hub means a download."""
        return self.purpose != "dry run" or all(run.spec.model_spec.paths_are_local())

    def runs_at(self, path: Path) -> list[Run]:
        """Return the study's run in this folder, if there is one. `check` knows no --out, and goes by the name."""
        named = [run for run in self.runs.values() if path.parts[-3:] == run.folder.path.parts[-3:]]
        if self.purpose == "check":
            return [] if (path / "result.json").exists() else named
        return [run for run in named if run.folder.path.resolve() == path]

    def _rows(self, task: str, specs: Sequence[RunSpec]) -> TaskData:
        earlier = next((record.data for key, record in self.begun.items() if key[0] == task), None)
        source, out = specs[0].source, self.folder.path
        if not (earlier and (data := stored_task(task, source, out, earlier))):
            data = load_task(task, source, whole=self.reads_all_rows)
            data = data.as_chosen_for(out, earlier) if earlier else data
        check_settings(data, specs, self.study.published.get(task, {}))
        return data

    def new_run(self, spec: RunSpec) -> Run:
        """Return a spec's run. It loads the hub commits that its model has recorded, on this task or another."""
        recorded = self.once("recorded", self._recorded_origins)
        origins = recorded.get(spec.key[:2]) or recorded.get(spec.variant, {})
        make = self.once(("type", spec.model), lambda: run_type(spec.model_spec.open()))
        return make(spec, self.folder.path, origins, self.tasks[spec.task].record, self._sweep_steps(spec))

    def _recorded_origins(self) -> dict[object, dict[str, str]]:
        found: dict[object, dict[str, str]] = {}
        listed = {spec.key[:2] for spec in self.study.runs}
        trials = [each.record() for each in self.folder.trials() if each.has_work()]
        groups = [
            ((each.model, digest(each.settings.model)), each) for each in (*trials, *self.begun.values())
        ]
        for group, record in (*groups, *((key[:2], each) for key, each in self.begun.items())):
            if (record.task, record.model) in listed:
                found[group] = found.get(group, {}) | record.origins
        return found

    def _sweep_steps(self, spec: RunSpec) -> int | None:
        """With neither `max_steps` nor `epochs`, the variants and candidates of a model get one epoch of the longest.

        Otherwise their settings would be confounded with the number of steps. A model that has begun keeps its own.
        """

        def epoch(each: RunSpec) -> int:
            is_open = each.train.max_steps is None and each.train.epochs is None
            return each.train.total_steps(len(self.tasks[each.task].splits.get("train", ()))) * is_open

        def sweep(each: RunSpec) -> object:
            return each.factors.task, each.factors.model, each.factors.task_values.get("use")

        def longest() -> dict[object, int]:
            specs = (each for run in self.study.runs for each in run.candidates or [run])
            return {sweep(each): epoch(each) for each in sorted(specs, key=epoch)}

        most = self.once("longest", longest)[sweep(spec)]
        kept = self.once(
            "steps", lambda: {key[:2]: each.settings.sweep_steps for key, each in self.begun.items()}
        )
        return kept.get(spec.key[:2], most if epoch(spec) < most else None) if epoch(spec) else None

    def _check(self, task: str, trials: Sequence[Run]) -> None:
        """Generated `challenge` rows are the longest. A model that fits all the others runs without them."""
        data, runs = self.tasks[task], [run for run in self.runs.values() if run.spec.task == task]
        findings = list(check_models(self, data, [run for run in (*trials, *runs) if not run.is_done()]))
        too_long = [each for each in findings if each.status == "fail" and each.check.endswith(": lengths")]
        if too_long and (shorter := data.without_generated_challenge()):
            _log.warning(
                "%s: The challenge split is left out, as its rows do not fit this model.", too_long[0].check
            )
            self.tasks[task] = shorter
            for run in runs:
                run.data = shorter.record
            self._check(task, trials)
            return
        self.findings += [each for each in dict.fromkeys(findings) if each not in self.findings]
        for finding in dict.fromkeys(findings) if self.purpose != "check" else ():
            if finding.status == "fail":
                raise InputError(f"{finding.check}: {finding.message}")
            if finding.status == "warn":
                _log.warning("%s: %s", finding.check, finding.message)

    def _origins(self, run: Run, has_work_left: bool) -> dict[str, str]:
        """A model with no work left does not need its files, so those that are gone or on the hub are passed over."""
        model = run.spec.model_spec
        found = model.code_origins() | model.file_origins(recorded=run.origins)
        if has_work_left and self.may_load(run):
            with at_place(f"models.{run.spec.model}"):
                return run.kind.origins() | found
        with suppress(OSError, InputError):
            found |= run.kind.origins() if any(model.paths_are_local()) else {}
        return found

    def _in_order(self) -> list[Job]:
        try:
            graphlib.TopologicalSorter({run: run.needs for run in self.runs.values()}).prepare()
        except graphlib.CycleError as error:
            raise InputError(
                f"{error.args[1][0]} would have to start from itself. Change its init."
            ) from None

        def left(job: Job) -> list[Job]:
            if job.is_done():
                return []
            undecided = isinstance(job, Run) and job.spec.candidates
            needs = self.trials[job.spec.key[:2]] if undecided else job.needs
            before = [each for need in needs for each in left(need)]
            if undecided or any(need in self.waiting for need in needs):
                self.waiting[job] = needs
            return [*before, job]

        jobs = dict.fromkeys(job for run in self.runs.values() for job in left(run))
        return [job for job in jobs if job not in self.waiting]
