"""Templates, demonstrations, chat templates and stops, against plain transformers."""

import json
import re
import shutil
from collections import Counter
from dataclasses import replace

import pytest
import torch
import transformers as hf

from headstart.files import read_examples
from headstart.infra.errors import InputError
from headstart.models.drafts import Draft
from headstart.models.pretrained.prompts import draw_demonstrations
from headstart.models.search import greedy
from headstart.study.study import load_study
from headstart.tasks.example import Example
from tests.checkpoints import CHAT
from tests.toys import CPU, TOY, fit, kind_of, make, reloaded, texts

SHOWN, ASKED = Example("the yak", "yak the", "flip"), Example("has", "has", "copy")
TURNS = (
    "{% for m in messages %}[{{ m.role }}]{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}[assistant]{% endif %}"
)


def read(model, row):
    (ids,) = model.tokenizer.encode([row])
    return model.tokenizer.inner.decode([*ids.source, ids.start, *ids.labels])


def altered(tiny, folder, *, added=(), template=None, generation=None, shots=0):
    """A tiny GPT-2 with more tokens, a chat template or other generation settings."""
    shutil.copytree(tiny("gpt2")["checkpoint"], folder, dirs_exist_ok=True)
    tokenizer, module = hf.AutoTokenizer.from_pretrained(folder), hf.GPT2LMHeadModel.from_pretrained(folder)
    tokenizer.add_tokens(list(added))
    tokenizer.chat_template = template
    module.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    if generation:
        module.generation_config.eos_token_id = generation(tokenizer.convert_tokens_to_ids(added[0]))
    tokenizer.save_pretrained(folder)
    module.save_pretrained(folder)
    return make(
        {
            "kind": "pretrained",
            "checkpoint": str(folder),
            "shots": shots,
            "fast": False,
            "max_output_tokens": 6,
        },
        [SHOWN],
    )


def saying(model, *pieces):
    """Return the output of a model that is made to write these pieces, and `x` from then on."""
    ids = iter(model.tokenizer.inner.convert_tokens_to_ids([*pieces, *"x" * 9]))

    def insist(module, inputs, logits):
        logits[..., next(ids)] += 100

    model.network.module.lm_head.register_forward_hook(insist)
    (output,) = model.generate([ASKED])
    return output.text, output.truncated


@pytest.mark.parametrize(
    ("family", "settings", "expected"),
    [
        ("gpt2", {"shots": 1}, "flip: the yak => yak the\ncopy: has => has\n"),
        ("gpt2", {"prompt": "Do {marker} {x} {{source}}: "}, "Do copy {x} {has}: has<|endoftext|>"),
        (
            "gpt2",
            {"prompt": {"flip": "F {source}\n", "copy": "C {source}"}, "shots": 1},
            "F the yak\nyak the\nC has has\n",
        ),
        ("gpt2", {"prompt": "{source}\n", "shots": 0}, "has\nhas\n"),
        ("bart", {"shots": 1}, "<s>flip: the yak => yak the\ncopy: has =></s></s><s>has</s>"),
        ("bart", {"prompt": "Copy <mask> {source}", "shots": 0}, "<s>Copy <mask> has</s></s><s>has</s>"),
        (
            "gpt2-chat",
            {"shots": 1},
            "[user]flip: the yak<|endoftext|>[assistant]yak the<|endoftext|>"
            "[user]copy: has<|endoftext|>[assistant]has<|endoftext|>",
        ),
    ],
)
def test_the_text_that_the_model_reads(tiny, family, settings, expected):
    assert read(make(tiny(family, **settings), [SHOWN]), ASKED) == expected


def test_a_source_with_braces_stays_text(tiny):
    model = make(tiny("gpt2", prompt="{source} {marker}"))
    assert read(model, Example("{marker} {0} \\1", "a", "m")) == "{marker} {0} \\1 m a<|endoftext|>"


@pytest.mark.parametrize(
    ("prompt", "message"),
    [
        ("{sorce}", "needs {source}"),
        ("{source} {target}", "remove {target}"),
        ({"flip": "{source}"}, "marker 'copy'"),
    ],
)
def test_a_faulty_template_is_refused(tiny, prompt, message):
    with pytest.raises(InputError, match=re.escape(message)):
        list(kind_of(tiny("gpt2", prompt=prompt)).check({"train": [SHOWN, ASKED]}))


@pytest.mark.parametrize(
    ("prompt", "message"), [("Flip {source}", "markers copy, flip apart"), ("{marker} ¿{source}", "'¿'")]
)
def test_the_check_warns_of_a_prompt_that_loses_something(tiny, prompt, message):
    *_, note = kind_of(tiny("t5", prompt=prompt)).check({"train": [SHOWN, ASKED]})
    assert note.status == "warn"
    assert message in note.message


