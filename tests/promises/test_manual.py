"""The examples of the last release's manual still run.

They are run as printed, but with few rows, steps and seeds, short outputs, and tiny checkpoints in place of the hub's.
"""

import re
import shlex
import sys
from itertools import permutations
from pathlib import Path

import pytest
import transformers

import headstart
from tests.corpus.conftest import spacy_model  # noqa: F401

_, *PARTS = re.split(r"^## (.*)\n", Path(__file__).with_name("manual-0.2.txt").read_text("utf-8"), flags=re.M)
PAGES = dict(zip(PARTS[::2], PARTS[1::2], strict=True))
STAND_INS = {
    "HuggingFaceTB/SmolLM2-135M-Instruct": "llama",
    "HuggingFaceTB/SmolLM2-135M": "llama",
    "google-t5/t5-small": "t5",
}


def shortened(text):
    """Each count becomes a multiple of its number of digits, so that the values of a sweep stay apart."""

    def shrink(keys, times):
        return re.sub(
            rf"""\b({keys})("?:? ?=? ?)(\[.*?\]|\d+)""",
            lambda key: key[1] + key[2] + re.sub(r"[1-9]\d*", lambda n: str(times * len(n[0])), key[3]),
            text,
        )

    text = shrink("train_size", 20)
    text = shrink("dev_size|test_size|gen_size|max_steps|steps|curve_rows", 1)
    for key in ("dev_size", "test_size", "gen_size"):
        if key not in text:  # the defaults are large
            text = re.sub("(?m)^train_size =", f"{key} = 3\ntrain_size =", text)
            text = text.replace('"train_size":', f'"{key}": 3, "train_size":')
    if "batch_size" not in text:
        text = text.replace("[train]", "[train]\nbatch_size = 8").replace(
            '"train": {', '"train": {"batch_size": 8, '
        )
    # An untrained model never ends its output.
    text = re.sub('(?m)^kind = "(lstm|transformer|pretrained)"$', r"\g<0>\nmax_output_tokens = 3", text)
    text = text.replace('"kind": "lstm",', '"kind": "lstm", "max_output_tokens": 3,')
    text = re.sub(r"seeds = \[0, 1, 2.*", "seeds = [0]", text)
    return text.replace("range(5)", "range(2)")


@pytest.fixture
def follow(tmp_path, monkeypatch, cli, capsys, tiny):
    """Carry out a page, and return what each of its commands and programs printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "task", raising=False)

    def command(line):
        typed, _, line = line.rpartition(" | ")
        status, output, errors = cli(*shlex.split(line)[1:], stdin="".join(shlex.split(typed)[1:]))
        assert status == 0, errors
        return output

    def carry_out(page, **variables):
        printed = []
        for language, name, text in re.findall(r"```(\w+) ?(.*?)\n(.*?)```", PAGES[page], re.DOTALL):
            text = shortened(text)
            for hub_name, family in STAND_INS.items():
                if hub_name in text:
                    text = text.replace(hub_name, Path(tiny(family)["checkpoint"]).as_posix())
            if name:
                (tmp_path / name).write_text(text, "utf-8")
            elif language == "sh":
                printed += map(command, text.splitlines())
            else:
                exec(text, {"__name__": "__main__", **variables})
                printed.append(capsys.readouterr().out)
        return printed

    yield carry_out
    sys.modules.pop("task", None)


def finished(out):
    runs = headstart.status(out)
    assert {run.state for run in runs} == {"finished"}
    return {run.model for run in runs}


def test_the_first_study(follow):
    right, linear, _, table, predicted = follow("first-study")
    assert (right, linear) == (
        "has the yak that hasn't read eaten ?\n",
        "hasn't the yak that read has eaten ?\n",
    )
    assert finished("results/first") == {"lstm", "gru"} and "gru" in table
    assert len(predicted.splitlines()) == 1


def test_testing_a_language_model(follow):
    *_, pairs, _ = follow("test-a-language-model")
    assert finished("results/questions") == {"prompted+shots=0", "prompted+shots=8", "lora"}
    assert "pair_accuracy" in pairs and "of 4)" in pairs
    assert transformers.AutoModelForCausalLM.from_pretrained("my-model").config.model_type == "llama"


def test_your_own_grammar(follow):
    tried, _, curves = follow("grammars")
    assert tried.splitlines()[1:] == [
        "does the yak that doesn't read swim ?",
        "doesn't the yak that read does swim ?",
    ]
    assert finished("results") == {"lstm"}
    assert curves.split()[0] == "layers"
    assert headstart.rebuild_report("results/frames").mean("do", "true-rule", "gen", "main_aux") == 1


def test_adding_a_model(follow):
    *_, scores = follow("adding-a-model")
    assert finished("results/mine") == {"front", "mine+hidden_size=32", "mine+hidden_size=64"}
    assert headstart.rebuild_report("results/mine").mean("questions", "front", "gen", "move_first") == 1
    assert "main_aux" in scores


def test_studies_from_python(follow):
    (means,) = follow("python")
    names, *rows, _ = means.splitlines()
    assert (names.split(), [row.split()[-2] for row in rows]) == (
        ["train_size", "layers"],
        ["1", "2", "1", "2"],
    )


def test_pretraining(follow, tmp_path):
    words = ["the", "yak", "has", "eaten", "today"]
    (tmp_path / "text.txt").write_text("".join(f"So {' '.join(each)}.\n" for each in permutations(words)))
    follow("pretraining")
    assert len(finished("results")) > 6  # "this gives six", and then the twin
    for name in ("pretraining", "sweep-pretrain.max_steps", "sweep-pretrain.corpus.shuffle"):
        assert (tmp_path / f"results/figures/questions.{name}.svg").exists()


def test_a_study_with_a_twin_and_an_ensemble(follow):
    (results,) = follow("studies")
    assert finished("results/mine") == {"lstm", "t5", "t5-random", "both"} and "t5-random" in results


@pytest.mark.usefixtures("spacy_model")
def test_searching_a_corpus(follow, tmp_path):
    (file := tmp_path / "web.txt").write_text("The boy who can swim is here. Is the boy who can swim here?\n")
    (printed,) = follow("corpus", files=[file])
    assert printed.startswith("1 ")
