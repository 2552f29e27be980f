"""No result outlives a change to its inputs, and no change loses finished work."""

import json
import shutil
import signal
import sys
from pathlib import Path

import pytest

import headstart
from headstart import InputError, Interrupted
from headstart.models.neural import NeuralModel
from tests.runs.test_continuing import GROWABLE, files_study, steps  # noqa: F401
from tests.runs.test_pretraining import SMALL
from tests.shortcuts import skip_report
from tests.toys import LSTM, outputs, write_study

pytestmark = pytest.mark.usefixtures("no_report")
DO_QUESTIONS = Path(__file__).parents[2] / "examples/do-questions"
FEW = {f"{split}_size": 8 for split in ("train", "dev", "test", "gen")}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_refused(study, out, message, **overrides):
    before = contents(out)
    for call in (headstart.plan, headstart.run):
        with pytest.raises(InputError, match=message):
            call(study, out, overrides=overrides)
    assert contents(out) == before


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def flip_a_bit(path):
    data = path.read_bytes()
    path.write_bytes(data[:-1] + bytes([data[-1] ^ 1]))


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder, second = tmp_path_factory.mktemp("stages"), LSTM | {"init": "out/runs/q/first/seed-0"}
    study = write_study(folder, models={"second": second, "first": LSTM | {"train": GROWABLE}})
    with pytest.MonkeyPatch.context() as patch:
        skip_report(patch)
        assert not headstart.run(study, folder / "out").failed
    return folder


@pytest.fixture
def stages(finished, tmp_path):
    shutil.copytree(finished, tmp_path, dirs_exist_ok=True)
    return tmp_path / "study.toml", tmp_path / "out"


def test_two_stages_in_one_command_equal_two_commands(stages, tmp_path):
    study = write_study(other := tmp_path / "other", models={"first": LSTM | {"train": GROWABLE}})
    headstart.run(study, other / "out")
    headstart.run(shutil.copy(stages[0], study), other / "out")
    assert outputs(other / "out") == outputs(stages[1])
    assert "fail" not in {each.status for each in headstart.check(shutil.copy(study, tmp_path / "out"))}


@pytest.mark.parametrize("seeds", [[0], [1], [0, 1]])
def test_a_first_stage_may_not_go_on_under_a_second(stages, seeds):
    changes = {"models.first.train.max_steps": 30, "models.second.seeds": seeds}
    assert_refused(*stages, "second/seed-0 holds .* the version of init was", **changes)


def test_a_first_stage_is_known_by_its_weights_wherever_it_is(stages, tmp_path):
    study, out = stages
    before, moved = outputs(out), out.rename(tmp_path / "moved")
    there = {"models.second.init": "./moved/runs/q/first/seed-0/"}
    assert not headstart.run(study, moved, overrides=there).failed
    assert outputs(moved) == before
    assert_refused(study, moved, "the version of init was .* 'missing'", **{"models.second.init": "typo"})


def test_one_refusal_names_every_run_that_differs(stages):
    message = "train.clip_norm was .* and is now 0.123. These runs differ too: q/second/seed-0. Undo"
    assert_refused(*stages, message, **{"train.clip_norm": 0.123})


def test_a_damaged_first_stage_starts_no_seed(stages):
    edit(stages[1] / "runs/q/first/seed-0/model/vocabulary.json", '"the"', '"teh"')
    assert_refused(*stages, r"vocabulary\.json is damaged", **{"models.second.seeds": [0, 1]})


def test_a_run_cannot_start_from_itself(tmp_path):
    study = write_study(tmp_path, models={"m": LSTM | {"init": "out/runs/q/m/seed-0"}})
    assert_refused(study, tmp_path / "out", "would have to start from itself")


@pytest.mark.parametrize("name", ["checkpoint/last.safetensors", "checkpoint/selected-*", "curve.csv"])
def test_more_steps_after_damage_are_refused(tmp_path, name):
    headstart.run(study := files_study(tmp_path, **GROWABLE), out := tmp_path / "out")
    (path,) = out.glob(f"runs/q/m/seed-0/{name}")
    path.write_text("step") if name == "curve.csv" else flip_a_bit(path)
    assert_refused(study, out, f"{path.name} is damaged", **{"train.max_steps": 20})


def test_a_model_stays_until_the_longer_run_has_ended(tmp_path, steps):  # noqa: F811
    headstart.run(study := files_study(tmp_path, **GROWABLE), out := tmp_path / "out")
    before = {name: data for name, data in outputs(out).items() if not name.endswith(".csv")}
    steps.fatal = 13
    assert headstart.run(study, out, overrides={"train.max_steps": 20}).failed
    assert before.items() <= outputs(out).items()


