"""Checking a study's pre-trainings, and preparing their corpora.

All this happens before anything trains, in the process that runs the study.
"""

import json
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from headstart.infra.errors import InputError
from headstart.infra.progress import say
from headstart.runs.data import TaskData
from headstart.runs.sentences import corpus_text, sentence_key
from headstart.runs.text_folder import TextFolder, corpus_key
from headstart.study.file import shipped_studies
from headstart.study.pretraining import Corpus, PretrainSpec
from headstart.study.runs import RunSpec, Study
from headstart.tasks.checks import Finding


class Corpora:
    """A study's corpora, and the evaluated sentences of the tasks that use each."""

    def __init__(self, study: Study) -> None:
        self._runs = [run for run in study.runs if run.model_spec.pretrain]
        self._variants = {_variant(each.corpus): each.corpus for each in _pretrainings(self._runs)}
        self._evaluated: dict[tuple[str, str], list[set[str]]] = {}
        """By task and split, the sentences of each row."""
        self._written: dict[tuple[str, str], TextFolder] = {}
        self._found: dict[tuple[str, str], set[str]] = {}
        """By variant, the evaluated sentences that it has."""

    def add_task(self, data: TaskData) -> None:
        """Note a task's evaluated sentences. Call this for every task before `prepare` and `audit`."""
        for split, rows in data.splits.items() if any(run.task == data.name for run in self._runs) else ():
            if split != "train":
                self._evaluated[data.name, split] = [
                    {sentence_key(row.source), sentence_key(row.target)} - {""} for row in rows
                ]

    def prepare(self, corpus: Corpus, out: Path) -> TextFolder:
        """Write a corpus to the output folder unless it is there, and warn of evaluated sentences in it."""
        if _variant(corpus) not in self._written:
            with _in(f"corpora.{corpus.name}"):
                text = corpus_text(corpus, self._sentences_for(corpus))
                folder = TextFolder(out / "corpora" / corpus_key(corpus, text))
                folder.write(text)
            if corpus.files and (finding := self._overlap(corpus, folder.lines("train"))).status != "pass":
                say(f"warning: {finding.check}: {finding.message}")
            self._written[_variant(corpus)] = folder
        return self._written[_variant(corpus)]

    def audit(self) -> Iterator[Finding]:
        """Read each corpus, and count the evaluated sentences in it. Nothing is written."""
        check_pretraining(self._runs)
        for corpus in self._variants.values():
            with _in(f"corpora.{corpus.name}"):
                text = corpus_text(corpus, self._sentences_for(corpus))
                text.disambiguating()
                finding = self._overlap(corpus, text.training(warn=True))
            yield finding

    def seen_rows(self, corpus: Corpus, task: str) -> str:
        """Describe the task's evaluated rows whose source or target is in a corpus that has been read, if any."""
        found = self._found.get(_variant(corpus), set())
        return " and ".join(
            f"{count:,} of the {len(rows):,} rows of {split}"
            for (name, split), rows in self._evaluated.items()
            if name == task and (count := sum(not found.isdisjoint(row) for row in rows))
        )

    def _tasks_of(self, corpus: Corpus) -> list[str]:
        users = zip(self._runs, _pretrainings(self._runs), strict=True)
        return list(dict.fromkeys(run.task for run, each in users if each.corpus.name == corpus.name))

    def _sentences_for(self, corpus: Corpus) -> set[str]:
        tasks = self._tasks_of(corpus)
        splits = (rows for (task, _), rows in self._evaluated.items() if task in tasks)
        return {sentence for rows in splits for row in rows for sentence in row}

    def _overlap(self, corpus: Corpus, sentences: Iterable[str]) -> Finding:
        self._found[_variant(corpus)] = self._sentences_for(corpus).intersection(map(sentence_key, sentences))
        check = f"corpora.{self._label(corpus)}: evaluated-sentences"
        counts = [
            f"{seen} of {task}" for task in self._tasks_of(corpus) if (seen := self.seen_rows(corpus, task))
        ]
        if not counts:
            return Finding(check, "pass", "No source or target of an evaluated split is in the corpus.")
        message = f"The corpus has the source or the target of {'; '.join(counts)}."
        return Finding(check, "warn", f"{message} Remove them, or a score may reflect memory.")

    def _label(self, corpus: Corpus) -> str:
        """Return the corpus's name, with the settings in which its variants differ."""
        others = [each.settings for each in self._variants.values() if each.name == corpus.name]
        return corpus.name + "".join(
            f"+{key}={json.dumps(value, ensure_ascii=False)}"
            for key, value in corpus.settings
            if any(getattr(other, key) != value for other in others)
        )


def _variant(corpus: Corpus) -> tuple[str, str]:
    return corpus.name, corpus.settings.model_dump_json()


def _pretrainings(runs: Iterable[RunSpec]) -> list[PretrainSpec]:
    return [run.model_spec.pretrain for run in runs if run.model_spec.pretrain]


@contextmanager
def _in(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def check_pretraining(runs: Sequence[RunSpec], *, dry_run: bool = False) -> None:
    """Refuse an objective that a model cannot have, and a corpus that is missing or too small for a batch.

    A shipped study comes without its text, and a dry run of one only warns of that.
    """
    for name, model in {run.model: run.model_spec for run in runs}.items():
        if model.pretrain:
            with _in(f"models.{name}.pretrain"):
                model.open().check_pretraining(model.written["pretrain"])
            with _in(f"corpora.{model.pretrain.corpus.name}"):
                _check_size(model.pretrain, name, dry_run)


def _check_size(pretrain: PretrainSpec, model: str, dry_run: bool) -> None:
    corpus, settings = pretrain.corpus, pretrain.settings
    if missing := [path for path in corpus.files if not path.is_file()]:
        if missing[0].parent not in {path.resolve().parent for path in shipped_studies().values()}:
            raise InputError(f"There is no file {missing[0]}. Paths are relative to the study file.")
        fix = "Copy the study with `headstart init`, and put the file beside the copy, whose comments describe it."
        if not dry_run:
            raise InputError(f"{missing[0].name} does not come with headstart. {fix}")
        say(f"warning: {model} needs {missing[0].name}. {fix}")
        return
    text, per_row = corpus_text(corpus), settings.sentences_per_row
    if next(text.held_out(), None) is None:
        raise InputError("It is empty: its files have no sentence. Name files with text in them.")
    count = sum(1 for _ in islice(text.training(), settings.batch_size * per_row))
    if settings.max_steps != 0 and math.ceil(count / per_row) < settings.batch_size:
        raise InputError(
            f"It is too small for a batch of {model}, which is {settings.batch_size:,} rows of {per_row:,} "
            f"sentence(s): it has {count:,} sentences besides the held-out ones. Add text, or lower "
            "pretrain.batch_size."
        )
