"""The kind `pretrained`. transformers takes seconds to import, so only the methods that need it do so."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from headstart.infra.errors import InputError
from headstart.infra.storage import reading, write_json
from headstart.infra.validation import Table
from headstart.models.controls import Roles, stage_controls
from headstart.models.hub import HubCheckpoint
from headstart.models.kind import ModelKind, Note, Splits
from headstart.models.pretrained.methods import pretrained_in_words
from headstart.models.pretrained.prompts import PROMPTS_FILE, Prompt, saved_demonstrations
from headstart.models.pretrained.settings import PretrainedSettings
from headstart.models.scoring.scores import method_name
from headstart.tasks.example import Example

if TYPE_CHECKING:
    import torch

    from headstart.models.neural import NeuralModel
    from headstart.models.text import TextFormat

_FINE_TUNING_RATE, _LORA_RATE = 5e-5, 5e-4
_BASE_FILE = "base.json"
_USUAL_OUTPUT = 100


class PretrainedKind(ModelKind[PretrainedSettings]):
    """A Hugging Face encoder-decoder, decoder-only or masked model, or its random twin."""

    Settings = PretrainedSettings
    description = "A Hugging Face encoder-decoder, decoder-only or masked model, or its random twin"
    path_settings = frozenset({"checkpoint"})
    init_may_change = frozenset({"fast", "language", "masking", "prompt"})
    unused_in_pretraining = ModelKind.unused_in_pretraining | {"masking", "prompt"}

    def __init__(self, settings: PretrainedSettings) -> None:
        super().__init__(settings)
        self.needs_training_rows = settings.shots != 0
        self.starts_at_random = settings.weights == "random" or bool(settings.pretrain)

    @cached_property
    def checkpoint(self) -> HubCheckpoint:
        """The checkpoint, at the recorded commit if there is one."""
        return HubCheckpoint(
            self.settings.checkpoint, self.settings.revision, self.recorded.get("checkpoint")
        )

    @property
    def decoder_only(self) -> bool:
        """Whether it is a causal language model."""
        return self._shape == "causal"

    @property
    def scoring_method(self) -> str:
        """How it scores a sentence."""
        return method_name(self._shape, self.settings)

    @property
    def _shape(self) -> str:
        from headstart.models.pretrained.modules import is_masked

        config = self.checkpoint.config
        return "infill" if config.is_encoder_decoder else "masked" if is_masked(config) else "causal"

    def _only_scores(self, splits: Splits) -> bool:
        """A task that is answered has training rows, unless the model is prompted without demonstrations."""
        return "train" not in splits and self.settings.shots is None

    def training_settings(self, given: Table) -> Table:
        """Default to the usual learning rate of fine-tuning or of LoRA. A prompted model takes no steps."""
        prompted = {} if self.settings.shots is None else {"max_steps": 0}
        return {"learning_rate": _LORA_RATE if self.settings.lora else _FINE_TUNING_RATE} | given | prompted

    def controls(self) -> dict[str, PretrainedSettings]:
        """Return the twin with random weights and, if some weights are frozen, the model with none frozen."""
        settings, found = self.settings, {}
        if settings.weights == "pretrained":
            found["random twin"] = settings.model_copy(update={"weights": "random"})
        if settings.lora or settings.freeze:
            found["full fine-tuning"] = settings.model_copy(update={"lora": None, "freeze": None})
        stage = "pre-training" if settings.weights == "random" else "continued pre-training"
        return found | stage_controls(settings, Roles(f"0 steps of {stage}", f"no {stage}", "without init"))

    def in_words(self, origins: Mapping[str, str]) -> str:
        """Describe it for a paper."""
        return pretrained_in_words(self.settings, origins)

    def check_pretraining(self, pretrain: Table) -> None:
        """Also refuse an objective whose special tokens the checkpoint lacks."""
        from headstart.models.pretrained.building import new_tokenizer
        from headstart.models.pretrained.text import check_objective, text_format

        if self.settings.shots is not None:
            raise InputError("A model with shots is never trained. Remove shots, or pretrain.")
        if pretrain["vocabulary_size"]:
            raise InputError("A checkpoint keeps its own vocabulary. Remove vocabulary_size.")
        tokenizer = new_tokenizer(self.settings, self.checkpoint, Prompt())
        super().check_pretraining(pretrain)
        check_objective(pretrain["objective"], text_format(tokenizer, self.checkpoint.origin))

    def check(self, splits: Splits) -> Iterator[Note]:
        """Check that the tokenizer can write every word, and that the rows fit the model's positions."""
        from headstart.models.pretrained.checks import check_rows, check_sentences

        settings = self.settings
        untrained = "train" not in splits and not (settings.init or settings.pretrain)
        if untrained and (settings.lora or settings.freeze or settings.shots or settings.respell):
            raise InputError(
                "This task has no training rows, so lora, freeze, shots and respell would have no effect. Give the "
                "model `tasks` that leave it out. To score a model after training, use `headstart evaluate`."
            )
        return (check_sentences if self._only_scores(splits) else check_rows)(
            settings, self.checkpoint, splits
        )

    def origins(self) -> dict[str, str]:
        """Return the checkpoint's commit or hash."""
        return {"checkpoint": self.checkpoint.origin}

    def weight_bytes(self) -> int | None:
        """Return the size of the saved weights without downloading them, or None if it is not the checkpoint's."""
        if self.settings.shape:
            return None
        if self.settings.trains_all_weights or self.settings.weights == "random":
            return self.checkpoint.weight_bytes()
        return None if self.settings.shots is None else 0

    def frozen_bytes(self) -> None:
        """Return None: any checkpoint counts as large."""

    def build(self, splits: Splits, seed: int, device: "torch.device") -> "NeuralModel":
        """Load the checkpoint, or draw its random twin."""
        from headstart.models.hardware import seeded
        from headstart.models.neural import NeuralModel, with_slack
        from headstart.models.pretrained import building, lora

        settings = self.settings
        with seeded(seed):
            tokenizer = building.task_tokenizer(settings, self.checkpoint, splits.get("train", ()), seed)
            rows = [row for rows in splits.values() for row in rows]
            longest = _USUAL_OUTPUT if self._only_scores(splits) else tokenizer.longest(rows)[1]
            network = building.new_network(settings, self.checkpoint, tokenizer, device, "train" in splits)
            if settings.lora:
                with network.computing():
                    lora.refuse_idle_adapters(network.module, settings.lora)
        return NeuralModel(
            settings, tokenizer, network, settings.max_output_tokens or with_slack(longest), seed
        )

    def prompts(self, model: "NeuralModel") -> dict[str, str]:
        """Return by marker the exact prompt, if there is a template or there are shots."""
        tokenizer: Any = model.tokenizer
        return tokenizer.exact_prompts() if self.settings.prompt or self.settings.shots is not None else {}

    def build_for_text(
        self, vocabulary: Callable[[], object], positions: int, seed: int, device: "torch.device"
    ) -> tuple["NeuralModel", "TextFormat"]:
        """Load the checkpoint for continued pre-training. It keeps its own vocabulary."""
        from headstart.models.pretrained.text import text_format

        marker = next(iter(self.settings.prompt), "") if isinstance(self.settings.prompt, dict) else ""
        model = self.build({"train": [Example("a", "a", marker)]}, seed, device)
        return model, text_format(model.tokenizer, self.checkpoint.origin)

    def save(self, model: "NeuralModel", folder: Path) -> None:
        """Write the trained weights. If that is all of them, add the files that let it load without the hub."""
        if self.settings.trains_all_weights:
            module: Any = model.network.module
            tokenizer: Any = model.tokenizer
            module.config.save_pretrained(folder)
            tokenizer.inner.save_pretrained(folder)
        else:
            write_json(folder / _BASE_FILE, {"origin": self.checkpoint.origin})
        if prompts := self.prompts(model):
            write_json(folder / PROMPTS_FILE, prompts)
        super().save(model, folder)

    def load(self, folder: Path, device: "torch.device") -> "NeuralModel":
        """Return the model that `save` wrote. Weights that were not trained come from the recorded checkpoint."""
        from headstart.models.hardware import seeded
        from headstart.models.pretrained import building
        from headstart.models.pretrained.modules import saved_module
        from headstart.models.pretrained.respelling import Respelling
        from headstart.models.saving import SavedModel

        settings, saved = self.settings, SavedModel(folder)
        prompt = Prompt(settings.prompt, saved_demonstrations(folder) if settings.shots else ())
        with seeded(saved.seed):
            # Version 0.1 saved a prompted model whole too.
            if settings.trains_all_weights or (saved.tensors and (folder / "config.json").exists()):
                whole = HubCheckpoint(folder)
                tokenizer = building.new_tokenizer(settings, whole, prompt)
                tensors = {name.removeprefix("module."): each for name, each in saved.tensors.items()}
                module = saved_module(whole.config, tensors).to(device)
                network = building.saved_network(
                    settings, whole, module, tokenizer, self.recorded.get("checkpoint")
                )
            else:
                base = self._base_of(folder)
                tokenizer = building.new_tokenizer(settings, base, prompt)
                network = building.new_network(settings, base, tokenizer, device)
        if settings.respell:
            tokenizer.respelling = Respelling.load(folder)
        return saved.restore(settings, tokenizer, network, device)

    def _base_of(self, folder: Path) -> HubCheckpoint:
        """Return the checkpoint that has the weights which `save` left out."""
        with reading(path := folder / _BASE_FILE):
            origin = json.loads(path.read_bytes())["origin"]
        base = HubCheckpoint(self.settings.checkpoint, self.settings.revision, origin)
        if base.origin != origin:
            raise InputError(
                f"The model in {folder} needs the weights of {base.name!r}, which have changed since it was "
                "made. Restore that checkpoint, or run the study again in another folder."
            )
        self.checkpoint = base  # a model that starts from this one has the same base
        return base

    def export(self, folder: Path, out: Path, languages: Sequence[str], device: str = "cpu") -> None:
        """Write the model saved in `folder` for plain transformers, with any adapters merged."""
        from headstart.models.hardware import choose_device
        from headstart.models.pretrained.export import write_export

        if self.settings.shots is not None:
            raise InputError("A prompted model is its checkpoint unchanged, so there is nothing to export.")
        if self.settings.respell:
            raise InputError(
                "A model with respell writes stand-ins that plain transformers would not read back. Use it with "
                "`headstart predict`, or train it without respell."
            )
        write_export(self.load(folder, choose_device(device)), folder, out, languages)
