"""The findings in plain sentences, which open the report and close the terminal's output."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from headstart.analysis.conclusions import Conclusions
from headstart.analysis.frames import rows_of
from headstart.analysis.statistics import MIN_SEEDS
from headstart.analysis.verdicts import NO_DEV, UNJUDGED, UNSEARCHED
from headstart.infra.text import counted, listed
from headstart.report.probes import NO_CAUSE, probe_findings
from headstart.report.rule_tables import RuleTables
from headstart.report.verdicts import Account, account, split_seeds
from headstart.report.wording import caveats
from headstart.report.worth import best_score, comparison_limits, cut, head_start_findings, worth

_MOST_MODELS = 12  # that get a sentence of their own


@dataclass(frozen=True)
class Part:
    """A heading, what each model did, and further sentences. `task` is empty if the part is about no one task."""

    heading: str
    sentences: list[str]
    task: str = ""
    models: dict[str, list[Account]] = field(default_factory=dict)

    def lines(self) -> list[str]:
        """Return a line for each model, and then the sentences."""
        return [
            f"{model}: {split_seeds(accounts)}{' '.join(map(str, accounts))}"
            for model, accounts in self.models.items()
        ] + self.sentences


def findings(conclusions: Conclusions) -> list[Part]:
    """Return a part for each task, for each head start, and for what cannot be concluded.

    Of a swept task, one variant is described: the last of those with the most models.
    """
    variants: dict[str, list[str]] = {}
    for task in conclusions.study.finished:
        variants.setdefault(conclusions.study.family(task), []).append(task)
    parts = []
    for tasks in variants.values():
        task = max(reversed(tasks), key=lambda each: len(conclusions.study.finished[each]))
        tables = RuleTables(conclusions, task)
        models = list(_models(conclusions, tables).items())
        more = [f"The table of verdicts has {counted(len(models) - _MOST_MODELS, 'more model')}."]
        sentences = [
            *more * (len(models) > _MOST_MODELS),
            *best_score(conclusions, tables),
            *worth(conclusions, tables),
            *cut(list(probe_findings(conclusions.probed[conclusions.probed["task"] == tables.task]))),
        ]
        which = "the last" if task == tasks[-1] else "one"
        heading = task + f" ({which} of {len(tasks)} variants)" * (len(tasks) > 1)
        parts.append(Part(heading, sentences, task, dict(models[:_MOST_MODELS])))
    parts += [Part(*each) for each in head_start_findings(conclusions)]
    parts.append(Part("What cannot be concluded", list(_limits(conclusions))))
    return [part for part in parts if part.lines()]


def _models(conclusions: Conclusions, tables: RuleTables) -> dict[str, list[Account]]:
    """Models of which the same is said share a line."""
    alike: dict[str, tuple[list[str], list[Account]]] = {}
    for model, groups in tables.verdicts_by_model().items():
        if any(runs[0].verdict for runs in groups):
            seeds = sum(map(len, groups))
            accounts = [
                account(conclusions, runs, f" in {len(runs)} of {seeds} seeds" * (seeds > 1))
                for runs in groups
            ]
            alike.setdefault(" ".join(map(str, accounts)), ([], accounts))[0].append(model)
    return {listed(models): accounts for models, accounts in alike.values()}


def _limits(conclusions: Conclusions) -> Iterator[str]:
    models, runs = list(rows_of(conclusions.models)), list(rows_of(conclusions.verdicts))
    if missing := sum(each.planned - each.finished for each in models):
        yield f"The study is unfinished: there are no results for {counted(missing, 'run')}."
    if few := [each.model for each in models if each.seeded and 0 < each.finished < MIN_SEEDS]:
        yield (
            f"Another seed may do otherwise. It takes {MIN_SEEDS} finished seeds to speak of a model or give a "
            f"p-value, and {listed(few)} {'has' if len(set(few)) == 1 else 'have'} fewer."
        )
    told: dict[str, list[str]] = {}
    untested: dict[tuple[str, str], list[str]] = {}
    for run in runs:
        shortcut = run.shortcut and f"a shortcut, which needs no syntax: {run.shortcut}"
        for other in filter(None, [*run.not_excluded, shortcut]):
            untested.setdefault((run.rule, other), []).append(conclusions.study.family(run.task))
    for (rule, other), tasks in untested.items():
        yield f"The rows of {listed(tasks)} cannot tell {rule} from {other}."
    for task, seeds in conclusions.study.finished.items():
        if shown := next(iter(seeds.values()))[0].record.data.settings.get("disambiguating"):
            told.setdefault(conclusions.study.family(task), []).append(f"{shown:,}")
    for task, counts in told.items():
        yield (
            f"Training on {task} showed the answer: {listed(counts, 'or')} of its rows tell the rules apart. So a "
            "hierarchical choice there does not show a model's own bias."
        )
    for caveat in (UNJUDGED, UNSEARCHED, NO_DEV):
        if unchecked := [f"{run.model} on {run.task}" for run in runs if caveat in run.caveat]:
            yield f"For {listed(unchecked)}, {caveat}."
    yield from comparison_limits(conclusions)
    yield from [NO_CAUSE] * (not conclusions.probed.empty)
    yield from caveats(models)
