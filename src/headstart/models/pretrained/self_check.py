"""Comparing our computation with transformers' own on a few rows, the first time that a checkpoint is used.

Each check returns what it found wrong, or an empty text. Its result is cached. An exception may be the machine's
fault, so it is never cached.
"""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import torch
import transformers
from torch import Tensor

from headstart.infra.storage import cache_folder, write_json
from headstart.models.batch import Batch, Encoded
from headstart.models.hub import quietly
from headstart.models.network import Network
from headstart.tasks.example import Example
from headstart.version import __version__

# Of unequal lengths, so that a batch has padding, and with a common start.
ROWS = (
    Example(
        "the yak that has eaten has seen the newt near the river .", "the yak has eaten .", language="en"
    ),
    Example("the yak has .", "has the yak that has eaten seen the newt ?", language="en"),
    Example("the yak has seen a raven .", "a raven", language="en"),
)
_STEPS = 3
# Differences of log-probability, in nats for each token. Small T5, GPT-2 and SmolLM2 checkpoints differ by at most
# 1e-5 in fp32 and 0.07 in bf16. pythia-70m, whose logits are near 1,000, differs by 2e-4 and 2.3.
_FP32_TOLERANCE, _BF16_TOLERANCE = 0.01, 0.25


def cached(key: Sequence[object] | None, check: Callable[[], str]) -> str:
    """Return the stored result of a check, or else run it and store that. A key of None stores nothing."""
    if key is None:
        return check()
    versions = [__version__, torch.__version__, transformers.__version__]
    path = (
        cache_folder()
        / "checks"
        / f"{hashlib.sha256(json.dumps([key, versions]).encode()).hexdigest()[:24]}.json"
    )
    with suppress(OSError, ValueError, KeyError, TypeError):
        return str(json.loads(path.read_bytes())["fault"])
    fault = check()
    with suppress(OSError):  # the cache may be read-only
        write_json(path, {"checked": key, "versions": versions, "fault": fault})
    return fault


def fp32_fault(network: Network, batch: Batch) -> str:
    """Compare a batch's scores and decoding steps with those that transformers gives each row alone."""
    with _evaluating(network, torch.float32):
        if _looks_ahead(network.module, batch):
            return "later tokens change the scores of earlier ones, so it is no causal model"
        if not (gap := _score_gap(network, batch)) <= _FP32_TOLERANCE:
            return f"its scores in a batch differ by {gap:.2g} nats a token from transformers' for each row alone"
        if not (gap := _decoding_gap(network, batch)) <= _FP32_TOLERANCE:
            return f"its decoding in a batch differs by {gap:.2g} nats a token from transformers' generate"
    return ""


def bf16_fault(network: Network, batch: Batch) -> str:
    """Compare the log-probabilities of the labels in bf16 with those in fp32."""
    log_probs = []
    for precision in (torch.float32, torch.bfloat16):
        with _evaluating(network, precision):
            decoder, (inputs, _) = network.start(batch), batch.inputs.padded(network.device)
            logits = torch.stack([decoder.step(tokens) for tokens in inputs.T[: 2 * _STEPS]], 1)
            log_probs.append(logits.float().log_softmax(-1))
    gap = _expected_gap(*log_probs)
    return (
        ""
        if gap <= _BF16_TOLERANCE
        else f"its log-probabilities in bf16 are {gap:.2g} nats from those in fp32"
    )


def own_logits(module: Any, batch: Batch) -> Iterator[Tensor]:
    """Yield each row's logits at its labels, computed alone and by the module's own rules: (labels, vocabulary)."""
    for source, inputs, labels in zip(
        batch.source.tolist(), batch.inputs.tolist(), batch.labels.tolist(), strict=True
    ):
        if module.config.is_encoder_decoder:  # given the labels, it chooses its start token itself
            yield module(input_ids=_row(module, source), labels=_row(module, labels)).logits[0]
        else:
            yield module(input_ids=_row(module, source + inputs), use_cache=False).logits[0, len(source) :]


def _row(module: Any, ids: list[int]) -> Tensor:
    return torch.tensor([ids], device=module.device)


def _looks_ahead(module: Any, batch: Batch) -> bool:
    """Change the second half of what a decoder reads. The first half must move far less than the second."""
    (source, *_), (labels, *_) = batch.source.tolist(), batch.labels.tolist()
    half, found = len(labels) // 2, []
    for ids in (labels, labels[:half] + labels[half:-1][::-1] + labels[-1:]):  # mBART reads the last first
        one = Batch.of(batch.examples[:1], [Encoded(source, int(batch.inputs.ids[0]), ids)])
        found.append(next(own_logits(module, one)).float().log_softmax(-1))
    moved = (found[0] - found[1]).nan_to_num().abs().amax(-1)
    return bool(moved[: half + 1].max() > 1e-3 * moved.max())


def _score_gap(network: Network, batch: Batch) -> float:
    expected = batch.losses(batch.log_probs(torch.cat(list(own_logits(network.module, batch)))))
    return float(((network.losses(batch) - expected).cpu().abs() / batch.labels.lengths).max())


def _decoding_gap(network: Network, batch: Batch) -> float:
    """Follow `generate` for a few steps on each row, and reorder the rows between steps as beam search does."""
    module: Any = network.module
    tokens, expected = [], []
    for source, (start, *_) in zip(batch.source.tolist(), batch.inputs.tolist(), strict=True):
        seq2seq = module.config.is_encoder_decoder
        ids = _row(module, source if seq2seq else [*source, start])
        output = module.generate(
            input_ids=ids,
            attention_mask=torch.ones_like(ids),
            **({"decoder_start_token_id": start} if seq2seq else {}),
            num_beams=1,
            do_sample=False,
            min_new_tokens=_STEPS,
            max_new_tokens=_STEPS,
            output_logits=True,
            return_dict_in_generate=True,
        )
        tokens.append(output.sequences[0, -_STEPS - 1 : -1])
        expected.append(torch.cat(output.logits).float().log_softmax(-1))
    decoder, order, gaps = network.start(batch), torch.arange(len(batch), device=network.device), []
    for step in range(_STEPS):
        found = decoder.step(torch.stack(tokens)[order, step]).float().log_softmax(-1)
        gaps.append(_expected_gap(torch.stack(expected)[order, step], found))
        decoder.keep(moved := torch.arange(len(batch), device=network.device).roll(1))
        order = order[moved]
    return float(torch.tensor(gaps).max())


def _expected_gap(reference: Tensor, other: Tensor) -> float:
    """Return the mean difference of two tensors of log-probabilities, for tokens drawn from the first."""
    return float(
        (reference.exp() * (reference - other).abs()).masked_fill(reference.isneginf(), 0).sum(-1).mean()
    )


@contextmanager
def _evaluating(network: Network, precision: torch.dtype) -> Iterator[None]:
    """Compute without dropout or gradients, and leave the network and the random state as they were."""
    modes = {module: module.training for module in network.modules()}
    try:
        with (
            torch.random.fork_rng(devices=[]),
            torch.no_grad(),
            quietly(),
            network.eval().computing(precision),
        ):
            yield
    finally:
        for module, training in modes.items():
            module.training = training
