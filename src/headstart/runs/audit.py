"""The checks of a task's rows and of its models, which `run` makes before it trains."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from headstart.evaluation.predictions import with_trees
from headstart.infra.errors import InputError
from headstart.infra.progress import say
from headstart.infra.user_code import errors_in
from headstart.runs.corpora import Corpora
from headstart.runs.data import TaskData, check_settings, load_task
from headstart.runs.init_runs import check_init, check_init_vocabulary
from headstart.study.file import shipped_studies
from headstart.study.runs import RunSpec, Study
from headstart.study.study import StudySource, load_study
from headstart.tasks.builtin import BUILTIN
from headstart.tasks.checks import Finding, check_data
from headstart.tasks.loading import load_splits, locate, open_task, read_split


def audit(
    data: TaskData, specs: Sequence[RunSpec], recorded: Mapping[str, Mapping[str, str]]
) -> Iterator[Finding]:
    """Check a task's rows, and each model against them. A finding's `check` begins with what it is about.

    `recorded` holds, by model, the origins of the runs that have begun.
    """
    with errors_in(data.source.use):
        findings = check_data(data.task, data.splits)
    for finding in findings:
        yield dataclasses.replace(finding, check=f"{data.name}: {finding.check}")
    for model, spec in {spec.model: spec.model_spec for spec in specs}.items():
        try:
            kind = spec.open().pinned_to(recorded.get(model, {}))
            if data.task.minimal_pairs:
                kind.require_sentence_scores()
            for rows in data.splits.values() if kind.needs_trees else ():
                with_trees(data.task, rows[:20])
            check_init(spec)
            with errors_in(spec.kind):
                notes = [*kind.check(data.splits), *check_init_vocabulary(spec, kind, data.splits)]
        except InputError as error:
            raise InputError(f"models.{model}: {error}") from None
        yield from (
            Finding(f"{data.name}/{model}: {check}", status, message) for check, status, message in notes
        )


def without_long_challenge(data: TaskData, findings: Sequence[Finding]) -> TaskData | None:
    """Return the task without `challenge`, if rows are too long for a model and the study did not ask for that split.

    Its rows are a generated task's longest, and a model that fits the others should still run.
    """
    asked_for = "challenge" in data.source.files or data.source.settings.challenge_size
    too_long = [each for each in findings if each.status == "fail" and each.check.endswith(": lengths")]
    if asked_for or "challenge" not in data.splits or not too_long:
        return None
    say(f"warning: {too_long[0].check}: The challenge split is left out, as its rows do not fit this model.")
    splits = {name: rows for name, rows in data.splits.items() if name != "challenge"}
    return dataclasses.replace(data, splits=splits)


def _audit_study(study: Study) -> Iterator[Finding]:
    corpora = Corpora(study)
    for name, specs in study.by_task().items():
        data = load_task(name, specs[0].source)
        check_settings(data, specs, study.published.get(name, {}))
        findings = list(audit(data, specs, {}))
        if shorter := without_long_challenge(data, findings):
            data, findings = shorter, list(audit(shorter, specs, {}))
        corpora.add_task(data)
        yield from findings
    yield from corpora.audit()


def check(
    target: StudySource,
    *,
    task: str | None = None,
    overrides: Mapping[str, object] | None = None,
    columns: Mapping[str, str | int] | None = None,
    encoding: str | None = None,
) -> list[Finding]:
    """Audit a study, a task, a folder of split files or one file, without training.

    Args:
        target: A study file, shipped study or dict; or a built-in task, `file.py:function`, a folder or a data file.
        task: For a folder or a data file, the task whose grammar and metrics apply.
        overrides: Settings of a study by dotted key.
        columns: For a folder or a data file, role -> a column's name or its number from 1.
        encoding: For a folder or a data file. It is detected if left out.
    """
    name = "" if isinstance(target, Mapping) else str(target)
    path = Path(name)
    if (
        isinstance(target, Mapping)
        or path.suffix == ".toml"
        or (name in shipped_studies() and not path.is_dir())
    ):
        if task:
            raise InputError("A study names its own tasks. Leave out --task.")
        if columns or encoding:
            raise InputError("A study has its own columns and encoding. Set them in its [tasks.NAME] table.")
        return list(_audit_study(load_study(target, overrides)))
    borrowed = locate(task, Path.cwd()).use if task else None
    if path.is_file() and name not in BUILTIN:
        kind = open_task(borrowed)
        rows = read_split(kind, path, columns=columns, encoding=encoding)
        return check_data(kind, {"gen" if "gen" in path.name.split(".") else "train": rows})
    source = dataclasses.replace(locate(name, Path.cwd()), columns=columns or {}, encoding=encoding)
    kind = open_task(borrowed or source.use)
    return check_data(kind, load_splits(kind, source))