def test_a_special_token_in_a_prompt_is_not_unknown(tiny):
    *_, note = kind_of(tiny("t5", prompt="{marker} {source}</s>")).check({"train": [SHOWN, ASKED]})
    assert note.status == "pass"


def test_swept_prompts_get_short_distinct_names():
    prompts = ["Ask: {source}", "Ask? {source}", "Ask " * 100 + "{source}"]
    model = {"kind": "pretrained", "checkpoint": "a/b", "prompt": prompts}
    runs = load_study({"tasks": {"q": {"use": "question-en"}}, "models": {"m": model}}).runs
    assert [run.factors.model_values["prompt"] for run in runs] == prompts
    assert len({run.model for run in runs if len(run.model) < 50}) == 3


def test_demonstrations_are_seeded_and_balanced_over_markers():
    train = [Example(f"c{at}", f"c{at}", "decl") for at in range(90)] + [
        Example(f"q{at}", "?", "quest") for at in range(10)
    ]
    for seed in range(10):
        assert Counter(row.marker for row in draw_demonstrations(train, 4, seed)) == {"decl": 2, "quest": 2}
        assert draw_demonstrations(train, 1, seed)[0].marker == "quest"
    assert len(set(draw_demonstrations(train, 30, 0))) == 30
    assert (
        draw_demonstrations(train, 4, 0)
        == draw_demonstrations(train, 4, 0)
        != draw_demonstrations(train, 4, 1)
    )


def test_a_prompted_model_saves_no_weights_and_an_older_one_still_loads(tiny, tmp_path):
    model = make(tiny("gpt2", shots=2, max_output_tokens=3))
    assert reloaded(model, tmp_path).score(TOY[:3]) == model.score(TOY[:3])
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) < 3000
    # Version 0.1 saved the checkpoint whole, so its runs do not need it.
    model.network.unsaved = frozenset()
    kind_of(tiny("gpt2")).save(model, tmp_path)
    old = kind_of({"kind": "pretrained", "checkpoint": "./gone", "shots": 2}).load(tmp_path, CPU)
    assert old.score(TOY[:3]) == model.score(TOY[:3])


@pytest.mark.parametrize("family", ["gpt2", "llama", "gpt_neo", "mistral"])
@torch.no_grad()
def test_the_shared_prefix_is_read_once_and_changes_nothing(tiny, family, monkeypatch):
    model, rows, counted = make(tiny(family, shots=4, max_output_tokens=3)), TOY[::5], []
    tokenizer, module = model.tokenizer.inner, model.network.module
    run = model.network.run
    with monkeypatch.context() as patch:
        patch.setattr(
            model.network, "run", lambda ids, *a, **k: counted.append(ids.numel()) or run(ids, *a, **k)
        )
        scores = model.score(rows)
    assert (sum(counted) < len(model.encode(rows).source.ids)) == (family != "mistral")
    lines = "".join(f"{row.marker}: {row.source} => {row.target}\n" for row in draw_demonstrations(TOY, 4, 0))
    for row, score, output in zip(rows, scores, model.generate(rows, batch_size=3), strict=True):
        prompt = tokenizer(text := f"{lines}{row.marker}: {row.source} =>", return_tensors="pt")
        ids, given = (
            tokenizer.encode(f"{text} {row.target}\n", return_tensors="pt"),
            prompt["input_ids"].shape[1],
        )
        labels = ids.masked_fill(torch.arange(ids.shape[1]) < given, -100)
        assert -score == pytest.approx(
            module(ids, labels=labels).loss.item() * (ids.shape[1] - given), rel=1e-4
        )
        written = tokenizer.decode(module.generate(**prompt, max_new_tokens=3, do_sample=False)[0, given:])
        assert output.text.split() == re.split(r"\n|<\|endoftext", written)[0].split()


