"""`headstart score`: score prediction files and print the tables."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

import headstart
from headstart.cli.options import Columns, Encoding, parse_columns
from headstart.infra.progress import say


def score(
    gold: Annotated[Path, typer.Option(help="The examples with their targets.")],
    pred: Annotated[list[Path], typer.Option(help="A system's output. Repeat it to compare systems.")],
    task: Annotated[str | None, typer.Option(help="The task whose metrics apply.")] = None,
    train: Annotated[
        Path | None, typer.Option(help="The training file, to score seen and unseen rows separately.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with scores by tag.")] = False,
    columns: Columns = None,
    encoding: Encoding = None,
) -> None:
    """Score any system's output, and compare systems."""
    scores = headstart.score(
        gold, pred, task=task, train=train, columns=parse_columns(columns), encoding=encoding
    )
    if not task:
        say("Only exact matches are counted. Add --task for a task's own metrics.")
    print(json.dumps(scores, indent=2) if as_json else scores_text(scores))


def scores_text(scores: dict[str, Any]) -> str:
    """Return what `headstart.score` gives as tables of text."""
    from headstart.report.table import Table
    from headstart.report.wording import bounds

    systems = scores["systems"]
    names = [system["name"] for system in systems]

    def share(value: float, rows: int) -> str:
        right = round(value * rows, 6)  # a mean over suites is no count
        return f"{value:.4f} ({f'{right:,.0f} of {rows:,}' if right.is_integer() else f'{rows:,} rows'})"

    def with_interval(system: dict[str, Any], metric: str) -> str:
        if metric not in system["metrics"]:
            return "-"
        low, high = system["intervals"][metric]
        return f"{share(system['metrics'][metric], system['rows'][metric])} {bounds(low, high, 4)}"

    metrics = [
        [metric, *(with_interval(each, metric) for each in systems)]
        for metric in sorted(
            {metric for each in systems for metric in each["metrics"]}, key=lambda m: (m != "exact_match", m)
        )
    ]
    metrics += [
        [f"{metric} ({tag} rows)", *(share(*each["by_tag"][tag][metric].values()) for each in systems)]
        for tag in ("unseen", "seen", "unreadable")
        for metric, *_ in metrics[:1]
        if metric in systems[0]["by_tag"].get(tag, ())
    ]
    trivial = {"chance": "(chance)", "shorter": "(prefer the shorter)"}
    metrics += [
        [name, *[f"{scores[key]:.4f}"] * len(names)] for key, name in trivial.items() if key in scores
    ]
    errors = [
        [category, *(share(each["categories"].get(category, 0) / each["n"], each["n"]) for each in systems)]
        for category in dict.fromkeys(category for each in systems for category in each["categories"])
    ]
    tables = [Table("", ["metric", *names], metrics), Table("", ["leading error", *names], errors)]
    if comparisons := scores["comparisons"]:
        rows = [
            [
                each["a"],
                each["b"],
                each["metric"],
                f"{each['difference']:+.4f}",
                f"{each['p_value']:.3g}",
                f"{each['p_corrected']:.3g}",
            ]
            for each in comparisons
        ]
        tables.append(Table("", ["a", "b", "metric", "a - b", "p", "p corrected"], rows))
    return "\n\n".join([*map(str, tables), scores["signature"]])
