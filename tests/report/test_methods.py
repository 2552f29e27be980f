"""methods.md says what the records say, and references.bib has what it cites and no more."""

import json
import re
from importlib.resources import files

import pytest

import headstart
from headstart.api.results import read_results
from headstart.report.methods import methods_files
from headstart.tasks.builtin import BUILTIN
from headstart.tasks.methods import IN_WORDS
from headstart.training.methods import selection_in_words
from headstart.training.settings import TrainSettings
from tests.analysis.folders import Folder, right_on
from tests.promises.test_format_1 import copy_of

T5 = {"kind": "pretrained", "checkpoint": "t5-small"}
COMMIT = "df1b051c49625cf57a3d0d8d3863ed4d13564fe4"


def methods(out):
    """The text, and the keys of the references, which must be those that it cites."""
    found = methods_files(read_results(out)._conclusions, out)
    text, keys = (
        found["methods.md"].decode(),
        set(re.findall(r"@\w+\{(\w+),", found["references.bib"].decode())),
    )
    assert keys == set(re.findall(r"(?<!\\)@(\w+)", re.sub(r"`[^`]*`", "", text)))
    return text, keys


def with_model(folder, model, settings, seeds=(0,), **more):
    for seed in seeds:
        folder.add(model, right_on(0.5 + seed / 100), seed, **more)
        path = folder.path / f"runs/{more.get('task', 'q')}/{model}/seed-{seed}/run.json"
        record = json.loads(path.read_text())
        path.write_text(json.dumps(record | {"settings": record["settings"] | {"model": settings}}))
    return folder


def test_a_folder_of_the_last_release_is_described_as_its_study_file_has_it(tmp_path):
    text, keys = methods(copy_of("format-1-stages", tmp_path) / "out")
    for fact in (
        "leaves out 4 others",
        "8 `train`, 2 `dev` and 2 `test` rows",
        "It started from the weights of the run `flip/first/seed-0`",
        "by denoising [@lewis2020] on the text of `text.txt` (16 sentences), for 8 steps in batches of 4",
        "`base` (a local folder with the hash",
        "adapters [@hu2022] of rank 1",
        "We trained `first` for 200 steps in batches of 4, with AdamW [@loshchilov2019], a learning rate of 0.05",
        "We ran `first` with 2 seeds",
        "both is an ensemble of first and lora",
        "headstart 0.2.0",
        "The running time was not recorded",
    ):
        assert fact in text
    assert not keys & {"mueller2022", "raffel2020", "holm1979", "korn1998", "mcnemar1947"}


def test_the_first_release_is_not_said_to_have_generated_its_rows(tmp_path):
    text, keys = methods(copy_of("format-1-builtin", tmp_path) / "out")
    assert "3 or 4 hidden units" in text and "we varied `hidden_size` (`3` and `4`)" in text
    assert "generated" not in text and "mueller2022" in keys and "wolf2020" not in keys


def test_commits_tuning_tests_and_time_are_stated(tmp_path):
    tuning = {"candidates": {"learning_rate": [0.1, 0.3]}, "seed": 0, "metric": "exact_match"}
    tuning["chosen"] = {"learning_rate": 0.1}
    folder = Folder(tmp_path, baseline="lstm").add_seeds("lstm", [0.1] * 5)
    hardware = {"device": "NVIDIA H100", "precision": "bf16"}
    with_model(folder, "t5", T5, range(5), origins={"checkpoint": COMMIT}, tuning=tuning, hardware=hardware)
    for path in tmp_path.glob("runs/q/t5/*"):
        (path / "progress.json").write_text('{"seconds": 60}')
    text, keys = methods(tmp_path)
    for fact in (
        f"`t5-small` [@raffel2020] (commit `{COMMIT}`)",
        "For `t5` we tuned `learning_rate` (`0.1` and `0.3`)",
        "We ran `lstm` and `t5` with 5 seeds",
        "a CPU in fp32 and NVIDIA H100 in bf16",
        "5 runs whose time was recorded took 5.0 minutes. That leaves out the tuning trials that lost",
    ):
        assert fact in text
    assert keys >= {"holm1979", "korn1998", "wolf2020"} and not keys & {"bonett2012", "hu2022"}


def test_a_constant_rate_is_not_taken_for_no_weight_decay(tmp_path):
    Folder(tmp_path).add("m", right_on(1), train={"schedule": "constant", "weight_decay": 0.1})
    assert "a constant schedule, weight decay of 0.1" in methods(tmp_path)[0]


def test_what_holds_on_one_task_only_says_so(tmp_path):
    folder = Folder(tmp_path).add("m", right_on(1), train={"learning_rate": 0.5})
    folder.add("m", right_on(1), task="r", train={"learning_rate": 0.25})
    text, _ = methods(tmp_path)
    assert re.findall(r"We trained `m` on `(\w)` .*? rate of ([\d.]+)", text) == [("q", "0.5"), ("r", "0.25")]


@pytest.mark.parametrize(
    ("method", "paper"), [("masked-within-word", "kauf2023"), ("masked-token", "salazar2020")]
)
def test_the_way_of_scoring_is_cited(tmp_path, method, paper):
    with_model(Folder(tmp_path), "m", T5, scoring=method, origins={"checkpoint": "0123456789abcdef"})
    _, keys = methods(tmp_path)
    assert keys & {"kauf2023", "salazar2020", "raffel2020"} == {paper}


def test_a_users_text_cites_nothing_and_stays_text(tmp_path):
    own = {"kind": "/home/me/own.py:Mine", "note": "[@hu2022] <b>"}
    with_model(Folder(tmp_path), "m", own, caveat="is given <b> [@kim2020]")
    text, keys = methods(tmp_path)
    assert "(`own.py:Mine`) with `note = [@hu2022] <b>`" in text and r"given \<b\>" in text
    assert not keys & {"hu2022", "kim2020"}


def test_every_task_is_described_and_every_citation_in_the_source_has_an_entry():
    assert IN_WORDS.keys() == {*BUILTIN, "plain"}
    source = "".join(path.read_text(encoding="utf-8") for path in files("headstart").rglob("*.py"))
    entries = re.findall(r"@\w+\{(\w+),", files("headstart.report").joinpath("references.bib").read_text())
    assert set(re.findall(r"@([a-z]+\d{4})\b", source)) <= set(entries)


def test_edited_methods_are_never_overwritten(tmp_path, monkeypatch):
    monkeypatch.setattr("headstart.report.canvas.render", lambda figure, form: b"")
    Folder(tmp_path).add("m", right_on(1))
    mine = [tmp_path / name for name in ("methods.md", "references.bib", "methods.new.md")]
    for path in mine:
        path.write_text("mine")
    for _ in range(2):
        headstart.rebuild_report(tmp_path)
    assert [path.read_text() for path in mine] == ["mine"] * 3
    assert "`m` is an LSTM" in (tmp_path / "methods.new.new.md").read_text()
    assert "hochreiter1997" in (tmp_path / "references.new.bib").read_text()


@pytest.mark.parametrize(("steps", "said"), [(500, "the last checkpoint"), (501, "every 500 steps")])
def test_a_run_with_one_checkpoint_is_not_said_to_have_chosen_it(steps, said):
    assert said in selection_in_words(TrainSettings(max_steps=steps), "dev")
