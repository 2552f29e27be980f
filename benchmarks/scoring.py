"""Scoring BLiMP's sentences: the races against minicons, and memory as the input grows."""

import random
import sys
import tempfile
import time
from collections import defaultdict
from functools import partial
from itertools import chain, islice, repeat
from pathlib import Path

import numpy as np
import torch
import transformers as hf

from benchmarks.device import fastest_device
from benchmarks.race import race
from headstart.api.loading import open_scorer
from headstart.models.hardware import tuned
from headstart.tasks.builtin import builtin_task
from headstart.tasks.task import DataSettings

GPT2, BERT, ROBERTA, T5 = (
    "openai-community/gpt2",
    "google-bert/bert-base-cased",
    "FacebookAI/roberta-base",
    "google-t5/t5-small",
)


def blimp(pairs):
    """Return the sentences of so many random pairs of each paradigm."""
    paradigms, chance = defaultdict(list), random.Random(29)
    for row in builtin_task("blimp").splits(DataSettings())["test"]:
        paradigms[row.tags].append(row)
    drawn = (row for rows in paradigms.values() for row in chance.sample(rows, pairs))
    return [text for row in drawn for text in (row.target, row.source)]


def ours(checkpoint, sentences, warm_up, tick):
    with tuned(fastest_device()):
        model = open_scorer(checkpoint, device=fastest_device().type)
        for texts in chain([warm_up], repeat(sentences)):
            tick([each.log_prob for each in model.score_sentences(texts, spaces=False)])


def _peer(checkpoint, masked):
    """Return minicons' scorer, and the options that make its method headstart's."""
    from minicons import scorer

    kind = scorer.MaskedLMScorer if masked else scorer.IncrementalLMScorer
    model = kind(checkpoint, fastest_device().type, dtype="float32")
    model.tokenizer.batch_encode_plus = model.tokenizer.__call__  # which transformers 5 has dropped
    return model, {"PLL_metric": "within_word_l2r"} if masked else {"bos_token": True}


def _minicons(checkpoint, masked):
    """Return a function that gives minicons' sums for sentences, which it reads sorted by length."""
    model, options = _peer(checkpoint, masked)

    def score(sentences, size, most=None):
        ordered = sorted(set(sentences), key=lambda text: (len(model.tokenizer.tokenize(text)), text))
        ordered = ordered[len(ordered) // 2 :][:most] if most else ordered
        batches = (ordered[at : at + size] for at in range(0, len(ordered), size))
        sums = (
            model.sequence_score(each, reduction=lambda x: x.sum(0).item(), **options) for each in batches
        )
        found = dict(zip(ordered, (value for each in sums for value in each), strict=True))
        return [found.get(text) for text in sentences]

    return score


def theirs(checkpoint, masked, sentences, warm_up, size, tick):
    score = _minicons(checkpoint, masked)
    tick(score(warm_up, size, size))
    while True:
        tick(score(sentences, size))


def best_size(checkpoint, masked, sentences, sizes, tick):
    """Time minicons on the same sentences of middling length, in a process whose memory is not counted."""
    score, seconds = _minicons(checkpoint, masked), {}
    tick(score(sentences, 1, 1))
    for size in sizes:
        began = time.perf_counter()
        score(sentences, size, max(sizes))
        seconds[size] = time.perf_counter() - began
    print(f"minicons, seconds by batch size: {seconds}", file=sys.stderr)
    tick(min(seconds, key=seconds.get))


def against_minicons(checkpoint, masked, rounds):
    sentences = blimp(1 if masked else 20)
    if masked:  # a pair of every second paradigm
        sentences = [text for at, text in enumerate(sentences) if at % 4 < 2]
    warm_up = sentences[: 2 if masked else 80]
    sizes = (1, 2, 4, 8) if masked else (16, 32, 64, 128)
    size = race({"": (best_size, checkpoint, masked, sentences, sizes)}, 1)[""].output
    programs = {
        "headstart": (ours, checkpoint, sentences, warm_up),
        f"minicons, sorted, batch {size}": (theirs, checkpoint, masked, sentences, warm_up, size),
    }
    finishes = race(programs, rounds)
    own = finishes["headstart"]
    return [
        {
            "program": name,
            "sentences": len(sentences),
            "sentences/s": len(sentences) / finish.seconds,
            "ratio": finish.seconds / own.seconds,
            "peak MiB": round(finish.peak_mib),
            "largest difference, millinats": 1000 * abs(np.subtract(finish.output, own.output)).max(),
        }
        for name, finish in finishes.items()
    ]


def _by_word(tokenizer, text, scores):
    """Sum the scores of a sentence's tokens over each word between spaces."""
    sums = [0.0] * len(text.split())
    spans = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True)["offset_mapping"]
    for (_, end), score in zip(spans, scores, strict=True):
        sums[len(text[:end].split()) - 1] += score
    return sums


