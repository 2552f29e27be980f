"""Which rule a model learned, in a word."""

from collections import Counter
from collections.abc import Sequence

from headstart.analysis.results import RunResult

LEARNED, FOLLOWS, WHOLE = 0.9, 0.8, 0.5
UNLEARNED = "did not learn the task"


def rule_metrics(run: RunResult) -> tuple[str, list[str]] | None:
    """The metric of the correct rule and those of its rivals, where `gen` sets rules against each other."""
    headline, rivals = run.record["data"]["headline"], run.rival_metrics
    if "gen" not in run.scores or not rivals:
        return None
    return [metric for metric in headline if metric not in rivals][-1], list(rivals)


def seed_verdict(run: RunResult) -> str | None:
    if "gen" in run.scores and (run.value("dev", "exact_match") or 0) < LEARNED:
        return UNLEARNED
    if not run.scores or not (metrics := rule_metrics(run)):
        return None
    own, rival = run.value("gen", metrics[0]) or 0, max(run.value("gen", each) or 0 for each in metrics[1])
    if max(own, rival) < FOLLOWS or min(own, rival) >= FOLLOWS:
        return "mixed"
    if rival > own:
        return "linear"
    # The right word alone can come from a cue such as "the noun after the verb", with the rest garbled.
    return "hierarchical" if (run.value("gen", "exact_match") or 0) >= WHOLE else "mixed"


def verdict(runs: Sequence[RunResult]) -> str | None:
    """What all the finished seeds agree on, or else how they divide."""
    counts = Counter(filter(None, map(seed_verdict, runs)))
    if len(counts) <= 1:
        return next(iter(counts), None)
    return f"mixed ({', '.join(f'{count} {name}' for name, count in counts.most_common())})"


def criterion(run: RunResult) -> str:
    text = f"A seed did not learn the task if its dev exact_match is below {LEARNED}."
    if metrics := rule_metrics(run):
        whole = "" if metrics[0] == "exact_match" else f" and exact_match {WHOLE}"
        text += (
            f" Otherwise it is hierarchical if {metrics[0]} on gen reaches {FOLLOWS}{whole}, linear if "
            f"{' or '.join(metrics[1])} reaches {FOLLOWS}, and else mixed. A model whose seeds differ is mixed."
        )
    return text