REGISTERED = "RULES = []\ndef rule(f):\n    RULES.append(f)\n@rule\ndef word():\n    return 'yes'\n"
SUBCLASSED = "class Base: ...\nclass Mine(Base):\n    word = 'yes'\n"
READS = "import pathlib\nFILE = pathlib.Path(__file__).with_name('word.txt')\n"


@pytest.mark.parametrize(
    ("start", "word", "edited", "text"),
    [
        (REGISTERED, "RULES[0]()", "rules.py", None),
        (SUBCLASSED, "Base.__subclasses__()[0].word", "rules.py", None),
        (
            "import sys\ndef word():\n    return 'yes'\n",
            "getattr(sys.modules[__name__], 'word')()",
            "rules.py",
            None,
        ),
        ("from lib import steps\n", "steps.WORD", "lib/steps.py", "WORD = 'yes'"),
        ("import lib.deep.steps\n", "lib.deep.steps.WORD", "lib/deep/steps.py", "WORD = 'yes'"),
        (READS, "FILE.read_text()", "word.txt", "yes"),
        (READS + "WORD = FILE.read_text()\n", "WORD", "word.txt", "yes"),
    ],
)
def test_any_edit_of_what_a_function_uses_is_refused(tmp_path, start, word, edited, text):
    (tmp_path / "lib/deep").mkdir(parents=True)
    (tmp_path / "rules.py").write_text(f"{start}def answer(sources):\n    return [{word} for _ in sources]\n")
    if text:
        (tmp_path / edited).write_text(text)
    (tmp_path / "test.tsv").write_text("a\tyes\n")
    models = {"m": {"kind": "function", "function": "rules.py:answer"}}
    study = write_study(tmp_path, tasks={"q": {"test": "test.tsv"}}, models=models)
    out = tmp_path / "out"
    assert headstart.run(study, out).mean("q", "m", "test") == 1
    assert not headstart.run(study, out).failed
    edit(tmp_path / edited, "yes", "no")
    assert_refused(study, out, "the version of")
    with pytest.raises(InputError, match="not the code that the run"):
        headstart.evaluate(out, tmp_path / "test.tsv", code=f"{tmp_path}/rules.py:answer")
    shutil.rmtree(out)
    assert headstart.run(study, out).mean("q", "m", "test") == 0


def test_a_function_in_a_dict_is_followed_to_its_files_and_modules(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    (tmp_path / "test.tsv").write_text("a\tyes\n")
    (tmp_path / "word.txt").write_text("yes")
    (tmp_path / "helper_of_rule.py").write_text("def word():\n    return open('word.txt').read()\n")

    def study():
        monkeypatch.delitem(sys.modules, "helper_of_rule", raising=False)
        code = "import helper_of_rule\ndef rule(sources):\n    return [helper_of_rule.word()]"
        exec(code, typed := {"__name__": "typed"})
        return {
            "tasks": {"q": {"test": "test.tsv"}},
            "models": {"m": {"kind": "function", "function": typed["rule"]}},
        }

    for _ in range(2):
        assert headstart.run(study(), tmp_path / "out").mean("q", "m", "test") == 1
    for name, old, new in (("word.txt", "yes", "no"), ("helper_of_rule.py", ".read()", ".read(1)")):
        edit(tmp_path / name, old, new)
        assert_refused(study(), tmp_path / "out", "the version of")
        edit(tmp_path / name, new, old)


@pytest.fixture
def grammar(tmp_path):
    return shutil.copytree(DO_QUESTIONS, tmp_path / "grammar")


def test_a_corpuss_grammar_may_not_change_under_finished_runs(tmp_path, grammar):
    corpora = {"g": {"use": "grammar/task.py:do_questions", "size": 40}}
    study = write_study(tmp_path, models={"m": SMALL}, corpora=corpora, train={"max_steps": 0})
    headstart.run(study, out := tmp_path / "out")
    edit(grammar / "do.lexicon", "newt", "gnat")
    assert_refused(study, out, "the version of the corpus's grammar")
    assert_refused(study, out, "the version of the corpus's grammar", **{"models.n": SMALL | {"heads": 2}})


SECOND_GRAMMAR = 'Grammar(HERE / "do.grammar", HERE / "do.lexicon")'
ADDED = {
    "move_last": 'extra_rivals={"move-last": lambda tree: front(tree, tree.find_all("Aux")[-1])},',
    "long": 'diagnose=lambda tree, words: ({"long": float(len(words) > 3)}, None),',
}


@pytest.mark.parametrize("metric", ADDED)
def test_a_new_rival_or_metric_scores_the_saved_predictions_again(tmp_path, grammar, steps, metric):  # noqa: F811
    short = LSTM | {"max_output_tokens": 5}
    models = {"a": short, "b": short | {"layers": 2}, "both": {"kind": "ensemble", "members": ["a", "b"]}}
    study = write_study(tmp_path, tasks={"q": {"use": "grammar/task.py:do_questions"} | FEW}, models=models)
    edit(grammar / "task.py", 'language="en",', f'language="en", challenge={SECOND_GRAMMAR},')
    headstart.run(study, tmp_path / "out")
    edit(grammar / "task.py", 'language="en",', ADDED[metric] + 'language="en",')
    steps.clear()
    again = headstart.run(study, tmp_path / "out").frame("results")
    assert steps == []
    assert metric in set(again["metric"])
    assert again.equals(headstart.run(study, tmp_path / "fresh").frame("results"))
    assert again.equals(headstart.rebuild_report(tmp_path / "out").frame("results"))


@pytest.mark.parametrize(
    "name", ["train-tokens-*/bounds", "train-tokens-*/ids", "vocabulary-*/*", "train.txt"]
)
def test_damaged_text_or_tokens_are_made_again(tmp_path, name):
    corpora, train = {"g": {"use": "question-en", "size": 200}}, {"max_steps": 0, "forced_choice": False}
    study = write_study(tmp_path, models={"m": SMALL}, corpora=corpora, train=train)
    headstart.run(study, out := tmp_path / "out")
    path = max(out.glob(f"corpora/*/{name}"))
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) // 80 * 8])
    assert not headstart.run(study, out, overrides={"seeds": [0, 1]}).failed
    assert path.read_bytes() == whole


