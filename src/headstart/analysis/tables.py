"""The results as tables of text, which the terminal and the report both show."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from headstart.analysis.results import LEARNED, Results, RunResult
from headstart.analysis.summaries import category_shares, grouped, unlearned
from headstart.progress import printable

Models = Mapping[str, Sequence[RunResult]]


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()

    def __str__(self) -> str:
        from tabulate import tabulate

        rows = [[printable(cell) for cell in row] for row in self.rows]
        body = tabulate(rows, self.header, disable_numparse=True)
        return "\n".join(filter(None, [printable(self.title), body, *map(printable, self.notes)]))


def columns(models: Models) -> list[tuple[str, str]]:
    """(split, metric): the first headline metric in distribution, and all of them on the hardest splits."""
    run = next((run for runs in models.values() for run in runs if run.scores), None)
    if run is None:
        return []
    first, *more = run.record["data"]["headline"]
    splits = [split for split in run.scores if split != "dev" or "test" not in run.scores]
    chosen = []
    for split in splits:
        brief = split in ("dev", "test") and "gen" in splits
        metrics = [first] if brief else [first, *more, *([] if more else _rivals(run, split))]
        chosen += [(split, metric) for metric in metrics if run.value(split, metric) is not None]
    return chosen


def _rivals(run: RunResult, split: str) -> list[str]:
    """A plain task's other metrics are those of its rival columns."""
    own = ("exact_match", "truncated", "forced_choice")
    return [score.metric for score in run.scores[split] if not score.tag and score.metric not in own]


def _cell(runs: Sequence[RunResult], split: str, metric: str) -> str:
    values = [value for run in runs if (value := run.value(split, metric)) is not None]
    if not values:
        return "-"
    return f"{fmean(values):.3f}" + (f" ({min(values):.2f}-{max(values):.2f})" if len(values) > 1 else "")


def _notes(model: str, runs: Sequence[RunResult]) -> Iterator[str]:
    if weak := unlearned(runs):
        seeds = f" with {len(weak)} of its seeds" if len(runs) > 1 else ""
        yield (
            f"* {model} did not learn the task{seeds} (dev exact match below {LEARNED}), "
            "so its gen scores say little."
        )
    cut = sum(
        round(score.value * score.n)
        for run in runs
        for scores in run.scores.values()
        for score in scores
        if (score.metric, score.tag) == ("truncated", "")
    )
    if cut:
        yield f"{model}: {cut:,} outputs reached the length limit."
    for run in runs:
        if run.state != "finished":
            yield f"{model}, seed {run.seed}: {run.state}. {run.reason}".strip()


def score_table(task: str, models: Models) -> Table:
    shown = columns(models)
    rows = []
    for model, runs in models.items():
        finished = sum(run.state == "finished" for run in runs)
        seeds = str(finished) if finished == len(runs) else f"{finished} of {len(runs)}"
        rows.append(
            [model + " *" * bool(unlearned(runs)), seeds, *(_cell(runs, *column) for column in shown)]
        )
    notes = [note for model, runs in models.items() for note in _notes(model, runs)]
    if any(len(runs) > 1 for runs in models.values()):
        notes.insert(0, "Mean over seeds (lowest-highest).")
    return Table(task, ["model", "seeds", *(f"{split} {metric}" for split, metric in shown)], rows, notes)


def error_table(models: Models, split: str) -> Table:
    shares = {model: category_shares(runs, split) for model, runs in models.items()}
    shares = {model: each for model, each in shares.items() if each}
    categories = sorted(
        {name for each in shares.values() for name in each}, key=lambda name: (name != "correct", name)
    )
    rows = [[name, *(f"{each.get(name, 0):.1%}" for each in shares.values())] for name in categories]
    return Table(f"Leading error on {split}", ["category", *shares], rows)


def results_text(results: Results) -> str:
    return "\n\n".join(str(score_table(task, models)) for task, models in grouped(results.runs).items())
