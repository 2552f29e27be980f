"""An ensemble's run. It keeps a copy of its members' models, so that its folder can be moved like any other."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from headstart.infra.errors import HeadstartError
from headstart.infra.validation import Table
from headstart.models.description import description_of, write_description
from headstart.models.kinds import builtin_kind
from headstart.store.run_folder import RunFolder

if TYPE_CHECKING:
    import torch

    from headstart.models.reranking import Reranker


def gather(members: Mapping[str, RunFolder], settings: Table, folder: Path) -> Table:
    """Copy the members' models into `folder`, and return the `members` and `caveat` of the ensemble's record."""
    shutil.rmtree(folder, ignore_errors=True)
    described, digests, caveats = [], {}, []
    for at, (name, member) in enumerate(members.items(), 1):
        if not (result := member.result()):
            raise HeadstartError(f"Its member in {member.path} has failed, or is not finished.")
        if not member.model.is_dir():
            raise HeadstartError(
                f"Its member in {member.path} kept no weights. Delete that folder to train it again."
            )
        shutil.copytree(member.model, folder / str(at))
        record = member.record()
        described.append({"origins": record.origins, "precision": record.hardware.precision})
        digests[name] = result.digest()
        caveats += [f", and {name} {record.caveat}"] if record.caveat else []
    write_description(folder, {"settings": settings, "members": described})
    return {"members": digests, "caveat": f"is an ensemble of {' and '.join(members)}{''.join(caveats)}"}


def load_ensemble(folder: Path, device: "torch.device") -> "Reranker":
    """Return the model that `gather` wrote. Each member computes in the precision that it was trained in."""
    from headstart.models.hardware import set_precision
    from headstart.models.reranking import Reranker

    with description_of(folder) as saved:
        described = [(each["origins"], each["precision"]) for each in saved["members"]]
    members = []
    for at, (origins, precision) in enumerate(described, 1):
        with description_of(home := folder / str(at)) as saved:
            settings = saved["settings"]
        if not (kind := builtin_kind(settings)):
            raise HeadstartError(f"The member in {home} is of no built-in kind. Run the ensemble again.")
        model = kind.pinned_to(origins).load(home, device)
        set_precision(model.network, precision)
        members.append(model)
    return Reranker(members)
