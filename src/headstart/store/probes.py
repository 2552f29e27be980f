"""A run's probe scores, which count only while the run has the result that they were made from."""

from typing import NamedTuple

from headstart.store.job_folder import read_record, write_record
from headstart.store.records import Record
from headstart.store.run_folder import RunFolder

UUAS, RANDOM, NEXT_WORD = "uuas", "uuas_random", "uuas_next_word"


class ProbeScore(NamedTuple):
    """`weights` is `trained` or `untrained`, and `n` the number of true edges."""

    weights: str
    layer: int
    split: str
    metric: str
    value: float
    n: int


class _ProbeRecord(Record):
    of: list[str]
    scores: list[ProbeScore]


def _state(run: RunFolder) -> list[str]:
    result = run.result()
    return [result.digest() if result else "", *sorted(each.sha256 for each in run.splits().values())]


def read_probes(run: RunFolder) -> list[ProbeScore]:
    """Return a run's scores, or none if it has not been probed as it is now."""
    record = read_record(path, _ProbeRecord) if (path := run.path / "probes.json").exists() else None
    return record.scores if record and record.of == _state(run) else []


def write_probes(run: RunFolder, scores: list[ProbeScore]) -> None:
    """Save a finished run's scores."""
    write_record(run.path / "probes.json", _ProbeRecord(of=_state(run), scores=scores))
