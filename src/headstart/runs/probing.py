"""Probing a finished run: its model, the same before fine-tuning, and one with random weights."""

import logging
from collections.abc import Iterator, Mapping
from functools import partial
from typing import cast

from headstart.evaluation.probe import Treebank, next_word_uuas, probe_layers
from headstart.infra.errors import InputError
from headstart.infra.user_code import errors_in
from headstart.models import inside
from headstart.models.hardware import choose_device
from headstart.models.kinds import Kind
from headstart.models.model import Model
from headstart.models.tokenizer import CheckpointTokenizer
from headstart.runs.finished import FinishedRun
from headstart.runs.plan import run_type
from headstart.store.probes import NEXT_WORD, RANDOM, UUAS, ProbeScore
from headstart.store.rows import stored_rows
from headstart.tasks.dependencies import FIT, HELD_OUT
from headstart.tasks.sampling import sample
from headstart.tasks.task import Task

_FITTED, _SCORED, _FEWEST = 1000, 500, 20
_log = logging.getLogger(__name__)


def probe_run(run: FinishedRun, task: Task) -> list[ProbeScore]:
    """Return the scores of every layer. A model that began with random weights is its own random control."""
    folder, device = run.folder, choose_device(run.device)
    rows = {name: stored_rows(folder.out, each.sha256) for name, each in folder.splits().items()}
    tested = [name for name in rows if name not in ("train", "dev", "test")] or rows.keys() & {"test"}
    chosen = {FIT: _FITTED} | dict.fromkeys(tested, _SCORED)
    splits: dict[str, Treebank] = {}
    for name, size in chosen.items():
        distinct = list({row.source: row for row in rows.get(name, ())}.values())
        splits[name] = [(row, task.dependencies(row)) for row in sample(distinct, size, name, 0)]
    splits = with_held_out(splits)
    with errors_in(run.code):
        trained = _uuas(run.model, splits)
        del run.model  # one model at a time
        first = random = _uuas(run_type(run.kind).load_first(run.kind, folder, rows, device), splits)
        if (kind := random_kind(run.kind)).settings != run.kind.settings:
            random = _uuas(kind.build(rows, run.record.seed, device), splits)
    return list(scores_of(splits, trained, first, random))


def with_held_out(splits: Mapping[str, Treebank]) -> dict[str, Treebank]:
    """Set aside every tenth sentence of those to fit on, which decide when fitting stops and which layer is best."""
    fitted = list(splits[FIT])
    if len(fitted) < _FEWEST:
        raise InputError(f"A probe needs {_FEWEST} sentences to be fitted on, and there are {len(fitted)}.")
    held_out = fitted[::10]
    del fitted[::10]
    return {FIT: fitted, HELD_OUT: held_out} | {name: rows for name, rows in splits.items() if name != FIT}


def random_kind(kind: Kind) -> Kind:
    """Return the kind with no earlier stage, and with random weights in place of pre-trained ones."""
    bare = type(kind)(kind.settings.model_copy(update={"pretrain": None, "init": None}))
    return type(kind)(bare.controls().get("random twin", bare.settings)).pinned_to(kind.recorded)


def _uuas(model: Model, splits: Mapping[str, Treebank]) -> list[dict[str, float]]:
    return list(probe_layers(partial(inside.hidden_states, inside.neural(model)), splits))


def scores_of(splits: Mapping[str, Treebank], *layers: list[dict[str, float]]) -> Iterator[ProbeScore]:
    """Yield the rows for the `layers` of the trained model, the untrained one and the random one."""
    names = ("trained", UUAS), ("untrained", UUAS), ("untrained", RANDOM)
    edges = {name: sum(len(tree.edges) for _, tree in rows) for name, rows in splits.items()}
    next_word = {name: next_word_uuas(splits[name]) for name in layers[0][0]}
    for (weights, metric), found in zip(names, layers, strict=True):
        for layer, scores in enumerate(found):
            for split, value in scores.items():
                yield ProbeScore(weights, layer, split, metric, value, edges[split])
                if metric == RANDOM:
                    yield ProbeScore(weights, layer, split, NEXT_WORD, next_word[split], edges[split])


def probe_checkpoint(kind: Kind, treebank: Treebank, device: str) -> list[ProbeScore]:
    """Return the scores of a checkpoint, and of its shape with random weights, on every fifth sentence.

    What the checkpoint was before any fine-tuning is not known, so there are no scores of that.
    """
    if len(treebank) < (fewest := _FEWEST * 5 // 4):
        raise InputError(
            f"A probe needs {fewest} sentences of two words or more, and the treebank has {len(treebank)}."
        )
    splits = with_held_out(
        {FIT: [row for at, row in enumerate(treebank, 1) if at % 5], "test": treebank[4::5]}
    )
    model = inside.neural(kind.build({}, 0, choose_device(device)))
    _check_vocabulary(cast(CheckpointTokenizer, model.tokenizer), treebank)
    trained = _uuas(model, splits)
    del model  # one model at a time
    random = _uuas(random_kind(kind).build({}, 0, choose_device(device)), splits)
    return list(scores_of(splits, trained, [], random))


def _check_vocabulary(tokenizer: CheckpointTokenizer, treebank: Treebank) -> None:
    share = tokenizer.foreign_share([row for row, _ in treebank])
    fault = f"{share:.0%} of the treebank's words are outside the checkpoint's vocabulary"
    if share > 0.5:
        raise InputError(f"{fault}. Choose a checkpoint for this language.")
    if share >= 0.01:
        _log.warning("%s, which may lower its scores.", fault)
