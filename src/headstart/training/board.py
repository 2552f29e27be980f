"""Learning curves for TensorBoard."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from torch.utils.tensorboard import SummaryWriter

from headstart.training.checkpoint import CurvePoint


def write_board(folder: Path, curve: Iterable[CurvePoint]) -> None:
    """The whole curve anew, so that a resumed run shows no point twice."""
    shutil.rmtree(folder, ignore_errors=True)
    with SummaryWriter(str(folder)) as writer:
        for step, split, metric, tag, value, _ in curve:
            if not tag:
                writer.add_scalar(f"{split}/{metric}", value, step)
