"""An ensemble's run. It keeps a copy of its members' models, so that its folder can be moved like any other."""

import json
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from headstart.infra.errors import HeadstartError
from headstart.infra.storage import reading, write_json
from headstart.infra.validation import Table
from headstart.models.kinds import builtin_kind
from headstart.store.run_folder import RunFolder

if TYPE_CHECKING:
    import torch

    from headstart.models.reranking import Reranker

_DESCRIPTION = "model.json"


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
    write_json(folder / _DESCRIPTION, {"settings": settings, "members": described})
    return {"members": digests, "caveat": f"is an ensemble of {' and '.join(members)}{''.join(caveats)}"}


def load_ensemble(folder: Path, device: "torch.device") -> "Reranker":
    """Return the model that `gather` wrote. Each member computes in the precision that it was trained in."""
    from headstart.models.hardware import set_precision
    from headstart.models.reranking import Reranker

    members = []
    for at, described in enumerate(_described(folder, "members"), 1):
        home = folder / str(at)
        if not (kind := builtin_kind(_described(home, "settings"))):
            raise HeadstartError(f"The member in {home} is of no built-in kind. Run the ensemble again.")
        model = kind.pinned_to(described["origins"]).load(home, device)
        set_precision(model.network, described["precision"])
        members.append(model)
    return Reranker(members)


def _described(folder: Path, key: str) -> Any:
    with reading(folder / _DESCRIPTION):
        return json.loads((folder / _DESCRIPTION).read_bytes())[key]
