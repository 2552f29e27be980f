"""The `[train]` and `pretrain` tables. Reading them needs no torch."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from headstart.infra.settings import Settings

Count = Annotated[int, Field(gt=0)]

EXECUTION_SETTINGS = frozenset(
    {
        "device",
        "threads",
        "micro_batch_size",
        "eval_batch_size",
        "tensorboard",
        "keep_weights",
        "keep_checkpoint",
    }
)
"""Settings that say how the work is carried out, not what it is, and may change when a study continues."""
NOT_FOR_TEXT = frozenset(
    {"loss_on", "curve_splits", "forced_choice", "keep_weights", "keep_checkpoint", "keep_steps"}
)


class TrainSettings(Settings):
    """How a model is trained and evaluated. docs/studies.md describes each setting."""

    optimizer: Literal["adamw", "adam", "sgd"] = "adamw"
    learning_rate: float = Field(default=1e-3, gt=0)
    weight_decay: float = Field(default=0.0, ge=0)
    schedule: Literal["linear", "constant", "noam"] = "linear"
    schedule_steps: Count | None = None
    warmup_steps: int = Field(default=0, ge=0)
    clip_norm: float = Field(default=1.0, ge=0)
    loss: Literal["token", "sequence", "sum"] = "token"
    loss_on: Literal["target", "all"] = "target"
    tree_loss: float = Field(default=0.0, ge=0)
    tree_source: Literal["parsed", "right-branching"] = "parsed"

    batch_size: Count = 32
    micro_batch_size: Count | None = None
    batching: Literal["random", "length"] = "random"
    max_steps: int | None = Field(default=None, ge=0)
    epochs: Count | None = None

    eval_every: Count | Literal["epoch", "log"] = 500
    eval_batch_size: Count | None = None
    curve_rows: Count | None = None
    curve_splits: list[str] | None = None
    forced_choice: bool = True
    select_by: str = "exact_match"
    ties: Literal["latest", "earliest"] = "latest"
    patience: Count | None = None
    min_steps: int = Field(default=0, ge=0)

    device: Literal["auto", "cpu", "cuda", "mps"] = "auto"
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    threads: Count | None = None
    keep_weights: bool = True
    keep_checkpoint: bool = False
    keep_steps: bool = False
    tensorboard: bool = False

    @model_validator(mode="after")
    def _steps_need_a_model(self) -> Self:
        if self.keep_steps and not self.keep_weights:
            raise ValueError(
                "keep_steps needs keep_weights, which saves the rest of the model: remove one of them"
            )
        return self

    @model_validator(mode="after")
    def _trees_need_a_weight(self) -> Self:
        if self.tree_source != "parsed" and not self.tree_loss:
            raise ValueError("tree_source has no effect without tree_loss: add tree_loss = 1.0, or remove it")
        return self

    @model_validator(mode="after")
    def _noam_needs_a_warmup(self) -> Self:
        if self.schedule == "noam" and not self.warmup_steps:
            raise ValueError(
                'schedule = "noam" needs warmup_steps, the step at which it reaches learning_rate'
            )
        return self

    @model_validator(mode="after")
    def _training_ends_within_the_schedule(self) -> Self:
        if self.schedule_steps is None:
            return self
        if self.schedule != "linear":
            raise ValueError(f'schedule = "{self.schedule}" has no last step: remove schedule_steps')
        if self.max_steps is None or self.max_steps > self.schedule_steps:
            raise ValueError(
                f"the rate reaches 0 at schedule_steps: set max_steps to {self.schedule_steps} or fewer"
            )
        return self

    @model_validator(mode="after")
    def _patience_needs_a_score(self) -> Self:
        if self.select_by == "last" and self.patience:
            raise ValueError('select_by = "last" has no dev score for patience to watch: remove one of them')
        return self

    def evaluates_at(self, step: int, rows: int) -> bool:
        """Return whether `eval_every` asks for an evaluation after this step. `log` means 1, 2, 5, 10, 20, 50, ..."""
        if self.eval_every == "log":
            return str(step).rstrip("0") in ("1", "2", "5")
        return (
            step > 0
            and step % (self.steps_per_epoch(rows) if self.eval_every == "epoch" else self.eval_every) == 0
        )

    def steps_per_epoch(self, rows: int) -> int:
        """Return the number of batches in `rows` rows."""
        return math.ceil(rows / self.batch_size)

    def total_steps(self, rows: int) -> int:
        """Return the earlier of `max_steps` and `epochs`. With neither, one epoch."""
        if self.epochs is None and self.max_steps is not None:
            return self.max_steps
        steps = (self.epochs or 1) * self.steps_per_epoch(rows)
        return steps if self.max_steps is None else min(steps, self.max_steps)


class PretrainSettings(TrainSettings):
    """How a model is pre-trained. It has the settings of `[train]`, but not a study's values for them."""

    corpus: str
    objective: Literal["span", "denoise", "causal"]
    noise_rate: float | None = Field(default=None, gt=0, lt=1)
    span_length: float = Field(default=3.0, ge=1)
    sentences_per_row: Count = 1
    max_length: int = Field(default=128, ge=2)
    vocabulary_size: int | None = Field(default=None, gt=256)
    select_by: Literal["last", "loss"] = "last"
    step: int | None = Field(default=None, ge=0)

    @model_validator(mode="after")
    def _every_setting_has_an_effect(self) -> Self:
        if idle := self.model_fields_set & NOT_FOR_TEXT - {"keep_steps"}:
            raise ValueError(f"{min(idle)} is about fine-tuning, and has no effect here. Move it to `train`")
        if self.objective == "causal" and (idle := self.model_fields_set & {"noise_rate", "span_length"}):
            raise ValueError(f'objective = "causal" adds no noise, so {min(idle)} has no effect. Remove it')
        if self.step and self.patience:
            raise ValueError("patience could end the pre-training before step. Remove one of them")
        return self

    def on_the_hardware_of(self, train: TrainSettings) -> Self:
        """Return these settings with a run's device and threads, where they name none."""
        missing = [key for key in ("device", "threads") if key not in self.model_fields_set]
        return self.model_copy(update={key: getattr(train, key) for key in missing})
