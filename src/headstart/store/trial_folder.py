"""The folder of one trial of a tuned model."""

import shutil
from pathlib import Path

from headstart.store.job_folder import read_record, write_record
from headstart.store.records import ResultRecord, TrialScore
from headstart.store.run_folder import RunFolder


class TrialFolder(RunFolder):
    """A run's folder with a dev score in place of predictions and a model. Its record is `trial.json`."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._record, self._score = path / "trial.json", path / "score.json"

    def score(self) -> TrialScore:
        """Return the score of a trial that has ended."""
        return read_record(self._score, TrialScore)

    def finish_with_score(self, score: TrialScore, result: ResultRecord) -> None:
        """Mark the trial as ended."""
        write_record(self._score, score)
        self.finish(result)

    def tidy(self) -> None:
        """Keep the checkpoint, since it may win."""
        shutil.rmtree(self.saved_outputs, ignore_errors=True)

    def siblings(self) -> list["TrialFolder"]:
        """Return the other trials of its model and task, whichever study began them."""
        return [TrialFolder(path) for path in self.path.parent.glob("*/") if path != self.path]

    def delete_weights(self) -> None:
        """Delete its checkpoint, and the weights of its steps."""
        for path in (self.checkpoints, self.steps):
            shutil.rmtree(path, ignore_errors=True)
