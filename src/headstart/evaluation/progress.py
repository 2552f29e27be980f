"""Showing a job's progress, noticing a request to stop, and keeping the outputs that were finished before it."""

import json
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import astuple, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from headstart.infra.executors import Stop
from headstart.infra.progress import progress
from headstart.infra.seals import digest
from headstart.models.model import Generation, Model, OnProgress, no_progress
from headstart.models.scoring.scores import ScoredSentence, Token
from headstart.tasks.example import Example

_SECONDS_TO_FINISH = 10
_SENTENCES_PER_ROW = 4  # a sentence is much less work than an output


@dataclass(frozen=True)
class Monitor:
    """The name under which a job shows its progress, and the flag that asks it to stop.

    Attributes:
        bar: False for jobs side by side, which print plain lines.
        saved: The folder in which outputs are kept until the job ends, if any.
        part: How many rows are computed and saved at once. By default, all.
    """

    label: str
    stop: Stop = field(default_factory=Stop)
    bar: bool = True
    saved: Path | None = None
    part: int | None = None

    @contextmanager
    def progress(self, work: str, rows: int) -> Iterator[OnProgress]:
        """Yield a function to call as rows are finished. It raises `Interrupted` after a request to stop."""
        with progress(f"{self.label}: {work}", rows, bar=self.bar) as advance:

            def done(amount: int) -> None:
                advance(amount)
                self.stop.check()

            yield done

    def keep_outputs_of(self, *steps: int | None) -> None:
        """Delete the saved outputs of the weights of any other step."""
        for path in self.saved.glob("*.jsonl") if self.saved else ():
            if path.name.partition("-")[0] not in map(str, steps):
                path.unlink()


@dataclass(frozen=True)
class Resumable(Model):
    """A model with the weights of `step`, which works in parts and never computes a saved part again.

    The parts depend on the rows alone, so an interrupted evaluation ends with the bits of an unbroken one.
    """

    model: Model
    monitor: Monitor
    step: int
    work: str
    batch_size: int | None = None

    def generate(
        self, examples: Sequence[Example], batch_size: int | None = None, done: OnProgress = no_progress
    ) -> list[Generation]:
        """Return the output for each source."""

        def compute(rows: Sequence[Example], done: OnProgress) -> list[Any]:
            return list(map(astuple, self.model.generate(rows, self.batch_size, done)))

        return [Generation(*each) for each in self._in_parts(self.model.encode(examples), compute)]

    def score(self, examples: Sequence[Example], done: OnProgress = no_progress) -> list[float]:
        """Return the log-probability of each example's target."""
        return self._in_parts(self.model.encode(examples), self.model.score)

    def score_sentences(
        self,
        sentences: Iterable[str],
        done: OnProgress = no_progress,
        *,
        spaces: bool = True,
        start: bool = True,
    ) -> Iterator[ScoredSentence]:
        """Yield each sentence's scores. Parts keep the order, since neighbours have the most in common."""
        texts, file = list(sentences), self._file()
        size = _SENTENCES_PER_ROW * (self.monitor.part or len(texts) or 1)
        with self.monitor.progress(self.work, len(texts)) as done:
            for part in (texts[at : at + size] for at in range(0, len(texts), size)):
                compute = partial(
                    self.model.score_sentences, part, _after_a_while(done), spaces=spaces, start=start
                )
                for text, method, tokens in file.outputs(digest([part, spaces, start]), compute):
                    yield ScoredSentence(text, method, [Token(*each) for each in tokens])
                done(len(part))

    def with_room_for(self, examples: Sequence[Example]) -> Self:
        """Give the model room."""
        return replace(self, model=self.model.with_room_for(examples))

    def _file(self) -> "_PartsFile":
        return _PartsFile(
            self.monitor.saved and self.monitor.saved / f"{self.step}-{digest(self.work)}.jsonl"
        )

    def _in_parts(
        self, rows: Sequence[Example], compute: Callable[[Sequence[Example], OnProgress], list[Any]]
    ) -> list[Any]:
        monitor, order, found = self.monitor, list(range(len(rows))), dict[int, Any]()
        if monitor.part:  # rows of like length make the quickest batches
            order.sort(key=lambda at: -len(rows[at].source) - len(rows[at].target))
        size = monitor.part or len(rows) or 1
        file = self._file()
        with monitor.progress(self.work, len(rows)) as done:
            for places in (order[at : at + size] for at in range(0, len(rows), size)):
                part = rows.select(places) if hasattr(rows, "select") else [rows[at] for at in places]
                key = digest([(row.source, row.target, row.marker, row.language) for row in part])
                outputs = file.outputs(key, partial(compute, part, _after_a_while(done)))
                found.update(zip(places, outputs, strict=True))
                done(len(places))
        return [found[at] for at in range(len(rows))]


def _after_a_while(done: OnProgress) -> OnProgress:
    """A part that is quick is finished and saved before a stop. A slow one is given up."""
    began = time.monotonic()
    return lambda rows: done(0) if time.monotonic() - began > _SECONDS_TO_FINISH else None


class _PartsFile:
    """A line for each part. One that a kill has cut, or that fails its checksum, is passed over."""

    def __init__(self, path: Path | None) -> None:
        self._path, self._lines = path, dict[str, bytes]()
        for line in path.read_bytes().splitlines() if path and path.exists() else ():
            with suppress(ValueError, TypeError):
                key, outputs, checksum = json.loads(line)
                self._lines |= {key: line} if checksum == digest([key, outputs]) else {}

    def outputs(self, key: str, compute: Callable[[], Iterable[Any]]) -> list[Any]:
        """Return a part's outputs, which are computed and saved if the file lacks them."""
        if key in self._lines:
            return list(json.loads(self._lines[key])[1])
        outputs = list(compute())
        if self._path:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("a", encoding="utf-8") as file:
                file.write("\n" + json.dumps([key, outputs, digest([key, outputs])]))
        return outputs
