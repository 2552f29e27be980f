"""A pre-training, which is done once however many runs start from it, and those runs."""

import logging
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

from headstart.evaluation.progress import Monitor
from headstart.infra.errors import InputError, at_place
from headstart.infra.seals import digest, sealing
from headstart.models.kinds import Kind
from headstart.runs.job import Job
from headstart.runs.met import rows_among
from headstart.runs.run import Run
from headstart.runs.sentences import CorpusText, corpus_text, sentence_key
from headstart.runs.text_folder import TextFolder, corpus_key
from headstart.runs.text_steps import STEPS, own_steps, sweep_steps
from headstart.store.folder import StudyFolder
from headstart.store.job_folder import JobFolder
from headstart.store.older import EARLIER_READING, READING, without_later_defaults
from headstart.store.provenance import refuse_changes
from headstart.store.records import PretrainingRecord, ResultRecord, RunRecord
from headstart.store.run_folder import RunFolder
from headstart.study.file import shipped_studies
from headstart.study.pretraining import PretrainSpec
from headstart.study.runs import RunSpec
from headstart.tasks.builtin import BUILTIN
from headstart.tasks.checks import Finding
from headstart.tasks.example import Bracketing, Example
from headstart.tasks.loading import open_task
from headstart.tasks.task import Splits
from headstart.training.curve import CurveFile
from headstart.training.settings import PretrainSettings

if TYPE_CHECKING:
    import torch

    from headstart.models.neural import NeuralModel
    from headstart.runs.plan import Plan

_VOCABULARY_SIZE, _PARSED_SENTENCES = 8000, 20_000
_READING = "0.3"  # the last release that changed the tokens which a corpus gives a model
_log = logging.getLogger(__name__)


class Pretraining(Job):
    """Its folder is named for a hash of all that decides it, in which the task and the fine-tuning have no part."""

    settings: PretrainSettings

    def __init__(self, spec: RunSpec, out: Path, origins: dict[str, str], name: str) -> None:
        super().__init__(spec, out, origins)
        assert spec.model_spec.pretrain
        self.folder = StudyFolder(out).pretraining(name)
        self.settings = spec.model_spec.pretrain.settings.on_the_hardware_of(spec.train)
        self.text = TextFolder(out / "corpora" / origins["corpus"])
        if origins.get(STEPS, "").isdecimal():
            self.settings = self.settings.model_copy(update={"max_steps": int(origins[STEPS])})

    def __str__(self) -> str:
        return f"the pre-training {self.folder.path.name}"

    def record(self) -> PretrainingRecord:
        """Return its record."""
        return PretrainingRecord(
            seed=self.spec.seed, model=self.spec.model_spec.written, origins=self.origins
        )

    def serve(self, settings: PretrainSettings) -> None:
        """Keep the weights that a model with these settings asks for, or refuse if it is too late."""
        if settings.keep_steps:
            self.settings = self.settings.model_copy(update={"keep_steps": True})
        if (step := settings.step) is None or self.settings.max_steps == 0:
            return
        self.kept_steps |= {step}
        folder = self.folder
        if folder.has_work() and not (folder.steps / f"{step}.safetensors").exists():
            from headstart.training.checkpoint import saved_state

            if folder.result() or saved_state(folder.checkpoints, folder.curve_path).step >= step:
                raise InputError(
                    f"pretrain.step is {step}, and {folder.path} has passed that step without keeping its weights. "
                    "Remove the step, or delete that folder to pre-train again."
                )

    def disk_bytes(self) -> tuple[int, int] | None:
        """Count its weights, and those of the steps that are known to be kept."""
        settings, size = self.settings, self.kind.weight_bytes()
        steps = (
            range(settings.max_steps or 0) if settings.keep_steps and settings.eval_every != "epoch" else ()
        )
        kept = {*self.kept_steps, *(step for step in steps if settings.evaluates_at(step, 1))}
        return None if size is None else (total := size * (1 + len(kept | {0} if kept else ())), total)

    def carry_out(self, monitor: Monitor) -> None:
        """Learn from the text, and save the model."""
        from headstart.models.neural import with_slack
        from headstart.training.text_objective import SelfSupervised

        settings, folder, result = self.settings, self.folder, ResultRecord(steps=0, selected_step=0)
        vocabulary = partial(self.text.vocabulary, settings.vocabulary_size or _VOCABULARY_SIZE, monitor)
        with self.on_device() as device:
            model, form = self.kind.build_for_text(
                vocabulary, with_slack(settings.max_length), self.spec.seed, device
            )
            self.write_record(hardware=self.hardware_of(self.with_precision(model)))
            if settings.max_steps == 0:
                CurveFile(folder.curve_path).write([])
            else:
                form = (self.origins[READING] == EARLIER_READING and form.earlier) or form
                train, held_out = (
                    self.text.tokens(part, form, settings.sentences_per_row, monitor)
                    for part in ("train", "held-out")
                )
                objective = SelfSupervised(model, form, train, held_out, settings, self._trees())
                result = self.train(model, objective, monitor)
            with sealing(folder.model) as new:
                self.kind.save(replace(model, limit=with_slack(settings.max_length)), new)
        folder.finish(result)

    def _trees(self) -> dict[Example, Bracketing]:
        """Parse the text's first sentences, if it has a tree loss. A grammar does not parse its transformations."""
        assert self.spec.model_spec.pretrain
        found: dict[Example, Bracketing] = {}
        if self.settings.tree_loss:
            task = open_task(self.spec.model_spec.pretrain.corpus.use)
            for row in (Example(line, "") for line in islice(self.text.lines("train"), _PARSED_SENTENCES)):
                with suppress(InputError):
                    found[row] = task.source_tree(row)
            if not found:
                raise InputError(
                    f"tree_loss needs trees, and {task.name} gives none to the corpus's sentences."
                )
        return found


