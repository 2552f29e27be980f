"""Pre-training against a tuned `Trainer`, tokenizing against `tokenizers` alone, and memory at 1x and 10x a corpus.

    python -m benchmarks.pretraining wiki.txt

The text file is repeated to make the corpora. Each line gains a new word each time, since a cache of words
would otherwise stop growing. Use a quiet machine.
"""

import argparse
import tempfile
import time
from itertools import count, islice
from pathlib import Path

from tabulate import tabulate

from benchmarks import marks
from benchmarks.device import fastest_device
from benchmarks.race import race
from headstart.models.hardware import choose_device, has_bf16, set_precision, tuned
from headstart.models.words.subwords import BPETokenizer
from headstart.runs.sentences import corpus_text
from headstart.runs.text_folder import TextFolder, corpus_key
from headstart.study.model_tables import model_spec
from headstart.study.pretraining import Corpus, CorpusSettings
from headstart.training.optimizer import Optimizer
from headstart.training.settings import PretrainSettings
from headstart.training.text_objective import SelfSupervised
from headstart.training.tokens import TokenFile

LONG_ROWS = {"batch_size": 16, "sentences_per_row": 16, "max_length": 128}
# Kind, layers, width, and the settings of `pretrain`.
SHAPES = {
    "denoise": ("transformer", 2, 96, {"objective": "denoise", "batch_size": 32, "max_length": 64}),
    "span": ("transformer", 4, 256, {"objective": "span", **LONG_ROWS}),
    "causal": ("decoder", 4, 256, {"objective": "causal", **LONG_ROWS}),
}
STUDY = """
tasks.q = {{ use = "question-en", train_size = 32, dev_size = 4, test_size = 4, gen_size = 4 }}
train = {{ max_steps = 1 }}
corpora.text = {{ files = ['{path}'], format = "text" }}
[models.m]
kind = "transformer"
hidden_size = 96
pretrain = {{ corpus = "text", objective = "denoise", max_steps = {steps} }}
"""


def repeated(source, words, path):
    lines = [line for line in source.read_text(encoding="utf-8").splitlines() if line.strip()]
    with path.open("w", encoding="utf-8") as file:
        for number in count():
            line = f"x{number} {lines[number % len(lines)]}"
            file.write(f"{line}\n")
            if (words := words - len(line.split())) <= 0:
                break
    return path


def prepared(path, scratch):
    """The corpus's folder, as `headstart run` makes it."""
    corpus = Corpus("text", CorpusSettings(files=[path.name], format="text"), (path,))
    text = corpus_text(corpus)
    folder = TextFolder(scratch / corpus_key(corpus, text))
    folder.write(text)
    return folder


def timed(work):
    wall, cpu = time.perf_counter(), time.process_time()
    result = work()
    return result, time.perf_counter() - wall, time.process_time() - cpu


def tokenizing(options, scratch):
    """Ours reads, hashes, splits and writes. `tokenizers` is handed the sentences, and its ids are dropped."""
    path = repeated(options.text, options.words, scratch / "corpus.txt")
    folder, *preparing = timed(lambda: prepared(path, scratch))
    tokenizer = BPETokenizer.learn(folder.lines("vocabulary"), 8000)
    tokenizer.save(scratch)
    sentences = [f" {line}" for line in folder.lines("train")]

    def alone():
        for at in range(0, len(sentences), 2000):
            tokenizer.inner.encode_batch_fast(sentences[at : at + 2000])

    _, *theirs = timed(alone)
    fresh = BPETokenizer.load(scratch)  # with an empty cache of words
    _, *writing = timed(lambda: TokenFile(scratch / "tokens").write(folder.lines("train"), fresh.tokenize))
    times = {
        "tokenizers alone": theirs,
        "headstart, from sentences to ids on disk": writing,
        "headstart, from the user's file": [sum(pair) for pair in zip(preparing, writing, strict=True)],
    }
    return [
        {
            "program": name,
            "words/s": options.words / wall,
            "share": theirs[0] / wall,
            "by CPU time": theirs[1] / cpu,
        }
        for name, (wall, cpu) in times.items()
    ]


def memory(options, scratch):
    """Of a whole `headstart run`."""
    lines = []
    for words in (options.words, 10 * options.words):
        path = repeated(options.text, words, scratch / "corpus.txt")
        study = marks.study(scratch, STUDY.format(path=path, steps=10 * options.steps))
        lines.append(marks.command(f"{words:,} words", "run", *study))
    return [line | {"ratio": line["peak MiB"] / lines[0]["peak MiB"]} for line in lines]


def objective_for(shape, scratch, device):
    kind, layers, width, settings = SHAPES[shape]
    kind = model_spec({"kind": kind, "layers": layers, "hidden_size": width}, "m", scratch).open()
    model, text = kind.build_for_text(lambda: BPETokenizer.load(scratch), 256, 0, device)
    settings = PretrainSettings(corpus="text", schedule="constant", curve_rows=1, **settings)
    tokens = TokenFile(scratch / "tokens")
    return model, SelfSupervised(model, text, tokens, tokens, settings, {}), settings


