"""The results as tables of text, which the terminal, the report, LaTeX and Markdown all show."""

import math
from collections.abc import Iterator, Sequence

from headstart.analysis.comparisons import compare_models
from headstart.analysis.efficiency import Curves, HeadStart, head_starts, size_sweeps
from headstart.analysis.results import Results, RunResult
from headstart.analysis.statistics import Estimate
from headstart.analysis.summaries import (
    Models,
    any_finished,
    category_shares,
    columns,
    finished,
    grouped,
    summarise,
    tag_means,
)
from headstart.analysis.verdicts import UNLEARNED, criterion, seed_verdict, verdict
from headstart.report.table import Table

_MOST_TAGS = 40


def _interval(found: Estimate | None) -> str:
    """Rounded outwards, so that it never looks narrower than it is."""
    if not found:
        return "-"
    return (
        f"{found.mean:.3f} [{math.floor(100 * found.low) / 100:.2f}, {math.ceil(100 * found.high) / 100:.2f}]"
    )


def _decimal(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def _p(value: float) -> str:
    return "< 0.001" if value < 0.001 else f"{value:.3f}"


def _notes(model: str, runs: Sequence[RunResult]) -> Iterator[str]:
    if weak := sum(seed_verdict(run) == UNLEARNED for run in runs):
        seeds = f" with {weak} of its seeds" if len(runs) > 1 else ""
        yield f"{model} did not learn the task{seeds}, so its gen scores say little."
    scores = (score for run in runs for split in run.scores.values() for score in split)
    if cut := sum(
        round(each.value * each.n) for each in scores if (each.metric, each.tag) == ("truncated", "")
    ):
        yield f"{model}: {cut:,} output{'s' if cut > 1 else ''} reached the length limit."
    for run in runs:
        if run.state != "finished":
            yield f"{model}, seed {run.seed}: {run.state}. {run.reason}".strip()


def score_table(task: str, models: Models, results: Results) -> Table:
    shown, done, rows = columns(models), finished(models), []
    names = [f"{split} {metric}" for split, metric in shown]
    for model, runs in models.items():
        count = len(done.get(model, ()))
        seeds = str(count) if count == len(runs) else f"{count} of {len(runs)}"
        rows.append([model, seeds, *(_interval(summarise(runs, *column)) for column in shown)])
        if published := results.published.get(task, {}).get(model):
            rows.append([f"{model}, published", "", *(_decimal(published.get(name)) for name in names)])
    notes = ["Means, with 95% intervals over seeds and items."] if done else []
    if any(len(runs) == 1 for runs in done.values()):
        notes[0] += " With one seed, the variance between seeds is unknown and is left out."
    notes += [note for model, runs in models.items() for note in _notes(model, runs)]
    return Table(task, ["model", "seeds", *names], rows, notes)


def verdict_table(models: Models) -> Table:
    rows = [[model, found] for model, runs in models.items() if (found := verdict(runs))]
    run = any_finished(models)
    return Table("", ["model", "verdict"], rows, [criterion(run)] if run else [], text_columns=2)


def seed_table(models: Models) -> Table:
    shown = columns(models)
    rows = [
        [
            model,
            str(run.seed),
            str(run.record["selected_step"]),
            *(_decimal(run.value(*column)) for column in shown),
        ]
        for model, runs in finished(models).items()
        for run in runs
    ]
    return Table(
        "Every seed", ["model", "seed", "selected step", *(" ".join(column) for column in shown)], rows
    )


def comparison_table(models: Models, baseline: str | None) -> Table:
    rows = [
        [
            each.model,
            f"{each.other} ({each.role})",
            f"{each.split} {each.metric}",
            f"{each.difference:+.3f}",
            _p(each.p_value),
            _p(each.p_corrected),
        ]
        for each in compare_models(models, baseline)
    ]
    note = "Paired tests on the same items, with Holm's correction over this table."
    if any(len(runs) == 1 for runs in models.values()):
        note += " For a model with one seed, a test is about that run only."
    header = ["model", "against", "score", "difference", "p", "corrected p"]
    return Table("Comparisons", header, rows, [note], text_columns=3)


def error_table(models: Models, split: str) -> Table:
    shares = {model: category_shares(runs, split) for model, runs in finished(models).items()}
    names = sorted(
        {name for each in shares.values() for name in each}, key=lambda name: (name != "correct", name)
    )
    rows = [[name, *(f"{each.get(name, 0):.1%}" for each in shares.values())] for name in names]
    return Table(f"Leading error on {split}", ["category", *shares], rows)


def tag_table(models: Models, split: str) -> Table:
    means = {model: tag_means(runs, split) for model, runs in finished(models).items()}
    counts = {tag: rows for each in means.values() for tag, (_, rows) in each.items()}
    tags = sorted(sorted(counts, key=lambda tag: -counts[tag])[:_MOST_TAGS])
    rows = [
        [
            tag,
            f"{counts[tag]:,}",
            *(_decimal(each[tag][0] if tag in each else None) for each in means.values()),
        ]
        for tag in tags
    ]
    notes = (
        [f"The {_MOST_TAGS} commonest tags. results_by_tag.csv has all."] if len(counts) > _MOST_TAGS else []
    )
    return Table(f"Exact match on {split} by tag", ["tag", "rows", *means], rows, notes)


def efficiency_splits(curves: Curves) -> list[str]:
    run = next(runs[0] for curve in curves.values() for runs in curve.values())
    return [split for split in ("test", "gen") if split in run.scores] or ["dev"]


def _examples(start: HeadStart, count: float) -> str:
    if count > start.largest:
        return f"more than {start.largest:,}"
    return f"{count:,.0f}" if count else f"at most {start.smallest:,}"


def head_start_table(task: str, curves: Curves, baseline: str | None) -> Table:
    rows = [
        [
            each.model,
            split,
            f"{each.size:,}",
            _decimal(each.accuracy),
            _examples(each, each.needed),
            " to ".join(dict.fromkeys((_examples(each, each.low), _examples(each, each.high)))),
        ]
        for split in efficiency_splits(curves)
        for each in head_starts(curves, baseline, split)
    ]
    header = ["model", "split", "examples", "exact_match", "baseline needs", "95% interval"]
    note = "Intervals resample items and seeds. With few seeds they are too narrow, and with one they cover items only."
    return Table(f"{task}: the head start", header, rows, [note], text_columns=2)


def results_text(results: Results) -> str:
    parts = []
    for task, models in grouped(results.runs).items():
        parts.append(str(score_table(task, models, results)))
        if verdicts := verdict_table(models).rows:
            parts[-1] += "\nVerdict: " + "; ".join(f"{model}: {found}" for model, found in verdicts) + "."
    starts = [
        head_start_table(task, curves, results.baseline) for task, curves in size_sweeps(results.runs).items()
    ]
    return "\n\n".join([*parts, *(str(table) for table in starts if table.rows)])
