"""Programs that run studies through the documented functions and flags keep working."""

import math
import os
import signal
import threading
import time
import tomllib

import pytest
import transformers

import headstart
from tests.promises.outputs import predictions, table

STUDY = """
seeds = [0, 1]
baseline = "lstm"
published.q.lstm = { "gen main_aux" = 0.11 }

[tasks.q]
use = "question-en"
train_size = 20
dev_size = 3
test_size = 4
gen_size = 5

[train]
max_steps = 9
eval_every = 1
threads = 1
device = "cpu"
precision = "fp32"

[models.lstm]
kind = "lstm"
embedding_size = 8
hidden_size = 8
max_output_tokens = 4

[models.t5]
kind = "pretrained"
checkpoint = 'T5'
max_output_tokens = 4
seeds = [0]
"""
SHORT = {"train.max_steps": 2}
ONE_RUN = ("--set", "seeds=[0]", "--set", "train.max_steps=2")
RUNS = [("q", "lstm", 0), ("q", "lstm", 1), ("q", "t5", 0)]


@pytest.fixture(scope="module")
def study(tmp_path_factory, tiny):
    path = tmp_path_factory.mktemp("study") / "tiny.toml"
    path.write_text(STUDY.replace("T5", tiny("t5")["checkpoint"]))
    return path


@pytest.fixture
def lstm_study(tmp_path):
    (path := tmp_path / "lstm.toml").write_text(STUDY.partition("[models.t5]")[0])
    return path


@pytest.fixture(scope="module")
def results(study):
    return headstart.run(study=study, out=study.parent / "out", overrides=SHORT, jobs=1, slurm=False)


@pytest.fixture
def out(study, results):
    return study.parent / "out"


def test_every_name_is_still_exported(cli):
    names = (
        "Example Grammar GrammarTask HeadstartError InputError Interrupted Results Task Tree catalogue check "
    )
    names += "export init plan predict rebuild_report run score search_corpus status transform write_data"
    for name in names.split():
        assert name in headstart.__all__ and name in dir(headstart) and callable(getattr(headstart, name))
    assert issubclass(headstart.InputError, headstart.HeadstartError)
    assert cli("--version")[:2] == (0, f"headstart {headstart.__version__}\n")


def test_results(results, out):
    assert isinstance(results, headstart.Results)
    assert results.failed == []
    assert [(run.task, run.model, run.seed) for run in results.runs] == RUNS
    rows = [row for seed in (0, 1) for row in predictions(out / f"runs/q/lstm/seed-{seed}", "gen")]
    mean = sum(row["scores"]["forced_choice"] for row in rows) / 10
    assert 0 < mean < 1
    assert results.mean(task="q", model="lstm", split="gen", metric="forced_choice") == pytest.approx(mean)
    assert results.mean("q", "lstm", "test") == 0
    with pytest.raises(headstart.InputError):
        results.mean("q", "lstm", "nowhere")
    assert "lstm" in str(results) and "t5" in repr(results)


def test_the_output_files_keep_their_columns(out):
    columns = {
        "results": "task,model,seed,split,metric,value,n",
        "curves": "task,model,seed,step,split,metric,value,n",
        "results_by_tag": "task,model,seed,split,metric,tag,value,n",
        "curves_by_tag": "task,model,seed,step,split,metric,tag,value,n",
        "checkpoints": "task,model,seed,split,metric,mean,max,checkpoints",
        "errors": "task,model,seed,split,category,count,n",
    }
    for name, header in columns.items():
        assert (out / f"{name}.csv").read_text().startswith(header)
    assert {path.suffix for path in out.glob("[ft]*/q.*")} >= {".pdf", ".svg", ".tex", ".md"}


def test_status_and_report(results, out, cli):
    found = [
        (run.task, run.model, run.seed, run.state, run.step, run.steps, run.reason)
        for run in headstart.status(out=str(out))
    ]
    assert found == [(*run, "finished", 2, 2, "") for run in RUNS]
    status, printed, _ = cli("status", out)
    assert status == 0 and printed.count("finished") >= 3
    assert str(headstart.rebuild_report(out=out)) == str(results)
    written = (out / "results.csv").read_bytes()
    (out / "results.csv").unlink()
    assert cli("report", out)[:2] == (0, f"{results}\n")
    assert (out / "results.csv").read_bytes() == written


def test_plan_and_dry_run(study, out, tmp_path, cli):
    planned = headstart.plan(study=study, out=out, overrides=SHORT | {"models.lstm.seeds": [0, 5]})
    states = [(run.status.model, run.status.seed, run.status.state) for run in planned]
    assert states == [("lstm", 0, "finished"), ("lstm", 5, "pending"), ("t5", 0, "finished")]
    with pytest.raises(headstart.InputError, match="max_steps"):
        headstart.plan(study, out)
    status, printed, _ = cli("run", study, "--out", tmp_path / "new", "--dry-run")
    assert (status, printed.count("pending"), list(tmp_path.iterdir())) == (0, 3, [])