def ours(shape, scratch, steps, tick):
    """Reading the rows and adding their noise are on the clock."""
    with tuned(device := fastest_device()):
        model, objective, settings = objective_for(shape, scratch, device)
        set_precision(model.network, "auto")
        optimizer, batches = Optimizer(model, settings, 0, total=1), enumerate(objective.batches(0, 0))
        while True:
            began = time.process_time()
            for step, batch in islice(batches, steps):
                optimizer.step(batch, step)
            tick(time.process_time() - began)


def peer_model(shape, words):
    """A model of transformers with the same layers: normalisation first, ReLU, and dropout of 0.1."""
    import transformers as hf
    from torch import nn

    kind, layers, width, _ = SHAPES[shape]
    shared = {"vocab_size": words, "activation_function": "relu", "tie_word_embeddings": False}
    if kind == "decoder":
        sizes = {"n_embd": width, "n_layer": layers, "n_head": 4, "n_positions": 256}
        model = hf.GPT2LMHeadModel(hf.GPT2Config(bos_token_id=2, eos_token_id=3, **sizes, **shared))
        for block in model.transformer.h:  # GPT-2 has no setting for dropout after the activation
            block.mlp.act = nn.Sequential(block.mlp.act, nn.Dropout(0.1))
        return model
    sizes = {
        "d_model": width,
        "max_position_embeddings": 256,
        "attention_dropout": 0.1,
        "activation_dropout": 0.1,
    }
    for side in ("encoder", "decoder"):
        sizes |= {f"{side}_layers": layers, f"{side}_attention_heads": 4, f"{side}_ffn_dim": 4 * width}
    return hf.MBartForConditionalGeneration(hf.MBartConfig(pad_token_id=0, **sizes, **shared))


def trainer(shape, scratch, steps, rounds, tick):
    """It gets the same rows with their noise already added, grouped by length, and fused AdamW."""
    import torch
    import transformers as hf

    device = fastest_device()
    model, objective, settings = objective_for(shape, scratch, choose_device("cpu"))
    rows = []
    for batch in islice(objective.batches(0, 0), steps * (rounds + 1)):
        for source, labels in zip(batch.source.tolist(), batch.labels.tolist(), strict=True):
            rows.append({"input_ids": source or [2, *labels], "labels": labels if source else [2, *labels]})

    def collate(chosen):
        ids, labels = (
            torch.nn.utils.rnn.pad_sequence([torch.tensor(row[key]) for row in chosen], True, padding)
            for key, padding in (("input_ids", 0), ("labels", -100))
        )
        return {"input_ids": ids, "attention_mask": (ids != 0).long(), "labels": labels}

    class Tick(hf.TrainerCallback):
        began = 0.0

        def on_step_end(self, arguments, state, control, **more):
            if state.global_step % steps == 0:
                tick(time.process_time() - self.began)
                self.began = time.process_time()

    # An epoch is one turn, so that each has long rows and short ones.
    per_turn = steps * settings.batch_size
    arguments = hf.TrainingArguments(
        str(scratch),
        per_device_train_batch_size=settings.batch_size,
        num_train_epochs=1000,
        learning_rate=settings.learning_rate,
        train_sampling_strategy="group_by_length",
        optim="adamw_torch_fused",
        bf16=has_bf16(device),
        use_cpu=device.type == "cpu",
        save_strategy="no",
        logging_strategy="no",
        disable_tqdm=True,
        report_to=[],
    )
    peer = peer_model(shape, len(model.tokenizer.target))
    hf.Trainer(peer, arguments, collate, rows[-per_turn:], callbacks=[Tick()]).train()


def speed(options, scratch):
    """Ratios are headstart's speed over the Trainer's. That by CPU time is of the last turn."""
    folder = prepared(options.text.resolve(), scratch)
    tokenizer = BPETokenizer.learn(folder.lines("vocabulary"), 8000)
    tokenizer.save(scratch)
    TokenFile(scratch / "tokens").write(folder.lines("train"), tokenizer.tokenize)
    lines = []
    for shape in options.shapes:
        arguments = shape, scratch, options.steps
        programs = {"ours": (ours, *arguments), "theirs": (trainer, *arguments, options.rounds)}
        one, other = race(programs, options.rounds).values()
        lines.append(
            {
                "shape": shape,
                "steps/s": options.steps / one.seconds,
                "Trainer's": options.steps / other.seconds,
                "ratio": other.seconds / one.seconds,
                "by CPU time": other.output / one.output,
            }
        )
    return lines


BENCHMARKS = {"speed": speed, "tokenizing": tokenizing, "memory": memory}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("text", type=Path, help="a plain text file in UTF-8")
    parser.add_argument("--only", nargs="+", choices=BENCHMARKS, default=BENCHMARKS)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=SHAPES)
    parser.add_argument("--words", type=int, default=10_000_000, help="in the 1x corpus")
    parser.add_argument("--steps", type=int, default=50, help="in a timed turn")
    parser.add_argument("--rounds", type=int, default=3, help="timed turns of each program")
    options = parser.parse_args()
    for name in options.only:
        with tempfile.TemporaryDirectory() as scratch:
            lines = BENCHMARKS[name](options, Path(scratch))
        print(f"\n{name}\n{tabulate(lines, 'keys', floatfmt='.2f')}", flush=True)


if __name__ == "__main__":
    main()
