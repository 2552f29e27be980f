"""What may change in a study whose runs have begun or finished."""

import json

import pytest
import torch

import headstart
from headstart import InputError
from headstart.models import hardware
from headstart.training.optimizer import Optimizer
from tests.toys import LSTM, TRANSFORMER, outputs, write_study

GROWABLE = {"schedule": "constant", "keep_checkpoint": True, "learning_rate": 0.05}


@pytest.fixture
def steps(monkeypatch):
    """The number of every update that is made. One that equals `steps.fatal` raises."""

    class Steps(list):
        fatal = None

    taken, step = Steps(), Optimizer.step

    def counting(self, batch, done, *more):
        if done == taken.fatal:
            raise MemoryError
        taken.append(done)
        return step(self, batch, done, *more)

    monkeypatch.setattr(Optimizer, "step", counting)
    return taken


def files_study(folder, **train):
    (folder / "rows.tsv").write_text("a b\tb a\nb\tb\nb a\ta b\n")
    (folder / "long.tsv").write_text("a b a b a b a b a b\tb a b a b a b a b a\n")
    model = LSTM | {"attention": "location"}
    task = {"train": "rows.tsv", "dev": "rows.tsv"}
    return write_study(folder, tasks={"q": task}, models={"m": model}, train=train)


@pytest.mark.parametrize(
    ("first", "more"), [(6, {}), (8, {}), (8, {"schedule": "linear", "schedule_steps": 20})]
)
def test_more_steps_continue_a_run_and_end_as_an_unbroken_one(tmp_path, steps, first, more, no_report):
    """Evaluations come every 3 steps, so the shorter run's last one may be one that the longer never makes."""
    train = GROWABLE | {"max_steps": 13, "ties": "earliest", "select_by": "loss"} | more
    study = write_study(tmp_path, models={"m": LSTM | {"max_output_tokens": 5}}, train=train)
    headstart.run(study, tmp_path / "grown", overrides={"train.max_steps": first})
    assert headstart.plan(study, tmp_path / "grown")[0].status.state == "interrupted"
    headstart.run(study, tmp_path / "grown")
    assert steps == list(range(13))
    headstart.run(study, tmp_path / "unbroken")
    assert outputs(tmp_path / "grown") == outputs(tmp_path / "unbroken")


@pytest.mark.parametrize(
    ("train", "overrides", "message"),
    [
        ({"keep_checkpoint": True}, {"train.max_steps": 9}, 'with schedule = "linear"'),
        ({"schedule": "constant"}, {"train.max_steps": 9}, "keep_checkpoint = true"),
        (GROWABLE, {"train.max_steps": 7}, "it has taken 8 steps already"),
        (GROWABLE, {"train.max_steps": 9, "seeds": [1]}, "max_steps was 8 and is now 9"),
    ],
)
def test_a_run_that_cannot_go_on_is_refused_with_the_reason(tmp_path, train, overrides, message, no_report):
    study = files_study(tmp_path, **train)
    headstart.run(study, tmp_path / "out")
    for call in (headstart.plan, headstart.run):
        with pytest.raises(InputError, match=message):
            call(study, tmp_path / "out", overrides=overrides)


@pytest.mark.parametrize(("fails_at", "limit"), [(8, 8), (10, 9)])
def test_a_limit_that_was_raised_too_far_can_be_lowered(tmp_path, steps, fails_at, limit, no_report):
    study = files_study(tmp_path, **GROWABLE)
    headstart.run(study, tmp_path / "out")
    steps.fatal = fails_at
    assert headstart.run(study, tmp_path / "out", overrides={"train.max_steps": 2000}).failed
    steps.fatal = None
    for name in ("out", "unbroken"):
        headstart.run(study, tmp_path / name, overrides={"train.max_steps": limit})
    assert outputs(tmp_path / "out") == outputs(tmp_path / "unbroken")


@pytest.mark.parametrize("finished", [True, False])
def test_an_added_split_is_evaluated_without_changing_the_training(tmp_path, steps, finished, no_report):
    study, added = files_study(tmp_path), {"tasks.q.splits": {"long": "long.tsv"}}
    headstart.run(study, tmp_path / "plain")
    steps.clear()
    steps.fatal = None if finished else 6
    headstart.run(study, out := tmp_path / "out")
    steps.fatal = None
    assert len(headstart.plan(study, out, overrides=added)) == 1
    (run,) = headstart.run(study, out, overrides=added).runs
    assert (steps, list(run.scores)) == (list(range(8)), ["dev", "long"])
    expected = {name: data for name, data in outputs(tmp_path / "plain").items() if name.startswith("runs")}
    assert expected.items() <= outputs(out).items()
    saved = json.loads((out / "runs/q/m/seed-0/predictions/long.jsonl").read_text())
    assert headstart.predict(out, [saved["source"]])[0].split()[:5] == saved["prediction"].split()[:5]

    (tmp_path / "long.tsv").write_text("b b\tb b\n")
    with pytest.raises(InputError, match="the rows of long differ"):
        headstart.run(study, out, overrides=added)


def test_an_added_split_needs_the_weights(tmp_path, no_report):
    study = files_study(tmp_path, keep_weights=False)
    headstart.run(study, tmp_path / "out")
    for call in (headstart.plan, headstart.run):
        with pytest.raises(InputError, match=r"split long is new, .* kept no weights"):
            call(study, tmp_path / "out", overrides={"tasks.q.splits": {"long": "long.tsv"}})