def test_the_run_command(lstm_study, out, tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli("run", lstm_study, *ONE_RUN, "--jobs", 2)[0] == 0
    made, expected = (table(each / "curves.csv", "value") for each in (tmp_path / "results/lstm", out))
    assert made and made.items() <= expected.items()
    assert cli("run", lstm_study, "--set", "train.max_stepz=2")[0] == 2
    status, _, message = cli("run", lstm_study, *ONE_RUN, "--jobs", 2, "--slurm")
    assert status == 2 and "exclude" in message


def test_a_failed_run_is_listed(lstm_study, tmp_path, cli):
    diverging = {"seeds": [0], "train.learning_rate": 1e38, "train.optimizer": "sgd", "train.clip_norm": 0}
    (run,) = headstart.run(lstm_study, tmp_path / "out", overrides=diverging).failed
    assert (run.model, run.state) == ("lstm", "failed")
    assert run.reason and headstart.status(tmp_path / "out")[0].reason == run.reason
    assert cli("report", tmp_path / "out")[0] == 1


def test_a_stop_request_raises_interrupted(lstm_study, tmp_path):
    def stop_once_training():
        deadline = time.monotonic() + 120
        while not any(tmp_path.glob("out/runs/*/*/*/checkpoint/*.safetensors")):
            if time.monotonic() > deadline:
                return
            time.sleep(0.02)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=stop_once_training, daemon=True).start()
    with pytest.raises(headstart.Interrupted):
        headstart.run(lstm_study, tmp_path / "out", overrides={"train.max_steps": 5000})
    assert [run.state for run in headstart.status(tmp_path / "out")] == ["interrupted", "pending"]


def test_predict(out, tmp_path, cli):
    run = out / "runs/q/lstm/seed-0"
    rows = predictions(run, "gen")
    sources, expected = ([row[key] for row in rows] for key in ("source", "prediction"))
    assert headstart.predict(run=run, sources=iter(sources), marker="quest") == expected
    assert headstart.predict(run, [headstart.Example(each, "", "quest") for each in sources]) == expected
    assert headstart.predict(str(run), sources[0]) == expected[:1]
    (file := tmp_path / "sources.txt").write_text("\n".join(sources))
    assert cli("predict", run, file, "--marker", "quest")[1].splitlines() == expected
    assert cli("predict", run, stdin="\n".join(sources))[1].splitlines() == expected
    assert cli("predict", run, file, "--marker", "passiv")[0] == 2


def test_export(out, tmp_path, cli):
    run = out / "runs/q/t5/seed-0"
    assert headstart.export(run=run, out=str(tmp_path / "a")) == tmp_path / "a"
    assert cli("export", run, tmp_path / "b")[:2] == (0, f"{tmp_path / 'b'}\n")
    row = predictions(run, "gen")[0]
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path / "b")
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(tmp_path / "b")
    batch = tokenizer(f"quest: {row['source']}", text_target=row["target"], return_tensors="pt")
    log_prob = -model(**batch).loss.item() * batch["labels"].numel()
    assert math.isclose(log_prob, row["log_probs"]["target"], rel_tol=1e-4)
    with pytest.raises(headstart.InputError):
        headstart.export(out / "runs/q/lstm/seed-0", tmp_path / "c")


def test_check_a_study(study, cli):
    findings = headstart.check(target=study, task=None, overrides={"tasks.q.train_size": 2})
    statuses = {each.check: each.status for each in findings if each.message}
    assert (statuses["q: overlap"], statuses["q: unseen-words"]) == ("pass", "warn")
    assert cli("check", study, "--set", "tasks.q.train_size=10")[0] == 0
    assert cli("check", study, "--set", "tasks.q.train_size=0")[0] == 2


def test_catalogue_and_init(tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tasks = (
        "question-en question-de question-en-de passive-en passive-de passive-en-de tense-en atis geo jobs"
    )
    studies = "quick trees koch-2018-no-glove parsing-pretrained mueller-2022-small cogs-small"
    expected = {"tasks": tasks, "model kinds": "lstm gru transformer pretrained", "studies": studies}
    catalogue, listed = headstart.catalogue(), cli("list")[1].split()
    for group, names in expected.items():
        assert all(catalogue[group][name] and name in listed for name in names.split())
    assert "question-en" in headstart.init("quick").read_text()
    assert tomllib.loads(headstart.init(name="trees", file="a.toml").read_text())["models"]
    assert cli("init", "trees", "b.toml")[:2] == (0, "b.toml\n")
    assert (tmp_path / "b.toml").read_text() == (tmp_path / "a.toml").read_text()
    assert cli("init", "quick")[0] == 2  # quick.toml exists
