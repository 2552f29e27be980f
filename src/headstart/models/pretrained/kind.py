"""The kind `pretrained`. transformers takes seconds to import, so only the methods that need it do so."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from headstart.infra.errors import InputError
from headstart.infra.validation import Table
from headstart.models.hub import HubCheckpoint
from headstart.models.kind import ModelKind, Note, Splits
from headstart.models.pretrained.settings import PretrainedSettings
from headstart.tasks.example import Example

if TYPE_CHECKING:
    import torch

    from headstart.models.neural import NeuralModel
    from headstart.models.text import TextFormat

_FINE_TUNING_RATE = 5e-5


class PretrainedKind(ModelKind[PretrainedSettings]):
    """A Hugging Face encoder-decoder or decoder-only model, or its random twin."""

    Settings = PretrainedSettings
    description = "A Hugging Face encoder-decoder or decoder-only model, or its random twin"
    path_settings = frozenset({"checkpoint"})
    free_settings = frozenset({"fast", "language"})

    @cached_property
    def checkpoint(self) -> HubCheckpoint:
        """The checkpoint, at the recorded commit if there is one."""
        return HubCheckpoint(
            self.settings.checkpoint, self.settings.revision, self.recorded.get("checkpoint")
        )

    @property
    def decoder_only(self) -> bool:
        """Whether the checkpoint has no encoder."""
        return not self.checkpoint.config.is_encoder_decoder

    def training_settings(self, given: Table) -> Table:
        """Default to the usual fine-tuning rate. A prompted model takes no steps."""
        prompted = {} if self.settings.shots is None else {"max_steps": 0}
        return {"learning_rate": _FINE_TUNING_RATE} | given | prompted

    def controls(self) -> dict[str, PretrainedSettings]:
        """Return the twin with random weights."""
        if self.settings.weights == "random":
            return {}
        return {"random twin": self.settings.model_copy(update={"weights": "random"})}

    def pretraining_roles(self) -> tuple[str, str]:
        """Name the controls of `pretrain`. Both have the checkpoint's vocabulary."""
        stage = "pre-training" if self.settings.weights == "random" else "continued pre-training"
        return f"0 steps of {stage}", f"no {stage}"

    def check_pretraining(self, pretrain: Table) -> None:
        """Also refuse an objective whose special tokens the checkpoint lacks."""
        from headstart.models.pretrained.building import new_tokenizer
        from headstart.models.pretrained.text import check_objective, text_format

        if self.settings.shots is not None:
            raise InputError("A model with shots is never trained. Remove shots, or pretrain.")
        if pretrain["vocabulary_size"]:
            raise InputError("A checkpoint keeps its own vocabulary. Remove vocabulary_size.")
        tokenizer = new_tokenizer(self.settings, self.checkpoint, [], 0)
        super().check_pretraining(pretrain)
        check_objective(pretrain["objective"], text_format(tokenizer, self.checkpoint.origin))

    def check(self, splits: Splits) -> Iterator[Note]:
        """Check that the tokenizer can write every word, and that the rows fit the model's positions."""
        from headstart.models.pretrained.checks import check_rows

        return check_rows(self.settings, self.checkpoint, splits)

    def origins(self) -> dict[str, str]:
        """Return the checkpoint's commit or hash."""
        return {"checkpoint": self.checkpoint.origin}

    def weight_bytes(self) -> int | None:
        """Return the size of the checkpoint's weights, without downloading them."""
        return self.checkpoint.weight_bytes()

    def build(self, splits: Splits, seed: int, device: "torch.device") -> "NeuralModel":
        """Load the checkpoint, or draw its random twin."""
        from headstart.models.hardware import seeded
        from headstart.models.neural import NeuralModel, with_slack
        from headstart.models.pretrained import building

        with seeded(seed):
            tokenizer = building.new_tokenizer(self.settings, self.checkpoint, splits["train"], seed)
            _, longest = tokenizer.longest([row for rows in splits.values() for row in rows])
            network = building.new_network(self.settings, self.checkpoint)
        limit = self.settings.max_output_tokens or with_slack(longest)
        return NeuralModel(self.settings, tokenizer, network.to(device), limit, seed)

    def build_for_text(
        self, vocabulary: Callable[[], object], positions: int, seed: int, device: "torch.device"
    ) -> tuple["NeuralModel", "TextFormat"]:
        """Load the checkpoint for continued pre-training. It keeps its own vocabulary."""
        from headstart.models.pretrained.text import text_format

        model = self.build({"train": [Example("a", "a")]}, seed, device)
        return model, text_format(model.tokenizer, self.checkpoint.origin)

    def save(self, model: "NeuralModel", folder: Path) -> None:
        """Write the model with its configuration, so that loading it needs no hub."""
        module: Any = model.network.module
        module.config.save_pretrained(folder)
        super().save(model, folder)

    def load(self, folder: Path, device: "torch.device") -> "NeuralModel":
        """Return the model that `save` wrote."""
        from headstart.models.hardware import seeded
        from headstart.models.pretrained import building
        from headstart.models.saving import SavedModel

        saved = SavedModel(folder)
        with seeded(saved.seed):
            tokenizer, network = building.load_saved(self.settings, folder, saved.tensors)
        return saved.restore(self.settings, tokenizer, network, device)

    def export(self, folder: Path, out: Path, languages: Sequence[str]) -> None:
        """Write the model saved in `folder` for plain transformers."""
        from headstart.models.hardware import choose_device
        from headstart.models.pretrained.export import write_export

        write_export(self.load(folder, choose_device("cpu")), folder, out, languages)
