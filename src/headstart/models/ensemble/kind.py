"""The kind `ensemble`. A study names its members, and its record holds their settings."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import Field, field_validator

from headstart.infra.settings import Settings
from headstart.models.kind import ModelKind
from headstart.models.kinds import Kind, builtin_kind
from headstart.models.settings import ModelSettings


def _kind_of(model: dict[str, Any]) -> Kind:
    if (kind := builtin_kind(model)) is None:
        raise ValueError("a member must be of a built-in kind")
    return kind


class Member(Settings):
    """A member's settings, and those of its training settings that are not the defaults.

    For a setting in `tune`, they have the first candidate. The member's own record has the winner.
    """

    model: dict[str, Any]
    train: dict[str, Any]
    tune: dict[str, list[Any]] = Field(default_factory=dict)

    @field_validator("model")
    @classmethod
    def _with_defaults(cls, model: dict[str, Any]) -> dict[str, Any]:
        """Add the settings that its kind has gained since the record was written."""
        return dict(_kind_of(model).settings.model_dump(mode="json"))


class EnsembleSettings(ModelSettings):
    """`members` are keyed by position, from "1". Without their names, an ensemble's twin can be recognised."""

    kind: Literal["ensemble"]
    members: dict[str, Member]


class EnsembleKind(ModelKind[EnsembleSettings]):
    """Other models of the study, which choose among their outputs together."""

    Settings = EnsembleSettings
    description = "Other models of the study, which choose among their outputs together"
    neural = needs_training_rows = starts_at_random = False

    def in_words(self, origins: Mapping[str, str]) -> str:
        """Describe it for a paper."""
        return (
            f"a combination of {len(self.settings.members)} models, each of which proposes an output; the one with "
            "the highest log-probability, summed over the models, is chosen"
        )

    def controls(self) -> dict[str, EnsembleSettings]:
        """Return for each role the ensemble in which every member that has such a control is replaced by it."""
        members = self.settings.members
        replaced: dict[str, dict[str, Member]] = {}
        for at, member in members.items():
            for role, control in _kind_of(member.model).controls().items():
                twin = member.model_copy(update={"model": control.model_dump(mode="json")})
                replaced.setdefault(role, dict(members))[at] = twin
        return {role: self.settings.model_copy(update={"members": each}) for role, each in replaced.items()}
