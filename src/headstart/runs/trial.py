"""The job that trains one candidate of a tuned model, and scores it on dev."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from headstart.evaluation.progress import Monitor, Resumable
from headstart.infra.errors import DivergedError
from headstart.infra.progress import say
from headstart.infra.seals import digest
from headstart.infra.validation import Table
from headstart.runs.run import Run
from headstart.store.folder import StudyFolder
from headstart.store.records import ResultRecord, RunRecord, TrialScore
from headstart.store.trial_folder import TrialFolder
from headstart.study.sweeps import suffix
from headstart.tasks.checks import Finding
from headstart.tasks.loading import open_task
from headstart.tasks.scoring import judge, means
from headstart.training.settings import EXECUTION_SETTINGS

if TYPE_CHECKING:
    from headstart.models.neural import NeuralModel
    from headstart.runs.plan import Plan

TRIAL_SPLITS = ("train", "dev")


class Trial(Run):
    """A candidate's run on a task that has only train and dev. Its folder is named for its settings and rows.

    Attributes:
        rivals: The folders of all the model's trials on this task, in order.
    """

    folder: TrialFolder
    rivals: Sequence[TrialFolder] = ()

    def __init__(self, run: Run, values: Table) -> None:
        splits = {name: rows for name, rows in run.data.splits.items() if name in TRIAL_SPLITS}
        data = run.data = run.data.model_copy(update={"splits": splits})
        super().__init__(run.spec, run.out, run.origins, data, run.written.sweep_steps)
        self._run, self.values = run, values
        train = self.settings.model_dump(exclude=set(EXECUTION_SETTINGS), exclude_defaults=True)
        key = digest([self.written.model, train, self.spec.seed, data.inputs(), data.signature, data.code])
        self.folder = StudyFolder(self.out).trial(*self.spec.key[:2], f"{suffix(values)[1:51]}-{key[:8]}")

    def __str__(self) -> str:
        return f"the trial {self.spec.task}/{self.spec.model}{suffix(self.values)}"

    def check(self, plan: "Plan") -> Iterator[Finding]:
        """Check what its model starts from."""
        return self._run.check(plan)

    def link(self, plan: "Plan") -> None:
        """Find what it needs. Its run has not begun, so that finds every input, even of a trial that is done."""
        self._run.origins = self.origins
        self._run.link(plan)
        self._run.folder, self.needs = self.folder, self._run.needs

    def is_done(self) -> bool:
        """Return whether it has its score."""
        return self.folder.result() is not None

    def record(self) -> RunRecord:
        """Return its record."""
        return self._run.record()

    def carry_out(self, monitor: Monitor) -> None:
        """Train it and score it. It leaves its last checkpoint, from which the first seed's run can go on."""
        from headstart.training.objectives import Supervised

        result, score = ResultRecord(steps=0, selected_step=0), TrialScore(settings=self.values)
        with self.on_device() as device:
            model = self._run.first_model(device)
            self.write_record(**self.describe(model))
            monitor, task = self.saving_outputs(monitor, device), open_task(self.spec.source.use)
            try:
                if self.steps:
                    objective = Supervised(model, task, self.rows(*TRIAL_SPLITS), self.settings)
                    result = self.train(model, objective, monitor)
                score = self._score(model, result.selected_step, monitor)
            except DivergedError:
                say(f"{self} diverged, and cannot be chosen.")
        self.folder.finish_with_score(score, result)
        ended = [each for each in self.rivals if each.result()]
        winner = best([each.score() for each in ended])
        for each in ended:
            if each.score() != winner:
                each.delete_weights()

    def _score(self, model: "NeuralModel", step: int, monitor: Monitor) -> TrialScore:
        task, rows = open_task(self.spec.source.use), model.encode(self.rows("dev")["dev"])
        watched = Resumable(model, monitor, step, "dev", self.settings.eval_batch_size)
        judged = means((each.example, judge(task, each)) for each in task.evaluate(watched, rows))
        loss = -sum(replace(watched, work="loss on dev").score(rows)) / len(rows.labels.ids)
        if not math.isfinite(loss):
            raise DivergedError
        scores = {each.metric: each.value for each in judged if not each.tag} | {"loss": loss}
        metric = next(each for each in (self.settings.select_by, *task.headline, "loss") if each in scores)
        return TrialScore(settings=self.values, metric=metric, dev=scores[metric], loss=loss)


def best(scores: Sequence[TrialScore]) -> TrialScore | None:
    """Return the best on dev, then the one with the lowest loss, then the first. None if all diverged."""
    ranked = [
        (-each.dev * (each.metric != "loss"), each.loss, at)
        for at, each in enumerate(scores)
        if each.dev is not None
    ]
    return scores[min(ranked)[-1]] if ranked else None
