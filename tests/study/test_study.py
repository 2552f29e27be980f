import pytest

import headstart
from headstart import InputError
from headstart.study.file import parse_override
from headstart.study.study import load_study
from tests.toys import LSTM, write_study

TASK = {"use": "question-en"}


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        (
            {"train": {"learning_rat": 0.1}},
            "train has no setting 'learning_rat'. Did you mean 'learning_rate'",
        ),
        ({"train": {"batch_size": "32"}}, "train.batch_size is '32', but should be a valid integer"),
        ({"train": {"batch_size": [8, 0]}}, "train.batch_size is 0, but should be greater than 0"),
        ({"train": {"batch_size": []}}, "A sweep needs one or more values"),
        ({"train": {"precision": "fp16"}}, "should be 'auto', 'fp32' or 'bf16'"),
        ({"train": {"schedule": "noam"}}, "needs warmup_steps"),
        ({"batch_size": 3}, r"It belongs in \[train\]"),
        ({"seeds": [1, 1]}, "different whole numbers"),
        ({"seeds": 3}, r"such as \[0, 1, 2\]"),
        ({"baseline": "n"}, "baseline is 'n', which is no model"),
        ({"baseline": ["m"]}, r"baseline is \['m'\], which is no model"),
        ({"baseline": {"x": "m"}}, "baseline names 'x', which is no task"),
        ({"baseline": {"q": "n"}}, "baseline.q is 'n', which is no model on q"),
        ({"slurm": {"partitio": "a"}}, "Did you mean 'partition'"),
        ({"models": {}}, "has no models"),
        ({"models": {"../m": LSTM}}, "becomes a folder's name"),
        ({"models": {"m": LSTM, "M": LSTM}}, "named twice"),
        ({"models": {"m": {"kind": "lsmt"}}}, "Did you mean 'lstm'"),
        ({"models": {"m": {"kind": "pretrained"}}}, "models.m needs the setting 'checkpoint'"),
        ({"models": {"m": LSTM | {"epochs": 1}}}, r"belongs in \[train\] or \[models.m.train\]"),
        (
            {"models": {"m": LSTM | {"features": {"chekpoint": "a"}}}},
            "models.m.features .* mean 'checkpoint'",
        ),
        ({"models": {"m": LSTM | {"tasks": ["x"]}}}, "names 'x', which is no task"),
        ({"models": {"m": {"like": "m"}}}, "no model above it"),
        ({"models": {"m": {"kind": "transformer", "heads": 3}}}, "multiple of heads"),
        ({"tasks": {"q": {"use": "questions-en"}}}, "tasks.q.use: .* Did you mean 'question-en'"),
        ({"tasks": {"q": {"train": "none.tsv"}}}, "tasks.q.train: there is no file"),
        ({"tasks": {"q": TASK | {"train": {"epochs": 1}}}}, "go under `training`"),
        (
            {"train": {"epochs": [1, 2]}, "tasks": {"q": TASK | {"training": {"epochs": 3}}}},
            "sweeps epochs, but",
        ),
        (
            {
                "tasks": {"q": TASK | {"training": {"epochs": [3]}}},
                "models": {"m": LSTM | {"train": {"epochs": 1}}},
            },
            "sweeps epochs, but",
        ),
        ({"tasks": {"q": {}}}, "tasks.q has no rows"),
    ],
)
def test_a_mistake_is_named_with_its_place(tmp_path, tables, message):
    with pytest.raises(InputError, match=f"study.toml: .*{message}"):
        load_study(write_study(tmp_path, **tables))


def test_broken_toml_names_its_line(tmp_path):
    (tmp_path / "study.toml").write_text("seeds = [0]\nbaseline = “lstm”\n")
    with pytest.raises(InputError, match="line 2"):
        load_study(tmp_path / "study.toml")


def test_a_study_saved_on_windows_reads_the_same(tmp_path):
    path = write_study(tmp_path)
    expected = load_study(path)
    for encoding in ("utf-8-sig", "utf-16"):
        (tmp_path / "other.toml").write_text(path.read_text(), encoding=encoding, newline="\r\n")
        assert load_study(tmp_path / "other.toml").runs == expected.runs


def test_the_more_specific_setting_wins_and_set_wins_over_all(tmp_path):
    path = write_study(
        tmp_path,
        train={"epochs": 1},
        tasks={"a": TASK, "b": TASK | {"training": {"epochs": 2}}},
        models={"m": LSTM, "n": {"like": "m", "tasks": ["b"], "seeds": [7], "train": {"epochs": 3}}},
    )

    def epochs(overrides):
        return {spec.label: spec.train.epochs for spec in load_study(path, overrides).runs}

    assert epochs({}) == {"a/m/seed-0": 1, "b/m/seed-0": 2, "b/n/seed-7": 3}
    overrides = {"models.n.train.epochs": 5, "train.epochs": 4, "seeds": [1]}
    assert epochs(overrides) == {"a/m/seed-1": 4, "b/m/seed-1": 4, "b/n/seed-1": 5}


