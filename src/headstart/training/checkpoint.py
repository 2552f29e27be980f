"""The state of an unfinished run: its last checkpoint and its selected weights, and never more.

The checkpoint is one file, replaced in one move. It names the selected weights, which are written before
it and whose predecessor is removed after it, so a kill at any moment leaves a pair that belongs together.
"""

import dataclasses
from dataclasses import dataclass, field
from pathlib import Path

from headstart.models.network import Network
from headstart.models.weights import assign, read_tensors, write_tensors
from headstart.training.optimizer import Optimizer

CurvePoint = tuple[int, str, str, str, float, int]  # step, split, metric, tag, value, n


@dataclass
class State:
    step: int = 0
    evaluated: int | None = None
    """The step of the last evaluation."""
    selected: int | None = None
    best: float = -1.0
    stale: int = 0
    """Evaluations since dev last improved."""
    finished: bool = False
    loss_sum: float = 0.0
    """Of the steps since the last evaluation."""
    curve: list[CurvePoint] = field(default_factory=list)


class Checkpoints:
    def __init__(self, folder: Path, network: Network, optimizer: Optimizer) -> None:
        self._folder, self._network, self._optimizer = folder, network, optimizer
        self._last = folder / "last.safetensors"

    def _selected(self, state: State) -> Path:
        return self._folder / f"selected-{state.selected}.safetensors"

    def resume(self) -> State:
        """Load the last checkpoint, if there is one."""
        if not self._last.exists():
            return State()
        tensors, saved = read_tensors(self._last)
        state = State(**saved)
        if not state.finished:
            parts = {
                part: {
                    name.removeprefix(part): value for name, value in tensors.items() if name.startswith(part)
                }
                for part in ("weights/", "optimizer/")
            }
            assign(self._network, parts["weights/"])
            self._optimizer.restore(parts["optimizer/"])
        return state

    def save(self, state: State, *, select: bool = False) -> None:
        weights = self._network.tensors()
        if select:
            write_tensors(self._selected(state), weights)
        tensors = {f"weights/{name}": value for name, value in weights.items()}
        tensors |= {f"optimizer/{name}": value for name, value in self._optimizer.tensors().items()}
        write_tensors(self._last, {} if state.finished else tensors, dataclasses.asdict(state))
        for path in self._folder.glob("selected-*.safetensors"):
            if path != self._selected(state):
                path.unlink()

    def load_selected(self, state: State) -> None:
        assign(self._network, read_tensors(self._selected(state))[0])
