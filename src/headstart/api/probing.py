"""`probe`: whether a model's states hold a sentence's tree."""

import logging
from pathlib import Path

import pandas as pd

from headstart.analysis.frames import frame_of
from headstart.api.loading import checkpoint_kind
from headstart.api.results import rebuild_report
from headstart.files.conllu import read_conllu
from headstart.files.faults import fault
from headstart.infra.errors import InputError
from headstart.infra.progress import say
from headstart.models.kinds import builtin_kind
from headstart.runs.finished import FinishedRun
from headstart.runs.probing import probe_checkpoint, probe_run
from headstart.store.folder import StudyFolder
from headstart.store.probes import ProbeScore, read_probes, write_probes
from headstart.store.run_folder import RunFolder
from headstart.tasks.dependencies import Dependencies
from headstart.tasks.example import Example
from headstart.tasks.loading import locate, open_task
from headstart.tasks.task import Task

_log = logging.getLogger(__name__)


def probe(
    out: str | Path,
    treebank: str | Path | None = None,
    *,
    task: str | Task | None = None,
    code: object = None,
    device: str = "auto",
) -> pd.DataFrame:
    """Fit the structural probe to each layer of each finished run, and add the scores to the report.

    Args:
        out: A study's folder. With `treebank`, a checkpoint's name or folder, and nothing is written.
        treebank: A CoNLL-U file. Every fifth sentence is scored, and the probe is fitted on the others.
        task: For runs on a task of your own: its `file.py:function`, or the task itself.
        code: For runs of your own kind: its `file.py:name`, or the class itself.
        device: `cpu`, `cuda` or `mps`. `auto` is CUDA, else the CPU.

    Returns:
        The rows of `probes.csv`.
    """
    if treebank is not None:
        if task or code or (Path(out) / "study.json").exists() or (Path(out) / "run.json").exists():
            raise InputError(
                "A treebank goes with a checkpoint alone. To probe a run on one, export it first."
            )
        scores = probe_checkpoint(checkpoint_kind(str(out)), _read(Path(treebank)), device)
        rows = ((Path(treebank).stem, str(out), 0, *each) for each in scores)
        return frame_of(rows, f"task model seed {' '.join(ProbeScore._fields)}")
    if not (Path(out) / "study.json").exists():
        raise InputError(
            f"{out} has no study.json. Name the folder that `headstart run` wrote to, or a checkpoint and then a "
            "CoNLL-U file."
        )
    study = StudyFolder(Path(out))
    own = open_task(locate(task, Path.cwd()).use) if isinstance(task, str) else task
    passed_over: dict[str, str] = {}
    for key in ((each.task, each.model, each.seed) for each in study.statuses() if each.state == "finished"):
        if not read_probes(run := study.run(*key)):
            try:
                write_probes(run, _probe(run, own, code, device))
                say(f"{key[0]}/{key[1]}/seed-{key[2]}: probed")
            except InputError as error:
                passed_over.setdefault(f"{key[0]}/{key[1]}", str(error))
    found = rebuild_report(out).frame("probes")
    if found.empty:
        reasons = "".join(f"\n{name}: {reason}" for name, reason in passed_over.items())
        raise InputError(f"{out} has no finished run that can be probed.{reasons}")
    for name, reason in passed_over.items():
        _log.warning("%s is not probed: %s", name, reason)
    return found


def _probe(run: RunFolder, own: Task | None, code: object, device: str) -> list[ProbeScore]:
    record = run.record()
    task = own if own and own.name == record.data.name else record.data.task()
    if not task:
        raise InputError("Opening a folder never runs code. Name your task again with --task FILE.py:NAME.")
    return probe_run(
        FinishedRun(run.path, None if builtin_kind(record.settings.model) else code, device), task
    )


def _read(path: Path) -> list[tuple[Example, Dependencies]]:
    found = []
    for words in read_conllu(path):
        marks = frozenset(at for at, word in enumerate(words) if word.is_punctuation)
        if (tree := Dependencies([word.head for word in words], marks)).edges:
            found.append((Example(" ".join(word.form for word in words), ""), tree))
    if found and not any(row.source.strip("_ ") for row, _ in found):
        raise fault(
            path, None, "every FORM is `_`. This treebank comes without its text: add the words first."
        )
    return found
