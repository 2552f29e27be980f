"""What a study may change in a folder that holds runs: more steps, a new split, and new scoring."""

import logging
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from headstart.infra.errors import HeadstartError, InputError
from headstart.runs.rescoring import relabelled_splits, scoring_again
from headstart.runs.run import Run
from headstart.store.provenance import differences, refuse_all
from headstart.store.records import STEPS, RunRecord, member_inputs, rows_inputs

if TYPE_CHECKING:
    from headstart.runs.plan import Plan

_log = logging.getLogger(__name__)


def compare_with_folder(plan: "Plan") -> None:
    """Refuse every other change, and add to the plan's first steps what the allowed ones need.

    A seed or a model that the study has dropped counts too, since it is still reported with the others.
    """
    # A run with work left knows the most about its model's inputs.
    models = {run.spec.key[:2]: run for run in (*plan.runs.values(), *plan.jobs) if isinstance(run, Run)}
    changes: dict[Path, list[str]] = {}
    for key, record in plan.begun.items():
        if not (data := plan.tasks.get(key[0])):
            continue
        folder, run, now = plan.folder.run(*key), plan.runs.get(key), data.record.inputs()
        for each in dict.fromkeys(filter(None, (models.get(key[:2]), run))):
            now = each.record().inputs() | now
        members = filter(None, (plan.runs.get((key[0], name, key[2])) for name in record.members))
        now |= member_inputs({each.spec.model: "" for each in members if not each.is_trained()}, key[2])
        relabelled = relabelled_splits(plan.folder.path, folder, data)
        now |= rows_inputs({split: folder.splits()[split] for split in relabelled})
        reasons = [f"the split {split} is gone" for split in record.data.splits if split not in data.splits]
        if run and now[STEPS] != record.inputs()[STEPS] and len(differences(folder.inputs(), now)) == 1:
            if reason := _why_it_cannot_go_on(run, record):
                reasons.append(reason)
            else:
                del now[STEPS]
                plan.first_steps.append(partial(_reopen, run))
        if found := [*differences(folder.inputs(), now), *reasons]:
            changes[folder.path] = found
            continue
        if run and run.is_trained():
            _check_new_splits(run)
        if relabelled or (data.record.judge == "own" and folder.result()):
            plan.first_steps += scoring_again(folder, data, relabelled)
        if run and run.is_done():
            plan.first_steps.append(folder.tidy)  # after a kill in its last moment
    for trial in chain(*plan.trials.values()):
        if trial.folder.has_work():
            changes[trial.folder.path] = differences(trial.folder.inputs(), trial.record().inputs())
    refuse_all(changes)
    for job in dict.fromkeys(each for left in plan.jobs for each in (left, *left.needs)):
        if job.folder.result():
            job.folder.check_model()


def _why_it_cannot_go_on(run: Run, record: RunRecord) -> str:
    from headstart.training.checkpoint import saved_state

    old = record.settings.train
    if old.schedule == "linear" and old.schedule_steps is None:
        return 'with schedule = "linear" and no schedule_steps, every learning rate depends on the number of steps'
    if not (old.keep_checkpoint and run.folder.checkpoints.exists()):
        return "only a run that was trained with keep_checkpoint = true can change its number of steps"
    try:
        step = saved_state(run.folder.checkpoints, run.folder.curve_path).step
    except HeadstartError as error:
        raise InputError(f"{run} cannot go on for more steps: {error}") from None
    return f"it has taken {step} steps already" if step > run.steps else ""


def _reopen(run: Run) -> None:
    with run.folder.claim() as claimed:
        if not claimed:
            raise InputError(f"Another process is running {run}. Stop it before giving the run more steps.")
        run.folder.reopen(run.folder.record().model_copy(update={"settings": run.written}))


def _check_new_splits(run: Run) -> None:
    if run.can_evaluate() or not (new := sorted({*run.splits_left()} - {*run.folder.evaluations()})):
        return
    if named := [split for split in new if split in run.spec.source.files]:
        raise InputError(
            f"The split {named[0]} is new, and the run in {run.folder.path} kept no weights to evaluate it with. "
            "Remove the split, or delete the run's folder to train it again."
        )
    _log.warning("%s kept no weights, so it is not evaluated on %s.", run, ", ".join(new))
