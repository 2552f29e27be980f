"""The kind `pretrained`. transformers takes seconds to import, so only the methods that need it do so."""

from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from headstart.infra.validation import Table
from headstart.models.kind import ModelKind, Note, Splits
from headstart.models.pretrained.settings import PretrainedSettings

if TYPE_CHECKING:
    import torch

    from headstart.models.neural import NeuralModel

_FINE_TUNING_RATE = 5e-5
_WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")


class PretrainedKind(ModelKind[PretrainedSettings]):
    """A Hugging Face encoder-decoder or decoder-only model, or its random twin."""

    Settings = PretrainedSettings
    description = "A Hugging Face encoder-decoder or decoder-only model, or its random twin"
    path_settings = frozenset({"checkpoint"})

    def training_settings(self, given: Table) -> Table:
        """Default to the usual fine-tuning rate. A prompted model takes no steps."""
        prompted = {} if self.settings.shots is None else {"max_steps": 0}
        return {"learning_rate": _FINE_TUNING_RATE} | given | prompted

    def controls(self) -> dict[str, PretrainedSettings]:
        """Return the twin with random weights."""
        if self.settings.weights == "random":
            return {}
        return {"random twin": self.settings.model_copy(update={"weights": "random"})}

    def check(self, splits: Splits) -> Iterator[Note]:
        """Check that the tokenizer can write every word, and that the rows fit the model's positions."""
        from headstart.models.pretrained.checks import check_rows

        return check_rows(self.settings, splits)

    def origins(self) -> dict[str, str]:
        """Return the checkpoint's commit or hash."""
        from headstart.models.origins import checkpoint_origin

        return {"checkpoint": checkpoint_origin(self.settings.checkpoint)}

    def weight_bytes(self) -> int | None:
        """Return the size of the checkpoint's weights, without downloading them."""
        return _checkpoint_bytes(self.settings.checkpoint)

    def build(self, splits: Splits, seed: int, device: "torch.device") -> "NeuralModel":
        """Load the checkpoint, or draw its random twin."""
        from headstart.models.hardware import seeded
        from headstart.models.neural import NeuralModel, with_slack
        from headstart.models.pretrained import assembly

        with seeded(seed):
            config, tokenizer = assembly.describe(self.settings, splits["train"], seed)
            _, longest = tokenizer.longest([row for rows in splits.values() for row in rows])
            network = assembly.new_network(self.settings, config)
        limit = self.settings.max_output_tokens or with_slack(longest)
        return NeuralModel(self.settings, tokenizer, network.to(device), limit, seed)

    def save(self, model: "NeuralModel", folder: Path) -> None:
        """Write the model with its configuration, so that loading it needs no hub."""
        module: Any = model.network.module
        module.config.save_pretrained(folder)
        super().save(model, folder)

    def load(self, folder: Path, device: "torch.device") -> "NeuralModel":
        """Return the model that `save` wrote."""
        from headstart.models.hardware import seeded
        from headstart.models.pretrained import assembly
        from headstart.models.saving import SavedModel

        saved = SavedModel(folder)
        with seeded(saved.seed):
            tokenizer, network = assembly.reopen(self.settings, folder, saved.tensors)
        return saved.restore(self.settings, tokenizer, network, device)

    def export(self, folder: Path, out: Path, languages: Sequence[str]) -> None:
        """Write the model saved in `folder` for plain transformers."""
        from headstart.models.hardware import choose_device
        from headstart.models.pretrained.export import write_export

        write_export(self.load(folder, choose_device("cpu")), folder, out, languages)


@cache
def _checkpoint_bytes(checkpoint: str) -> int | None:
    if Path(checkpoint).is_dir():
        sizes = (
            sum(path.stat().st_size for path in Path(checkpoint).glob(kind))
            for kind in ("*.safetensors", "*.bin")
        )
        return next(filter(None, sizes), None)
    import huggingface_hub as hub

    for name in _WEIGHT_FILES:
        try:
            if isinstance(cached := hub.try_to_load_from_cache(checkpoint, name), str):
                return Path(cached).stat().st_size
            return hub.get_hf_file_metadata(hub.hf_hub_url(checkpoint, name), timeout=2).size
        except Exception:  # no such file, no such model, or no network
            continue
    return None
