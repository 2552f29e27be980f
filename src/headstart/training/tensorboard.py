"""Learning curves for TensorBoard."""

import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

from torch.utils.tensorboard import SummaryWriter

from headstart.training.curve import CurveFile, CurvePoint


class TensorBoardCurve(CurveFile):
    """A curves file whose points also go to a TensorBoard log."""

    def __init__(self, path: Path, log: Path) -> None:
        super().__init__(path)
        shutil.rmtree(log, ignore_errors=True)  # written anew, so that a resumed run shows no point twice
        self._writer = SummaryWriter(str(log))

    def truncate(self, size: int) -> None:
        """Drop the points after a checkpoint, and log those before it."""
        super().truncate(size)
        self._log(self.read())

    def append(self, points: Sequence[CurvePoint]) -> int:
        """Add points to the file and to the log."""
        self._log(points)
        return super().append(points)

    def _log(self, points: Iterable[CurvePoint]) -> None:
        for step, split, metric, tag, value, _ in points:
            if not tag:
                self._writer.add_scalar(f"{split}/{metric}", value, step)
        self._writer.flush()
