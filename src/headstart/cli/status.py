"""`headstart status`: show the state of each run."""

from collections import Counter

import headstart
from headstart.cli.options import StudyOutput


def status(out: StudyOutput) -> None:
    """Show the state and the step of each run of a study."""
    from headstart.report.table import Table
    from headstart.store.folder import StudyFolder

    runs = headstart.status(out)
    rows = [
        [run.task, run.model, str(run.seed), run.state, f"{run.step} of {run.steps}" if run.steps else ""]
        for run in runs
    ]
    notes = [f"{run.task}/{run.model}/seed-{run.seed}: {run.reason}" for run in runs if run.reason]
    for name, progress in StudyFolder(out).unfinished_pretrainings().items():
        notes.append(f"The pre-training {name} has reached step {progress.step} of {progress.steps}.")
    for trial in StudyFolder(out).trials():
        if (noted := trial.progress()) and noted.steps and not trial.result():
            name = "/".join(trial.path.parts[-3:])
            notes.append(f"The trial {name} has reached step {noted.step} of {noted.steps}.")
    notes.append(", ".join(f"{count} {state}" for state, count in Counter(run.state for run in runs).items()))
    print(Table("", ["task", "model", "seed", "state", "step"], rows, notes))