class PretrainedRun(Run):
    """A run that needs a pre-training. Once it is done, it needs neither that nor the text."""

    needs: Sequence[Pretraining]
    corpus_files: Sequence[str] = ()

    @property
    def pretrain(self) -> PretrainSpec:
        """Its `pretrain` table and its corpus."""
        assert self.spec.model_spec.pretrain
        return self.spec.model_spec.pretrain

    def check(self, plan: "Plan") -> Iterator[Finding]:
        """Refuse an objective that the model cannot have, and a corpus that is missing or too small for a batch."""
        corpus, model = self.pretrain.corpus, self.spec.model
        with at_place("pretrain"):
            self.kind.check_pretraining(self.written.model["pretrain"])
        with at_place(f"corpora.{corpus.name}"):
            if missing := [path for path in corpus.files if not path.is_file()]:
                if missing[0].parent not in {path.resolve().parent for path in shipped_studies().values()}:
                    raise InputError(f"There is no file {missing[0]}. Paths are relative to the study file.")
                fix = "Copy the study with `headstart init`, and put the file beside the copy, which describes it."
                if plan.purpose != "dry run":
                    raise InputError(f"{missing[0].name} does not come with headstart. {fix}")
                _log.warning("%s needs %s. %s", model, missing[0].name, fix)
                return
            self._check_size(plan)
            if plan.purpose == "check":
                yield plan.once((corpus.label, self.spec.task), lambda: self._overlap(plan))
        self._check_step(plan)

    def _check_size(self, plan: "Plan") -> None:
        text = corpus_text(self.pretrain.corpus, earlier=_began_earlier(plan))
        settings = self.pretrain.settings
        size, per_row = settings.batch_size, settings.sentences_per_row
        if next(text.held_out(), None) is None:
            raise InputError("It is empty: its files have no sentence. Name files with text in them.")
        count = sum(1 for _ in islice(text.training(), size * per_row))
        if settings.max_steps != 0 and math.ceil(count / per_row) < size:
            raise InputError(
                f"It is too small for a batch of {self.spec.model}, which is {size:,} rows of {per_row:,} sentence(s): "
                f"it has {count:,} sentences besides the held-out ones. Add text, or lower pretrain.batch_size."
            )

    def _check_step(self, plan: "Plan") -> None:
        if step := self.pretrain.settings.step:
            swept = self._sweep_steps(plan).get(STEPS, "")
            last = int(swept) if swept.isdecimal() else own_steps(plan, self.pretrain, _began_earlier(plan))
            if step > last:
                raise InputError(f"pretrain.step is {step:,}, and the pre-training ends at step {last:,}.")

    def _sweep_steps(self, plan: "Plan") -> dict[str, str]:
        steps = None if _began_earlier(plan) else sweep_steps(plan, self.spec)
        return {STEPS: steps} if steps else {}

    def _overlap(self, plan: "Plan") -> Finding:
        text, task = self._text(plan), self.spec.task
        splits, check = plan.tasks[task].splits, f"corpora.{self.pretrain.corpus.label}: evaluated-sentences"
        rows, names = zip(
            *((row, name) for name in splits if name != "train" for row in splits[name]), strict=True
        )
        met = rows_among(rows, chain(text.disambiguating(), text.training(warn=True)))
        counts = Counter(names[at] for at in sorted(met))
        found = " and ".join(
            f"{n:,} of the {len(splits[name]):,} rows of {name}" for name, n in counts.items()
        )
        message = f"The corpus has the source or the target of {found or 'no evaluated row'} of {task}."
        return Finding(check, "warn" if met else "pass", message)

    def _text(self, plan: "Plan") -> CorpusText:
        """The corpus, whose generated sentences avoid the evaluated rows of every task that uses it."""

        def evaluated() -> set[str]:
            users = (run for run in plan.runs.values() if isinstance(run, PretrainedRun))
            tasks = {run.spec.task for run in users if run.pretrain.corpus.name == corpus.name}
            splits = (split for task in tasks for split in plan.tasks[task].splits.items())
            rows = (row for name, split in splits if name != "train" for row in split)
            return {sentence_key(text) for row in rows for text in row.sentences} - {""}

        corpus = self.pretrain.corpus
        return corpus_text(
            corpus, plan.once(("evaluated", corpus.name), evaluated), earlier=_began_earlier(plan)
        )

    def link(self, plan: "Plan") -> None:
        """Find the hashes of its text and, if it has work left, its pre-training."""
        corpus, key = self.pretrain.corpus, digest(self.pretrain.corpus.settings.model_dump())
        if plan.reads_all_rows and all(path.is_file() for path in corpus.files):
            with at_place(f"corpora.{corpus.name}"):
                self.corpus_files = corpus.file_hashes
                if corpus.use and corpus.use not in BUILTIN:
                    grammar = plan.once(("grammar", corpus.label), corpus_text(corpus).grammar_hash)
                    self.origins |= {"the corpus's grammar": grammar}
                    self.corpus_files = corpus.file_hashes or [grammar]
                if not self.is_done():
                    key = plan.once(("key", corpus.label), partial(self._plan_text, plan))
                    self.origins |= {"corpus": key}
        if not self.is_done():
            self.origins |= {READING: EARLIER_READING if _began_earlier(plan) else _READING}
            self.origins |= self._sweep_steps(plan)
            model, idle = self.spec.model_spec, self.kind.unused_in_pretraining
            shared = {
                name: value
                for name, value in without_later_defaults(model.written).items()
                if name not in idle
            }
            shared["pretrain"] = shared["pretrain"] | {"corpus": None}
            shared["pretrain"].pop("step", None)
            # Origins with a space in their name came later. They are compared, so that older folders keep their names.
            named = {name: value for name, value in self.origins.items() if " " not in name} | {"corpus": key}
            name = f"{self.pretrain.settings.objective}-{digest([shared, named])}-seed-{self.spec.seed}"
            self.needs = [plan.once(name, partial(self._plan_pretraining, name, key))]
            with at_place(f"models.{self.spec.model}"):
                self.needs[0].serve(self.pretrain.settings)

    def _plan_text(self, plan: "Plan") -> str:
        text = self._text(plan)
        key = corpus_key(self.pretrain.corpus, text)
        write = TextFolder(self.out / "corpora" / key).write
        plan.first_steps.insert(0, at_place(f"corpora.{self.pretrain.corpus.name}")(partial(write, text)))
        return key

    def _plan_pretraining(self, name: str, key: str) -> Pretraining:
        job = Pretraining(self.spec, self.out, self.origins | {"corpus": key}, name)
        if job.folder.has_work():
            job.origins |= self.spec.model_spec.file_origins(recorded=job.folder.record().origins)
            refuse_changes(job.folder, job.record().inputs())
        return job

    def record(self) -> RunRecord:
        """Add its pre-training, and the hashes of its text."""
        found = {"pretraining": self.needs[0].folder.path.name if self.needs else None}
        return super().record().model_copy(update=found | {"corpus_files": list(self.corpus_files)})

    def learns_from(self) -> Iterator[Path]:
        """Add the text. A twin has only its vocabulary."""
        yield from super().learns_from()
        if self.pretrain.settings.max_steps != 0:
            yield from (job.text.path / "train.txt" for job in self.needs)

    def first_model(self, device: "torch.device") -> "NeuralModel":
        """Load the pre-trained model. A copy of its curves keeps the report whole if `pretrained/` is deleted."""
        (start,) = (job.folder for job in self.needs)
        model, step = _pretrained(self.kind, start, device), self.pretrain.settings.step
        if not self.folder.result():
            points = (point for point in start.curve() if step is None or point.step <= step)
            CurveFile(self.folder.pretraining_curve_path).write(points)
        return self.with_precision(model.sized_for(self.sizing_rows()))

    @staticmethod
    def load_first(kind: Kind, folder: RunFolder, rows: Splits, device: "torch.device") -> "NeuralModel":
        """Load the pre-trained model."""
        start = StudyFolder(folder.out).pretraining(folder.record().pretraining or "")
        if not start.model.is_dir():
            raise InputError(f"Its model before fine-tuning was in {start.path}, which is gone.")
        return _pretrained(kind, start, device)


def _pretrained(kind: Kind, start: JobFolder[PretrainingRecord], device: "torch.device") -> "NeuralModel":
    from headstart.training.checkpoint import load_step

    model, pretrain = kind.load(start.model, device), kind.settings.pretrain or {}
    if "step" in pretrain and pretrain["max_steps"] != 0:
        load_step(model.network, start.steps, pretrain["step"])
    return model


def _began_earlier(plan: "Plan") -> bool:
    """Whether release 0.2 pre-trained in this folder. All its models then read text alike, so that they compare."""

    def look() -> bool:
        jobs = (plan.folder.pretraining(path.name) for path in plan.folder.path.glob("pretrained/*/"))
        records = [*plan.begun.values(), *(job.record() for job in jobs if job.has_work())]
        if found := any(each.origins.get(READING) == EARLIER_READING for each in records):
            _log.warning(
                "%s has pre-trainings of headstart 0.2, so new ones read text as those did: markup counts as text, "
                "and a checkpoint reads a space before each row, which it is not scored with. To pre-train as this "
                "release does, choose another --out.",
                plan.folder.path,
            )
        return found

    return plan.once(READING, look)