def test_set_reaches_a_name_with_a_dot_in_quotes():
    study = {"tasks": {"v1.0": TASK}, "models": {"m-1": LSTM, "m-1.4b": LSTM}}
    overrides = {'models."m-1.4b".train.epochs': 5, 'tasks."v1.0".training.epochs': 2}
    epochs = {spec.model: spec.train.epochs for spec in load_study(study, overrides).runs}
    assert epochs == {"m-1": 2, "m-1.4b": 5}
    with pytest.raises(InputError, match=r'Quote a name with a dot: tasks\."v1\.0"'):
        load_study(study, {"tasks.v1.0.train_size": 5})


def test_overrides_written_as_on_the_command_line_are_refused():
    with pytest.raises(InputError, match="`overrides` must be a dict"):
        load_study("quick", ["train.max_steps=1"])


def test_sweeps_grow_the_grid(tmp_path):
    features = {"checkpoint": "gpt2", "piece": ["first", "mean"]}
    path = write_study(
        tmp_path,
        seeds=[0, 1],
        train={"learning_rate": [0.1, 0.01], "curve_splits": ["dev", "gen"]},
        tasks={"q": TASK | {"train_size": [10, 20], "identity_share": [0.25], "disambiguating": [0, 5]}},
        models={"m": LSTM | {"layers": [1, 2, 3], "features": features}},
    )
    specs = {spec.label: spec for spec in load_study(path).runs}
    assert len(specs) == 2 * 2 * (2 * 2) * (3 * 2)
    spec = specs[
        "q+disambiguating=5+identity_share=0.25+train_size=20/m+features.piece=mean+layers=3+learning_rate=0.01/seed-1"
    ]
    assert (spec.source.settings.disambiguating, spec.source.settings.train_size) == (5, 20)
    assert (spec.model_spec.open().settings.layers, spec.model_spec.open().settings.features.piece) == (
        3,
        "mean",
    )
    assert (spec.train.learning_rate, spec.train.curve_splits) == (0.01, ["dev", "gen"])


@pytest.mark.parametrize(
    ("text", "value"),
    [("a.b=100", 100), ("a.b=3e-4", 3e-4), ("a.b=[0, 1]", [0, 1]), ("a.b=org/name", "org/name")],
)
def test_set_reads_toml_or_text(text, value):
    assert parse_override(text) == ("a.b", value)


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        (
            {"published": {"q": {"m": {"test exact-match": 0.5}}}},
            "no metric of test. Did you mean 'exact_match'",
        ),
        ({"published": {"q": {"m": {"tests exact_match": 0.5}}}}, "split 'tests'. Did you mean 'test'"),
        ({"train": {"curve_splits": ["gem"]}}, "Did you mean 'gen'"),
        ({"train": {"select_by": "last", "patience": 2}}, "no dev score for patience"),
        (
            {
                "models": {
                    "m": LSTM | {key: list(range(1, 101)) for key in ("layers", "hidden_size", "ensemble")}
                }
            },
            "sweeps 1,000,000 combinations, and the limit is 10,000",
        ),
        (
            {"seeds": list(range(1000)), "tasks": {"q": TASK | {"seed": list(range(1000))}}},
            "more runs than the limit of 50,000",
        ),
        ({"models": {"m": LSTM | {"glove": ["a" * 300]}}}, "over the limit of 255 bytes"),
    ],
)
def test_a_dry_run_refuses_what_a_run_refuses(tmp_path, tables, message):
    for call in (headstart.plan, headstart.run):
        with pytest.raises(InputError, match=message):
            call(write_study(tmp_path, **tables), tmp_path / "out")


def test_a_model_may_run_on_one_variant_of_a_swept_task(tmp_path):
    models = {"m": LSTM | {"tasks": ["q+train_size=20"]}, "n": LSTM | {"tasks": ["q"]}}
    study = load_study(write_study(tmp_path, tasks={"q": TASK | {"train_size": [10, 20]}}, models=models))
    assert [(run.task, run.model) for run in study.runs] == [
        ("q+train_size=10", "n"),
        ("q+train_size=20", "m"),
        ("q+train_size=20", "n"),
    ]


def test_training_settings_need_only_fit_together_once_they_are_merged(tmp_path):
    path = write_study(
        tmp_path,
        train={"schedule_steps": 10, "max_steps": 20},
        models={"m": LSTM | {"train": {"max_steps": 5}}},
    )
    assert {(run.train.schedule_steps, run.train.max_steps) for run in load_study(path).runs} == {(10, 5)}