@pytest.mark.parametrize(("family", "branches"), [("gpt2", True), ("llama", True), ("gpt_neo", False)])
@pytest.mark.parametrize("width", [1, 3])
def test_rows_that_branch_from_a_prefix_equal_rows_read_whole(tiny, family, branches, width):
    model, rows = make(tiny(family, shots=4, max_output_tokens=12, beam_size=width)), TOY[::3]
    with torch.no_grad():  # so that the outputs depend on the context
        for weight in model.network.parameters():
            weight *= 8 if weight.ndim > 1 else 1
    found, network = model.search(rows), model.network
    assert network.shortcuts["branches"] == branches
    network.shares_prefix = False
    assert found == model.search(rows) and len({tuple(each.ids) for each in found}) > 1
    # Drafts that are right but for their fifth token.
    drafts = {row: [*each.ids[:4], 7, *each.ids[5:], 0] for row, each in zip(rows, found, strict=True)}
    batch, network.shares_prefix = model.encode(rows), True
    with torch.no_grad(), network.computing():
        first = batch.inputs.padded(network.device)[0][:, :1]
        guessed = greedy(
            network.start(batch), first, [*map(Draft, drafts.values())], model.tokenizer.end_ids, 12
        )
    assert guessed == found or width > 1


@pytest.mark.parametrize(
    ("template", "generation"), [(CHAT, lambda token: token), (CHAT, lambda token: [0, token]), (TURNS, None)]
)
def test_an_answer_stops_at_any_end_of_turn(tiny, tmp_path, template, generation):
    model = altered(tiny, tmp_path, added=["<|im_end|>"], template=template, generation=generation)
    assert read(model, ASKED).endswith("has<|im_end|>" if template == TURNS else "has<|endoftext|>")
    assert saying(model, "Ġyak", "<|im_end|>") == ("yak", False)


def test_an_end_of_turn_that_is_plain_text_is_cut_off(tiny, tmp_path):
    model = altered(tiny, tmp_path, template=TURNS.replace("<|im_end|>", "##"))
    assert saying(model, "Ġyak", "#", "#", "Ċ") == ("yak", False)


def test_a_piece_that_holds_the_line_end_stops_the_answer(tiny, tmp_path):
    model = altered(tiny, tmp_path, added=["?\n"], shots=1)
    (row,) = model.tokenizer.encode([Example("a", "yak ?")])
    assert model.tokenizer.inner.decode(row.labels[-1]) == "?\n"
    assert saying(model, "Ġyak", "Ġ", "?\n") == ("yak ?", False)


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ("{% if enable_thinking is not defined or enable_thinking %}hmm{% endif %}", ""),
        ("<think>", "<think>\n</think>\n\n"),
        ("{{ strftime_now('%d %b %Y') }}", "26 Jul 2024"),
    ],
)
def test_thinking_is_off_and_the_date_is_fixed(tiny, tmp_path, more, expected):
    model = altered(tiny, tmp_path, template=CHAT.replace("[assistant]", f"[assistant]{more}"))
    assert model.tokenizer.exact_prompts() == {
        "flip": "[user]flip: {source}<|endoftext|>[assistant]" + expected
    }


@pytest.mark.parametrize(("family", "appends_end"), [("gpt2", False), ("gpt2", True), ("t5", False)])
def test_the_export_of_a_model_with_prompts_uses_them(tiny, tmp_path, family, appends_end):
    settings = tiny(family, prompt={"flip": "the {source}\n", "copy": "has {source}"}, max_output_tokens=4)
    if appends_end:
        folder = settings["checkpoint"] = str(shutil.copytree(settings["checkpoint"], tmp_path / "own"))
        hf.AutoTokenizer.from_pretrained(folder, add_eos_token=True).save_pretrained(folder)
        tokenizer = hf.AutoTokenizer.from_pretrained(folder)
        assert tokenizer("a")["input_ids"][-1] == tokenizer.eos_token_id
    kind, model, rows = kind_of(settings), fit(make(settings), steps=10), TOY[::7]
    kind.save(model, tmp_path / "saved")
    kind.export(tmp_path / "saved", out := tmp_path / "out", [])
    assert json.loads((out / "prompts.json").read_text()) == settings["prompt"]
    exec(re.search(r"```python\n(.*)```", (out / "README.md").read_text(), re.DOTALL)[1], names := {})
    assert [names["predict"](out, f"{row.marker}: {row.source}") for row in rows] == texts(model, rows)


@pytest.mark.parametrize("prefix", ["", "quest: "])
def test_a_dialogue_keeps_its_line_ends_in_a_prompt(tiny, tmp_path, prefix):
    said = "A: the yak\n\nB:\thas  eaten"
    (tmp_path / "a.csv").write_text(f'source,target\n"{prefix}{said}",yes\n')
    (row,) = read_examples(tmp_path / "a.csv")
    assert row.source == "A: the yak B: has eaten"
    model = make(tiny("gpt2", prompt="{source} =>", shots=1), [row])
    assert read(model, row).count(f"{said} => yes") == 2
    assert len(model.tokenizer.word_spans(row)) == 6
    assert "yak" not in model.tokenizer._texts([replace(row, source="")])[0].partition("yes")[2]