def _from_minicons(checkpoint, masked, sentences):
    model, options = _peer(checkpoint, masked)
    for text in sentences:
        tokens = [score for _, score in model.token_score([text], **options)[0][not masked :]]
        if masked:
            yield tokens, _by_word(model.tokenizer, text, tokens)
        else:
            corrected = model.token_score([text], bow_correction=True, **options)[0][1:]
            yield tokens, _by_word(model.tokenizer, text, [score for _, score in corrected])


@torch.no_grad()
def _from_loop(checkpoint, sentences):
    tokenizer = hf.AutoTokenizer.from_pretrained(checkpoint)
    module, hidden = hf.AutoModelForSeq2SeqLM.from_pretrained(checkpoint), tokenizer.vocab["<extra_id_0>"]
    for text in sentences:
        encoded, tokens = tokenizer(text), []
        ids = encoded["input_ids"]
        for start, end in map(encoded.word_to_tokens, range(len(text.split()))):
            labels = torch.tensor([hidden, *ids[start:end]])
            logits = module(torch.tensor([[*ids[:start], hidden, *ids[end:]]]), labels=labels[None]).logits[0]
            tokens += logits.log_softmax(-1)[range(len(labels)), labels][1:].tolist()
        yield tokens, _by_word(tokenizer, text, tokens)


def agreement(rounds):
    """The largest differences in nats from minicons, and for T5 from a plain loop."""
    sentences, lines = blimp(1), []
    for checkpoint, reference, texts in [
        (GPT2, partial(_from_minicons, GPT2, False), sentences[::2]),  # enough for the prefix tree
        (BERT, partial(_from_minicons, BERT, True), sentences[::13]),
        (ROBERTA, partial(_from_minicons, ROBERTA, True), sentences[::13]),
        (T5, partial(_from_loop, T5), sentences[::13]),
    ]:
        gaps = []
        for own, (tokens, words) in zip(
            open_scorer(checkpoint).score_sentences(texts), reference(texts), strict=True
        ):
            pieces = ([each.log_prob for each in by] for by in (own.by_token(), own.by_word(), [own]))
            gaps.append(
                [
                    abs(np.subtract(*pair)).max()
                    for pair in zip(pieces, (tokens, words, sum(tokens)), strict=True)
                ]
            )
        largest = (f"{gap:.0e}" for gap in np.max(gaps, 0))
        lines.append(
            {"model": checkpoint, "sentences": len(texts)}
            | dict(zip(("token", "word", "sentence"), largest, strict=True))
        )
    return lines


def stream(checkpoint, file, count, tick):
    model = open_scorer(checkpoint, device="cpu")
    tick()
    with file.open(encoding="utf-8") as lines:
        tick(sum(len(each.by_word()) for each in model.score_sentences(map(str.strip, islice(lines, count)))))


def memory(rounds):
    """Score by word with a tiny random GPT-2, whose own memory then hides no growth."""
    sentences = blimp(750)
    with tempfile.TemporaryDirectory() as folder:
        tokenizer = hf.AutoTokenizer.from_pretrained(GPT2)
        tokenizer.train_new_from_iterator(sentences[::20], 3000, show_progress=False).save_pretrained(folder)
        sizes = {
            "vocab_size": 3000,
            "n_embd": 16,
            "n_layer": 1,
            "n_head": 1,
            "bos_token_id": 0,
            "eos_token_id": 0,
        }
        hf.GPT2LMHeadModel(hf.GPT2Config(**sizes)).save_pretrained(folder)
        (file := Path(folder, "sentences")).write_text("\n".join(sentences), encoding="utf-8")
        finishes = race({count: (stream, folder, file, count) for count in (1000, 10_000, 100_000)}, 1)
    return [{"sentences": count, "peak MiB": round(finish.peak_mib)} for count, finish in finishes.items()]


BENCHMARKS = {
    "score-gpt2": partial(against_minicons, GPT2, False),
    "score-pythia": partial(against_minicons, "EleutherAI/pythia-70m", False),
    "score-bert": partial(against_minicons, BERT, True),
    "score-roberta": partial(against_minicons, ROBERTA, True),
    "score-agreement": agreement,
    "score-memory": memory,
}
