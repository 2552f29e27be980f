"""How a tuned model's runs get their settings: from its trials, or from those of its runs that have begun.

Until the trials have ended, its runs only stand in the plan, and wait. The next plan has the winner's runs.
"""

import shutil
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from headstart.infra.progress import say
from headstart.runs.run import Run
from headstart.runs.trial import TRIAL_SPLITS, Trial, best
from headstart.store.records import TuningRecord
from headstart.study.runs import RunSpec

if TYPE_CHECKING:
    from headstart.runs.plan import Plan


def planned_run(plan: "Plan", spec: RunSpec) -> Run:
    """Return a spec's run. If it has candidates, add their trials to the plan."""
    if not spec.tuning:
        return plan.new_run(spec)
    trials, tuning = plan.once(("tuning", spec.key[:2]), partial(_tuning, plan, spec, spec.tuning))
    if trials and not tuning.chosen:
        run = plan.new_run(spec)
        if all(each.is_done() for each in trials):
            plan.failures[run] = "Every one of its trials diverged. Give tune a lower learning_rate."
        return run
    # Without a match, the candidates have changed, and the comparison with the folder refuses that.
    options = zip(tuning.combinations(), spec.candidates, strict=True)
    winner = next((each for values, each in options if values == tuning.chosen), spec)
    run = plan.new_run(
        replace(spec, model_spec=winner.model_spec, train=winner.train, tuning=tuning, candidates=())
    )
    if spec.seed == tuning.seed:
        # A run that is asked for other curves than dev's must be trained again.
        if kept := set(run.settings.curve_splits or ()) <= set(TRIAL_SPLITS):
            run.held_back = run.data.splits.keys() - set(TRIAL_SPLITS)
        for trial in trials:
            if trial.values == tuning.chosen:
                plan.first_steps.append(partial(_conclude, trial, run, kept))
    return run


def _tuning(plan: "Plan", spec: RunSpec, asked: TuningRecord) -> tuple[list[Trial], TuningRecord]:
    """Return the trials, unless a run has begun, and the record with their outcome if that is known."""
    for key, record in plan.begun.items():
        if key[:2] == spec.key[:2]:
            request = asked.model_dump(include={"candidates", "seed"})
            return [], (record.tuning or asked).model_copy(update=request)
    trials = [
        Trial(plan.new_run(replace(each, seed=asked.seed, ran_in=spec.ran_in)), values)
        for values, each in zip(asked.combinations(), spec.candidates, strict=True)
    ]
    plan.trials[spec.key[:2]] = trials
    for trial in trials:
        trial.rivals = [each.folder for each in trials]
    scores = [each.folder.score() for each in trials] if all(each.is_done() for each in trials) else []
    if not (winner := best(scores)):
        return trials, asked
    outcome = {"metric": winner.metric, "trials": scores, "chosen": winner.settings}
    return trials, asked.model_copy(update=outcome)


def _conclude(winner: Trial, run: Run, kept: bool) -> None:
    """Give the first seed's run the winner's checkpoint, in which training has ended, and delete all other weights."""
    say(f"{run}: dev chooses {winner}.")
    theirs, ours = winner.folder, run.folder
    with ours.claim() as claimed:
        if not claimed or ours.has_work():  # another process was first
            return
        for each in theirs.siblings():
            each.delete_weights()
        if kept and theirs.checkpoints.exists():
            found = {key: getattr(theirs.record(), key) for key in ("hardware", "features", "prompts")}
            ours.write(run.record().model_copy(update=found))
            ours.note(**dict(theirs.progress() or ()))
            shutil.copyfile(theirs.curve_path, ours.curve_path)
            for name in (ours.steps.name, "tensorboard", ours.checkpoints.name):  # the last makes it begun
                if (theirs.path / name).exists():
                    shutil.rmtree(ours.path / name, ignore_errors=True)
                    (theirs.path / name).rename(ours.path / name)
        theirs.delete_weights()
