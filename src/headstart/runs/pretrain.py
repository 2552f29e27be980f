"""The stage before fine-tuning. Each distinct pre-training is done once, and its runs start from its model."""

import dataclasses
import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from headstart.evaluation.progress import Monitor
from headstart.infra.executors import SlurmSettings, Stop, execute, stop_requests
from headstart.infra.locks import file_lock
from headstart.infra.user_code import errors_in
from headstart.runs.assignment import Assignment, versions
from headstart.runs.corpora import Corpora
from headstart.runs.text_folder import TextFolder
from headstart.store.pretraining_folder import PretrainingFolder
from headstart.store.records import HardwareRecord, PretrainingRecord, ResultRecord
from headstart.study.runs import RunSpec
from headstart.training.curve import CurveFile
from headstart.training.settings import PretrainSettings
from headstart.training.tokens import TokenFile

if TYPE_CHECKING:
    from headstart.models.text import TextFormat
    from headstart.models.words.subwords import BPETokenizer

_VOCABULARY_SIZE = 8000


def _hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def settings_of(run: RunSpec) -> PretrainSettings:
    """Return the settings of a run's pre-training."""
    assert run.model_spec.pretrain
    return run.model_spec.pretrain.settings.on_the_hardware_of(run.train)


def pretraining_name(run: RunSpec, origins: dict[str, str]) -> str:
    """Return the name of a run's pre-training. The task and the fine-tuning have no part in it.

    `origins` has a hash of the corpus, and of any checkpoint or code that the model is made from.
    """
    settings, idle = settings_of(run), run.model_spec.open().task_settings
    model = {key: value for key, value in run.model_spec.written.items() if key not in idle}
    model["pretrain"] = model["pretrain"] | {"corpus": None}
    return f"{settings.objective}-{_hash([model, origins])}-seed-{run.seed}"


def with_pretraining(assignment: Assignment, corpora: Corpora) -> Assignment:
    """Prepare a run's corpus if it has one, and return the assignment with the name of its pre-training."""
    if not (pretrain := assignment.spec.model_spec.pretrain):
        return assignment
    origins = assignment.origins | {"corpus": corpora.prepare(pretrain.corpus, assignment.out).path.name}
    seen = (
        corpora.seen_rows(pretrain.corpus, assignment.spec.task) if pretrain.settings.max_steps != 0 else ""
    )
    return dataclasses.replace(
        assignment,
        origins=origins,
        pretraining=pretraining_name(assignment.spec, origins),
        caveat=seen and f"has {seen} in its pre-training corpus, so its scores may reflect memory",
    )


def pretrain_all(
    assignments: Sequence[Assignment], jobs: int, slurm: SlurmSettings | None, log_folder: Path
) -> dict[str, str]:
    """Do the unfinished pre-trainings of these runs. Return by name why any of them failed."""
    first: dict[str, Assignment] = {}
    for each in assignments:
        if each.pretraining:
            first.setdefault(each.pretraining, each)
    failures: dict[str, str] = {}
    # The second round is for those that another process held in the first.
    for wait in (False, True):
        todo = {
            name: dataclasses.replace(each, wait=wait, bar=jobs == 1)
            for name, each in first.items()
            if name not in failures and not each.pretraining_folder.is_finished()
        }
        reasons = execute(pretrain, list(todo.values()), jobs=jobs, slurm=slurm, log_folder=log_folder)
        failures |= {name: reason for name, reason in zip(todo, reasons, strict=True) if reason}
    return failures


def pretrain(assignment: Assignment) -> None:
    """Do what is left of a run's pre-training, unless another process holds it."""
    folder, spec = assignment.pretraining_folder, assignment.spec
    with stop_requests() as stop:
        while not folder.is_finished():
            stop.check()
            with file_lock(folder.lock, timeout=0.2) as claimed, errors_in(spec.model_spec.kind):
                if claimed and not folder.is_finished():
                    monitor = Monitor(f"pre-training {spec.model}/seed-{spec.seed}", stop, assignment.bar)
                    corpus = TextFolder(assignment.out / "corpora" / assignment.origins["corpus"])
                    _Pretraining(assignment, folder, _Tokens(corpus, monitor), monitor).carry_out()
            if not assignment.wait:
                return


@dataclass(frozen=True)
class _Tokens:
    """A corpus's vocabularies and token ids. The first process to need each makes it, and the others wait."""

    corpus: TextFolder
    monitor: Monitor

    def vocabulary(self, size: int) -> "BPETokenizer":
        from headstart.models.words.subwords import FILE, BPETokenizer

        folder = self.corpus.path / f"vocabulary-{size}"
        with _holding(folder, self.monitor.stop):
            if not (folder / FILE).exists():
                BPETokenizer.learn(self.corpus.lines("vocabulary"), size).save(folder)
        return BPETokenizer.load(folder)

    def file(self, part: str, text: "TextFormat") -> TokenFile:
        file = TokenFile(self.corpus.path / f"{part}-tokens-{_hash(text.identity)}")
        with _holding(file.path, self.monitor.stop):
            if not file.path.exists():
                with self.monitor.progress("tokenizing", self.corpus.size(part)) as done:
                    file.write(self.corpus.lines(part), text.tokenize, done)
        return file


@contextmanager
def _holding(path: Path, stop: Stop) -> Iterator[None]:
    while True:
        stop.check()
        with file_lock(path.with_name(f".{path.name}.lock"), timeout=1) as claimed:
            if claimed:
                yield
                return


@dataclass(frozen=True)
class _Pretraining:
    assignment: Assignment
    folder: PretrainingFolder
    tokens: _Tokens
    monitor: Monitor

    def carry_out(self) -> None:
        from headstart.models.hardware import (
            choose_device,
            choose_precision,
            describe_hardware,
            set_precision,
            tuned,
        )
        from headstart.models.neural import with_slack
        from headstart.runs.train import curve_file, train_with_notes
        from headstart.training.loop import Trainer
        from headstart.training.text_objective import SelfSupervised

        spec, folder, tokens = self.assignment.spec, self.folder, self.tokens
        kind, settings = spec.model_spec.open().pinned_to(self.assignment.origins), settings_of(spec)
        device = choose_device(settings.device)
        with tuned(device, settings.threads):
            model, text = kind.build_for_text(
                lambda: tokens.vocabulary(settings.vocabulary_size or _VOCABULARY_SIZE),
                with_slack(settings.max_length),
                spec.seed,
                device,
            )
            earlier = folder.resumable()
            precision = (
                earlier.hardware.precision if earlier else choose_precision(model.network, settings.precision)
            )
            set_precision(model.network, precision)
            folder.begin(
                PretrainingRecord(
                    seed=spec.seed,
                    model=spec.model_spec.written,
                    origins=self.assignment.origins,
                    versions=versions(),
                    hardware=HardwareRecord.model_validate(describe_hardware(model.network)),
                )
            )
            if settings.max_steps == 0:
                result = ResultRecord(steps=0, selected_step=0)
                CurveFile(folder.curve_path).write([])
            else:
                train, held_out = (tokens.file(part, text) for part in ("train", "held-out"))
                objective = SelfSupervised(model, text, train, held_out, settings)
                curve = curve_file(folder.curve_path, settings)
                trainer = Trainer(
                    model, objective, settings, spec.seed, folder.checkpoints, curve, self.monitor
                )
                train_with_notes(trainer, folder.note)
                result = ResultRecord(steps=trainer.state.step, selected_step=trainer.state.selected or 0)
            kind.save(model, folder.model)
        folder.finish(result)