def test_a_dry_run_refuses_other_rows_of_a_built_in_task(tmp_path, no_report):
    study = write_study(tmp_path, train={"max_steps": 0})
    headstart.run(study, tmp_path / "out")
    with pytest.raises(InputError, match="the rows of train differ"):
        headstart.plan(study, tmp_path / "out", overrides={"tasks.q.train_size": 41})


def test_a_run_goes_on_in_the_precision_that_it_began_in(tmp_path, steps, monkeypatch, no_report):
    study = write_study(tmp_path, models={"m": TRANSFORMER})
    monkeypatch.setattr(hardware, "has_bf16", lambda device: False)
    headstart.run(study, tmp_path / "unbroken")
    steps.fatal = 4
    headstart.run(study, tmp_path / "moved")
    steps.fatal = None
    monkeypatch.setattr(hardware, "has_bf16", lambda device: device == torch.device("cpu"))
    assert headstart.run(study, tmp_path / "moved").runs[0].record["hardware"]["precision"] == "fp32"
    assert outputs(tmp_path / "moved") == outputs(tmp_path / "unbroken")


def test_a_folder_goes_on_with_the_rows_that_an_earlier_version_held_out(tmp_path, monkeypatch, no_report):
    (tmp_path / "all.tsv").write_text("".join(f"w{at}\tx{at}\n" for at in range(12)))
    study = write_study(tmp_path, tasks={"q": {"train": "all.tsv", "dev_size": 3}}, train={"max_steps": 1})
    with monkeypatch.context() as patch:
        patch.setattr("headstart.runs.data.__version__", "0.1.0")
        patch.setattr("headstart.tasks.loading.hold_out", lambda rows, *_: (rows[3:], rows[:3]))
        headstart.run(study, out := tmp_path / "out")
    for seeds in ([0, 1], [2]):
        assert not headstart.run(study, out, overrides={"seeds": seeds}).failed
    lines = (out / "runs/q/m/seed-2/predictions/dev.jsonl").read_text().splitlines()
    assert [json.loads(line)["source"] for line in lines] == ["w0", "w1", "w2"]
    (tmp_path / "all.tsv").write_text("".join(f"w{at}\ty{at}\n" for at in range(12)))
    with pytest.raises(InputError, match="the rows of train differ"):
        headstart.run(study, out)


@pytest.mark.parametrize("recorded_size", [True, False])
def test_curves_cut_at_any_line_end_are_damaged(tmp_path, recorded_size):
    headstart.run(files_study(tmp_path), out := tmp_path / "out")
    run = out / "runs/q/m/seed-0"
    if not recorded_size:
        (run / "result.json").write_text(json.dumps({"steps": 8, "selected_step": 8}))
    lines = (run / "curve.csv").read_bytes().splitlines(keepends=True)
    for kept in range(len(lines)):
        (run / "curve.csv").write_bytes(b"".join(lines[:kept]))
        with pytest.raises(InputError, match=r"curve\.csv is damaged"):
            headstart.rebuild_report(out)


def test_a_rare_tag_is_scored_beside_a_column_of_free_text_and_the_report_agrees(tmp_path):
    rows = "".join(f"w{at}\tx{at}\tg{at}\t{'rare' if at < 3 else 'usual'}\n" for at in range(120))
    (tmp_path / "test.tsv").write_text(f"source\ttarget\titem\tkind\n{rows}")
    headstart.run(
        files_study(tmp_path, max_steps=1), tmp_path / "out", overrides={"tasks.q.test": "test.tsv"}
    )
    assert ",kind=rare," in (tmp_path / "out/results_by_tag.csv").read_text()
    tables = "".join(path.read_text() for path in (tmp_path / "out/tables").glob("*.md"))
    assert "kind=rare" in tables and "item=" not in tables


def test_free_text_is_no_tag(tmp_path, no_report):
    rows = "".join(f"w{at}\tx{at}\t{'gloss ' * 31}{at}\t{('odd', 'even')[at % 2]}\n" for at in range(200))
    (tmp_path / "test.tsv").write_text(f"source\ttarget\tgloss\tparity\n{rows}")
    study = files_study(tmp_path, max_steps=2, eval_every=1)
    (run,) = headstart.run(study, tmp_path / "out", overrides={"tasks.q.test": "test.tsv"}).runs
    assert (
        len({score.tag for score in run.scores["test"]} - {"unreadable"})
        == len({point[3] for point in run.curve})
        == 3
    )


def test_a_folder_goes_on_with_its_stored_rows_unless_one_is_damaged(tmp_path, monkeypatch, no_report):
    study, out, sizes = write_study(tmp_path, train={"max_steps": 1}), tmp_path / "out", []
    more = {"tasks.q.train_size": 50}
    headstart.run(study, out, overrides=more)
    load = headstart.runs.data.load_splits
    monkeypatch.setattr(
        "headstart.runs.data.load_splits",
        lambda task, source: sizes.append(source.settings.train_size) or load(task, source),
    )
    assert not headstart.run(study, out, overrides=more | {"seeds": [0, 1]}).failed and 50 not in sizes
    rows = next((out / "data").iterdir())
    whole = rows.read_bytes()
    rows.write_bytes(whole[:-9])
    headstart.run(study, out, overrides=more)
    assert 50 in sizes and rows.read_bytes() == whole
