"""The models that show what a model's `pretrain` or `init` was worth."""

from typing import NamedTuple, TypeVar

from headstart.models.settings import ModelSettings

S = TypeVar("S", bound=ModelSettings)


class Roles(NamedTuple):
    """What the report calls the same model with no steps of `pretrain`, with no `pretrain`, and with no `init`."""

    no_steps: str
    no_pretrain: str
    no_init: str


_FROM_SCRATCH = Roles(
    "no pre-training",
    "from scratch, with a vocabulary of the task's words",
    "without init, with a vocabulary of the task's words",
)


def stage_controls(settings: S, roles: Roles = _FROM_SCRATCH) -> dict[str, S]:
    """Return by role the settings of the same model without its earlier stage, or with a spoilt one."""
    changes: dict[str, dict[str, object]] = {}
    if (pretrain := settings.pretrain) and 0 not in (pretrain["max_steps"], pretrain.get("step")):
        changes[roles.no_steps] = {"pretrain": pretrain | {"step" if "step" in pretrain else "max_steps": 0}}
        changes[roles.no_pretrain] = {"pretrain": None}
        if not (corpus := pretrain["corpus"])["shuffle"]:
            changes["pre-trained on shuffled text"] = {
                "pretrain": pretrain | {"corpus": corpus | {"shuffle": True}}
            }
        if pretrain.get("tree_source") == "parsed":
            plain = {key: value for key, value in pretrain.items() if not key.startswith("tree_")}
            changes["pre-trained with no tree loss"] = {"pretrain": plain}
            changes["pre-trained with right-branching trees"] = {
                "pretrain": pretrain | {"tree_source": "right-branching"}
            }
    if settings.init:
        changes[roles.no_init] = {"init": None}
    return {role: settings.model_copy(update=change) for role, change in changes.items()}
