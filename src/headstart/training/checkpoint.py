"""The state of an unfinished run: its last checkpoint, its selected weights and its curves so far.

The checkpoint is one file, replaced in one move. It names the selected weights, which are written before
it and whose predecessor is removed after it, so a kill at any moment leaves files that belong together.
"""

import dataclasses
import shutil
from dataclasses import dataclass
from pathlib import Path

from headstart.infra.errors import InputError
from headstart.models.network import Network
from headstart.models.weights import assign, read_tensors, write_tensors
from headstart.training.curve import CurveFile
from headstart.training.optimizer import Optimizer


@dataclass
class State:
    """The counters of the training loop.

    Attributes:
        evaluated: The step of the last evaluation.
        selected: The step of the best weights so far, and `best` their score.
        stale: Evaluations since the score last improved.
        loss_sum: Of the steps since the last evaluation.
        curve_bytes: The size of the curves' file.
    """

    step: int = 0
    evaluated: int | None = None
    selected: int | None = None
    best: float | None = None
    stale: int = 0
    finished: bool = False
    loss_sum: float = 0.0
    curve_bytes: int = 0


class Checkpoints:
    """Saves and restores a network, its optimizer and the loop's state in one folder."""

    def __init__(self, folder: Path, curve: CurveFile, network: Network, optimizer: Optimizer) -> None:
        self._folder, self._curve, self._network, self._optimizer = folder, curve, network, optimizer
        self._last = folder / "last.safetensors"

    def _selected(self, state: State) -> Path:
        return self._folder / f"selected-{state.selected}.safetensors"

    def resume(self) -> State:
        """Load the last checkpoint if there is one, and return its state."""
        if not self._last.exists():
            return State(curve_bytes=self._curve.write([]))
        tensors, saved = read_tensors(self._last)
        if "curve" in saved:  # version 0.1 kept the points here
            saved["curve_bytes"] = self._curve.write(saved.pop("curve"))
        state = State(**saved)
        self._curve.truncate(state.curve_bytes)
        if not state.finished:
            weights, moments = (
                {name.removeprefix(part): value for name, value in tensors.items() if name.startswith(part)}
                for part in ("weights/", "optimizer/")
            )
            assign(self._network, weights)
            self._optimizer.restore(moments)
        return state

    def save(self, state: State, *, select: bool = False) -> None:
        """Write the checkpoint. With `select`, the present weights also become the selected ones."""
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
        """Put the selected weights into the network."""
        assign(self._network, read_tensors(self._selected(state))[0])


def keep_step(network: Network, folder: Path, step: int) -> None:
    """Write the weights of a step. Step 0 begins a run, so it removes those of any earlier attempt."""
    if not step:
        shutil.rmtree(folder, ignore_errors=True)
    write_tensors(folder / f"{step}.safetensors", network.tensors())


def load_step(network: Network, folder: Path, step: int) -> None:
    """Put the weights that `keep_step` wrote into the network."""
    assign(network, read_tensors(step_file(folder, step))[0])


def step_file(folder: Path, step: int) -> Path:
    """Return the file that `keep_step` wrote, or raise `InputError`."""
    kept = sorted(int(path.stem) for path in folder.glob("*.safetensors") if path.stem.isdecimal())
    if step not in kept:
        fix = f"It has the steps {', '.join(map(str, kept))}." if kept else "Train it with keep_steps = true."
        raise InputError(f"The run in {folder.parent} has no weights of step {step!r}. {fix}")
    return folder / f"{int(step)}.safetensors"


def saved_state(folder: Path, curve: Path) -> State:
    """Return the state of the last checkpoint, or raise `HeadstartError` if a file that it needs is damaged."""
    state = State(**read_tensors(folder / "last.safetensors")[1])
    if state.selected is not None:
        read_tensors(folder / f"selected-{state.selected}.safetensors")
    CurveFile(curve).read(size=state.curve_bytes)
    return state