@pytest.mark.parametrize("text", ['{"name": "mine"}', "[1]", "mine"])
def test_a_users_own_study_json_is_refused(tmp_path, text):
    (out := tmp_path / "out").mkdir()
    (out / "study.json").write_text(text)
    assert_refused(write_study(tmp_path), out, r"has a study\.json that no study wrote")


@pytest.mark.parametrize("model", [{"lora": {"rank": 2}}, LSTM | {"features": {"checkpoint": "local"}}])
def test_a_moved_project_finds_its_checkpoint(tmp_path, tiny, model):
    shutil.copytree(tiny("gpt2")["checkpoint"], tmp_path / "old/local")
    model = model if "kind" in model else {"kind": "pretrained", "checkpoint": "local"} | model
    study = files_study(tmp_path / "old", max_steps=1)
    headstart.run(study, tmp_path / "old/results/out", overrides={"models": {"local": model}})
    expected = headstart.evaluate(tmp_path / "old/results/out", tmp_path / "old/long.tsv")
    new = (tmp_path / "old").rename(tmp_path / "new")
    assert headstart.evaluate(new / "results/out", new / "long.tsv") == expected


@pytest.mark.parametrize("train", [{}, {"curve_splits": []}, {"max_steps": 0}, GROWABLE])
def test_an_evaluation_that_is_always_interrupted_does_each_row_once(tmp_path, monkeypatch, train):
    models = {"m": LSTM | {"max_output_tokens": 5}}
    study = write_study(tmp_path, models=models, train={"eval_batch_size": 4, "eval_every": 4} | train)
    rows, stopping = [], False

    def counted(method):
        def call(self, examples, *arguments):
            if len(examples) > 1:  # the loop checks its weights on one row
                rows.extend(examples)
                if stopping and len(rows) % 12 == 0:
                    signal.raise_signal(signal.SIGUSR2)
            return method(self, examples, *arguments)

        return call

    for name in ("generate", "score"):
        monkeypatch.setattr(NeuralModel, name, counted(getattr(NeuralModel, name)))
    headstart.run(study, tmp_path / "unbroken")
    needed, stopping, stops = len(rows), True, 0
    rows.clear()
    while stops < needed:
        try:
            headstart.run(study, tmp_path / "out")
            break
        except Interrupted:
            stops += 1
    assert len(rows) == needed and stops >= 5
    assert outputs(tmp_path / "out") == outputs(tmp_path / "unbroken")
    assert not list(tmp_path.glob("out/runs/**/outputs-so-far"))


@pytest.mark.parametrize(
    ("task", "model", "message"),
    [
        ({"train": "a.tsv", "dev": "b.tsv"}, {"kind": "tree"}, "needs parse trees"),
        ({"train": "a.tsv", "dev": "b.tsv", "test": "a.tsv"}, LSTM, "would measure only memory"),
        ({"pairs": "pairs.csv"}, LSTM, "gives a sentence on its own no score"),
        ({"train": "a.tsv", "dev": "b.tsv"}, {"kind": "pretrained", "checkpoint": "./absent"}, "models.m"),
        ({"train": "a.tsv", "dev": "b.tsv", "test": "b.tsv"}, LSTM, "2 of the 2 sources of test are in dev"),
        ({"train": "a.tsv", "dev": "more.tsv", "gen": "b.tsv"}, LSTM, "2 of the 2 sources of gen are in dev"),
        (
            {"train": "a.tsv", "dev": "b.tsv", "test": "more.tsv"},
            LSTM,
            "2 of the 3 sources of test are in dev",
        ),
    ],
)
def test_a_dry_run_refuses_what_a_run_refuses(tmp_path, task, model, message):
    files = {"a.tsv": "a\tb\n", "b.tsv": "c\td\ne\tf\n", "more.tsv": "e\tf\ng\th\nc\td\n"}
    for name, text in (files | {"pairs.csv": "sentence_good,sentence_bad\na b,b a\n"}).items():
        (tmp_path / name).write_text(text)
    assert_refused(write_study(tmp_path, tasks={"q": task}, models={"m": model}), tmp_path / "out", message)


