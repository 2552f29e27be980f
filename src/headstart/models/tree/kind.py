"""The kind `tree`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Literal

from headstart.models.kind import ModelKind
from headstart.models.settings import ModelSettings, Size

if TYPE_CHECKING:
    from headstart.models.network import Network

_WORDS = 1000  # a guess, for the estimate of disk space


class TreeSettings(ModelSettings):
    """`trees` are the task's own, or right-branching ones, which hold no syntax and serve as the control."""

    kind: Literal["tree"]
    hidden_size: Size = 256
    trees: Literal["parsed", "right-branching"] = "parsed"


class TreeKind(ModelKind[TreeSettings]):
    """The tree-to-tree model of McCoy, Frank and Linzen (2020)."""

    Settings = TreeSettings
    description = "A tree-to-tree model from scratch, which is given the target's tree shape"
    caveat = "is given the target's tree shape"
    reads_target = True

    def __init__(self, settings: TreeSettings) -> None:
        super().__init__(settings)
        self.needs_trees = settings.trees == "parsed"

    def controls(self) -> dict[str, TreeSettings]:
        """Return the same model on right-branching trees."""
        control = self.settings.model_copy(update={"trees": "right-branching"})
        return ({"right-branching trees": control} if self.needs_trees else {}) | super().controls()

    def in_words(self, origins: Mapping[str, str]) -> str:
        """Describe it for a paper."""
        trees = "parse" if self.needs_trees else self.settings.trees
        return f"a tree-to-tree network [@mccoy2020] with a width of {self.settings.hidden_size}, on {trees} trees"

    def weight_bytes(self) -> int:
        """Estimate the size of the weights from the settings."""
        return 4 * self.settings.hidden_size * (18 * self.settings.hidden_size + 2 * _WORDS)

    def network(self, source_size: int, target_size: int) -> "Network":
        """Return a tree-to-tree network with random weights."""
        from headstart.models.tree.network import TreeNetwork

        return TreeNetwork(source_size, target_size, self.settings.hidden_size, parsed=self.needs_trees)
