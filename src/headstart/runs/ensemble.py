"""An ensemble's run. It keeps a copy of its members' models, so that its folder can be moved like any other."""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from headstart.infra.errors import HeadstartError
from headstart.infra.validation import Table
from headstart.models.description import description_of, saved_settings, write_description
from headstart.models.kinds import Kind, builtin_kind
from headstart.runs.met import files_met
from headstart.runs.run import Run
from headstart.store.records import RunRecord
from headstart.store.run_folder import RunFolder

if TYPE_CHECKING:
    import torch

    from headstart.models.reranking import Reranker
    from headstart.runs.plan import Plan


class EnsembleRun(Run):
    """It needs its members' runs on the same task and with the same seed."""

    needs: Sequence[Run]
    has_curve = False  # a score at step 0 would look like that of untrained models

    def link(self, plan: "Plan") -> None:
        """Find its members."""
        self.needs = [plan.runs[self.spec.task, name, self.spec.seed] for name in self.spec.members]

    def record(self) -> RunRecord:
        """Add its members, and what must be said of them."""
        results = {each.spec.model: each.folder.result() for each in self.needs}
        digests = {name: result.digest() if result else "" for name, result in results.items()}
        caveats = "".join(
            f", and {each.spec.model} {text}" for each in self.needs if (text := each.kind.caveat)
        )
        caveat = f"is an ensemble of {' and '.join(digests)}{caveats}"
        return super().record().model_copy(update={"members": digests, "caveat": caveat})

    def learns_from(self) -> Iterator[Path]:
        """Yield what its members met."""
        return (path for each in self.needs if each.folder.has_work() for path in files_met(each.folder))

    def weight_bytes(self) -> int | None:
        """Add up its members'."""
        sizes = [each.weight_bytes() for each in self.needs]
        return None if None in sizes else sum(filter(None, sizes))

    def first_model(self, device: "torch.device") -> "Reranker":
        """Load its members."""
        from headstart.models.reranking import Reranker

        if bare := [each.folder.path for each in self.needs if not each.folder.model.is_dir()]:
            raise HeadstartError(
                f"Its member in {bare[0]} kept no weights. Delete that folder to train it again."
            )
        return Reranker([each.load(each.kind, each.folder, device.type) for each in self.needs])

    def describe(self, model: "Reranker") -> Table:
        """Give the hardware of its first member."""
        return {"hardware": self.hardware_of(model.members[0])}

    def save(self, model: "Reranker", folder: Path) -> None:
        """Copy its members' models."""
        for at, member in enumerate(self.needs, 1):
            shutil.copytree(member.folder.model, folder / str(at))
        records = (each.folder.record() for each in self.needs)
        members = [{"origins": each.origins, "precision": each.hardware.precision} for each in records]
        write_description(folder, {"settings": self.written.model, "members": members})

    @staticmethod
    def load(kind: Kind, folder: RunFolder, device: str = "auto") -> "Reranker":
        """Return the model that `save` wrote. Each member computes in the precision that it was trained in."""
        from headstart.models.hardware import choose_device, set_precision
        from headstart.models.reranking import Reranker

        with description_of(folder.model) as saved:
            described = [(each["origins"], each["precision"]) for each in saved["members"]]
        members = []
        for at, (origins, precision) in enumerate(described, 1):
            if not (found := builtin_kind(saved_settings(home := folder.model / str(at)))):
                raise HeadstartError(f"The member in {home} is of no built-in kind. Run the ensemble again.")
            members.append(found.pinned_to(origins).load(home, choose_device(device)))
            set_precision(members[-1].network, precision)
        return Reranker(members)