def test_dev_may_be_test_where_nothing_is_chosen_on_it(tmp_path):
    study = files_study(tmp_path, select_by="last", max_steps=1)
    changes = {"tasks.q.dev": "long.tsv", "tasks.q.test": "long.tsv"}
    assert not headstart.run(study, tmp_path / "out", overrides=changes).failed


def test_the_variants_of_a_sweep_get_the_steps_of_the_longest_unless_they_have_begun(tmp_path):
    def taken(sizes, batch_size, **more):
        task = {"use": "question-en"} | FEW | {"train_size": sizes}
        train = {"batch_size": batch_size, "forced_choice": False}
        study = {
            "tasks": {"q": task},
            "models": {"m": LSTM | {"max_output_tokens": 1}},
            "train": train,
        } | more
        assert not headstart.run(study, tmp_path).failed
        results = sorted(tmp_path.glob("runs/*/*/*/result.json"))
        return {"/".join(path.parts[-4:-1]): json.loads(path.read_text())["steps"] for path in results}

    assert list(taken([10, 20], [5, 10]).values()) == [4] * 4
    grown = taken([10, 30], [5], seeds=[0, 1])
    assert {name for name, count in grown.items() if count != 4} == {
        f"q+train_size=30/m+batch_size=5/seed-{seed}" for seed in (0, 1)
    }
    assert grown["q+train_size=30/m+batch_size=5/seed-0"] == 6


@pytest.mark.parametrize("keep_weights", [True, False])
def test_rows_that_gain_a_cluster_or_a_rival_are_scored_again(tmp_path, steps, keep_weights):  # noqa: F811
    def study(columns, *cells):
        rows = "".join(
            f"{source}\t{source} a\ta a{cell}\n" for source, cell in zip(("a a", "b b"), cells, strict=True)
        )
        (tmp_path / "test.tsv").write_text(f"source\ttarget\trival:one{columns}\n{rows}")
        return files_study(tmp_path, keep_weights=keep_weights)

    test = {"tasks.q.test": "test.tsv"}
    headstart.run(study("", "", ""), tmp_path / "out", overrides=test)
    steps.clear()
    changed, test = (
        study("\trival:two\titem", "\tb b\tx", "\ta\ty"),
        test | {"tasks.q.columns": {"cluster": "item"}},
    )
    again = headstart.run(changed, tmp_path / "out", overrides=test).frame("results")
    assert steps == []
    fresh = headstart.run(changed, tmp_path / "fresh", overrides=test).frame("results")
    assert {"two", "forced_choice"} <= set(fresh["metric"])
    kept = fresh if keep_weights else fresh[~fresh["metric"].str.startswith("forced_choice")]
    assert again.equals(kept.reset_index(drop=True))


@pytest.mark.parametrize("source", ["train", "init", "corpus"])
def test_a_row_that_was_met_at_any_stage_is_recorded_also_in_a_split_added_later(tmp_path, source):
    (tmp_path / "old.tsv").write_text("a b\tb a\nb b a\ta b\n")
    (tmp_path / "text.txt").write_text("".join(f"Line {at}.\n" for at in range(20)) + "B b a.\n")
    (tmp_path / "new.tsv").write_text("a a\ta\nb b a\ta b\n")
    models = {
        "train": {"m": LSTM | {"tasks": ["q"]}},
        "init": {
            "first": LSTM | {"tasks": ["old"]},
            "m": LSTM | {"tasks": ["q"], "init": "out/runs/old/first/seed-0"},
        },
        "corpus": {"m": SMALL | {"tasks": ["q"]}},
    }[source]
    task = {"train": "old.tsv" if source == "train" else "rows.tsv", "dev": "long.tsv"}
    study, old = files_study(tmp_path, max_steps=1), {"train": "old.tsv", "dev": "old.tsv"}
    changes = {"models": models, "tasks": {"old": old, "q": task}, "corpora": {"g": {"files": ["text.txt"]}}}
    for more in ({}, {"tasks.q.test": "new.tsv"}):
        assert not headstart.run(study, tmp_path / "out", overrides=changes | more).failed
    saved = json.loads((tmp_path / "out/runs/q/m/seed-0/evaluations/test.json").read_text())
    assert saved["seen"] == [1]
