"""Training settings as a paper states them, in Markdown. `[@key]` cites report/references.bib."""

from math import inf

from headstart.infra.text import code_span, counted, listed
from headstart.training.settings import TrainSettings

_OPTIMIZERS = {"adamw": "AdamW [@loshchilov2019]", "adam": "Adam [@kingma2015]", "sgd": "SGD"}
_SCHEDULES = {
    "linear": "linear decay",
    "constant": "a constant schedule",
    "noam": "decay with the inverse square root of the step",
}


def training_in_words(train: TrainSettings, steps: int | None) -> str:
    """Say how long and how a model was trained: "for 100 steps of ...". Without `steps`, give its epochs."""
    length = counted(steps, "step") if steps else counted(train.epochs or 1, "epoch")
    trees = "parse" if train.tree_source == "parsed" else train.tree_source
    parts = [
        _OPTIMIZERS[train.optimizer],
        f"a learning rate of {train.learning_rate:g}",
        train.warmup_steps and f"{counted(train.warmup_steps, 'step')} of warm-up",
        _SCHEDULES[train.schedule]
        + (f" to 0 at step {train.schedule_steps:,}" if train.schedule_steps else ""),
        train.weight_decay and f"weight decay of {train.weight_decay:g}",
        train.clip_norm and f"gradients clipped to a norm of {train.clip_norm:g}",
        train.loss == "sum" and "the loss summed over each batch",
        train.loss_on == "all" and "the loss on the source too",
        train.tree_loss and f"a tree loss [@nandi2025] of weight {train.tree_loss:g} on {trees} trees",
    ]
    using = listed((part for part in parts if isinstance(part, str)), most=len(parts))
    return f"for {'at most ' * bool(train.patience)}{length} in batches of {train.batch_size:,}, with {using}"


def selection_in_words(train: TrainSettings, split: str) -> str:
    """Say which checkpoint was kept: "we kept ...", with its stop."""
    only_one = isinstance(train.eval_every, int) and (train.max_steps or inf) <= train.eval_every
    if train.select_by == "last" or only_one:
        return "we kept the last checkpoint."
    best = (
        f"lowest {split} loss"
        if train.select_by == "loss"
        else f"highest {split} {code_span(train.select_by)}"
    )
    when = {"epoch": "after each epoch", "log": "at steps that rise logarithmically"}.get(
        str(train.eval_every)
    )
    when = when or f"every {counted(int(train.eval_every), 'step')}"
    text = f"we kept the checkpoint with the {best}, of those evaluated {when} and at the end"
    if train.patience:
        text += f", and stopped after {counted(train.patience, 'evaluation')} without a gain"
        text += f", but not before step {train.min_steps:,}" * bool(train.min_steps)
    return f"{text}."
