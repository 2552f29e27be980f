"""The tables of one task, which the terminal, the report, LaTeX and Markdown all show."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pandas as pd

from headstart.analysis.comparisons import SEPARATOR
from headstart.analysis.conclusions import Conclusions
from headstart.analysis.frames import rows_of
from headstart.analysis.items import FORCED_CHOICE
from headstart.analysis.statistics import MIN_SEEDS
from headstart.analysis.summaries import FEW_CLUSTERS, MOST_TAGS
from headstart.infra.text import counted, listed
from headstart.models.scoring.scores import METHODS
from headstart.report.table import Table
from headstart.report.wording import MISSING, bounds, caveats, decimal, interval, p_value

TRIVIAL = {"chance": "chance", "shorter": "prefer the shorter"}
"""The columns of a summary that say what a choice scores with no knowledge, and their names in tables."""


def is_choice(score: Any) -> bool:
    """Return whether a row of a summary is about a choice among texts."""
    return not math.isnan(score.chance)


def outcomes(score: Any) -> str:
    """Write how the seeds of a row of a summary split."""
    return listed(f"{count} at {mean:.3f}" for count, mean in score.outcomes)


def _cell(score: Any) -> str:
    return interval(score) + " split" * bool(score and score.outcomes)


class TaskTables:
    """Makes each table of one task. A table that does not apply has no rows."""

    def __init__(self, conclusions: Conclusions, task: str) -> None:
        self._all, self.task = conclusions, task
        self._models = {each.model: each for each in self.rows(conclusions.models)}
        self._done = [model for model, each in self._models.items() if each.finished]
        self.methods = {model: conclusions.study.record(task, model).scoring for model in self._done}
        """How each model scores sentences, if the task asks it to."""
        self._columns = [(each.split, each.metric) for each in self.rows(conclusions.columns)]
        self.splits = list(dict.fromkeys(split for split, _ in self._columns))
        self._exposure = [each for each in self.rows(conclusions.exposure) if each.split in self.splits]
        any_seen = any(each.seen for each in self._exposure)
        self._unseen = ["Rows that a model met in training are left out."] if any_seen else []

    def rows(self, frame: pd.DataFrame) -> list[Any]:
        """Return the rows of a DataFrame that are about this task."""
        return list(rows_of(frame[frame["task"] == self.task]))

    def scores(self) -> Table:
        """Return each model's means and intervals."""
        found = {(each.model, each.split, each.metric): each for each in self.rows(self._all.summary)}
        whole = {
            (each.model, each.split, each.metric): each for each in self.rows(self._all.summary_of_all_rows)
        }
        exposed = {each.model for each in self._exposure if each.seen}
        rows = [
            [name, self._seeds(each), *(_cell(scores.get((model, *column))) for column in self._columns)]
            for model, each in self._models.items()
            for name, scores in [(model, found), *[(f"{model} (all rows)", whole)] * (model in exposed)]
        ]
        rows += self._trivial(blanks=1)
        notes = [*self._about_intervals(found.values()), *self._faults(), *self._forced_choice()[1]]
        if exposed:
            notes.append('A line without "all rows" leaves out the rows that the model met in training.')
        for model in self._done:
            split = [each for each in found.values() if each.model == model and each.outcomes]
            if text := "; ".join(f"{outcomes(each)} on {each.split} {each.metric}" for each in split):
                notes.append(f"The seeds of {model} split: {text}.")
        fewer = {
            (each.model, each.split): each.seeds
            for each in found.values()
            if each.seeds < self._models[each.model].finished
        }
        notes += [
            f"{model} has {split} scores for only {counted(n, 'seed')}."
            for (model, split), n in fewer.items()
        ]
        return self._table(self.task, ["model", "seeds", *map(" ".join, self._columns)], rows, notes)

    def comparisons(self) -> Table:
        """Return the differences between models. Each caveat is a numbered note."""
        numbers: dict[str, int] = {}
        rows = [
            [
                each.model,
                f"{each.against} ({each.role})",
                f"{each.split} {each.metric}",
                f"{each.difference:+.3f} {bounds(each.low, each.high, sign='+')}",
                p_value(each.p_value),
                p_value(each.p_corrected),
                " ".join(
                    f"({numbers.setdefault(caveat, len(numbers) + 1)})"
                    for caveat in each.caveat.split(SEPARATOR)
                    if caveat
                ),
            ]
            for each in self.rows(self._all.comparisons)
            if not each.void
        ]
        notes = [
            "Differences on the same items, with 95% intervals. The task's main score is corrected by Holm's "
            "method, over all its comparisons and swept variants. Read the other p-values as exploratory.",
            *self._unseen,
            *(f"({number}) {caveat}." for caveat, number in numbers.items()),
            *self._methods(self._done),
        ]
        header = ["model", "against", "score", "difference", "p", "corrected p", "caveats"]
        return Table("Comparisons", header, rows, notes, text_columns=3)

    def forced_choice(self) -> Table:
        """Return forced choice beside its controls, for the models that have both."""
        found, bare = self._forced_choice()
        rows = [
            [*key, *map(_cell, cells), *(decimal(getattr(cells[0], column)) for column in TRIVIAL)]
            for key, cells in found.items()
        ]
        notes = [
            "The share of rows on which the target is more probable than every rival's output. A fluent model "
            "scores well without the task, so read only the gain over both controls.",
            *self._about_intervals(cells[0] for cells in found.values()),
            *self._unseen,
            *bare,
        ]
        header = ["model", "split", "forced choice", "before training", "before training, no source"]
        header += TRIVIAL.values()
        return self._table("Forced choice", header, rows, notes, 2)

    def _forced_choice(self) -> tuple[dict[tuple[str, str], list[Any]], list[str]]:
        """The three figures by model and split, and a note on the models that lack the controls."""
        found: dict[tuple[str, str], list[Any]] = {}
        for each in sorted(self.rows(self._all.forced_choice), key=lambda each: self._done.index(each.model)):
            found.setdefault((each.model, each.split), []).append(each)
        whole = {
            key: cells
            for key, cells in found.items()
            if [each.seeds for each in cells] == [cells[0].seeds] * len(FORCED_CHOICE)
        }
        if not (bare := [key[0] for key in found if key not in whole]):
            return whole, []
        return whole, [
            f"Forced choice is not shown for {listed(bare)}: it cannot be read without its controls, which not "
            "every run recorded."
        ]

    def published(self) -> Table:
        """Return the published figures beside our selected checkpoint and our mean over checkpoints."""
        rows = [
            [
                each.model,
                f"{each.split} {each.metric}",
                *map(decimal, (each.selected, each.learned, each.published)),
            ]
            for each in (self.rows(self._all.published) if len(self._all.study.published) else ())
        ]
        header = ["model", "score", "selected checkpoint", "mean over learned checkpoints", "published"]
        note = "Learned checkpoints are those that had learned the task, judged on dev."
        if any(row[1].startswith("gen ") for row in rows):
            note += " The gen scores of Mueller et al. (2022) are means over such checkpoints."
        return self._table("Beside the published figures", header, rows, [note], 2)

    def seeds(self) -> Table:
        """Return every run's scores."""
        values = {tuple(each[1:5]): each.value for each in self.rows(self._all.seed_scores)}
        verdicts = {(each.model, each.seed): each.verdict for each in self.rows(self._all.verdicts)}
        judged = any(verdicts.values())
        rows = [
            [
                run.model,
                str(run.seed) if run.record.seeded else MISSING,
                *[verdicts[run.model, run.seed] or MISSING] * judged,
                str(run.selected_step) if run.steps else MISSING,
                *(decimal(values.get((run.model, run.seed, *column))) for column in self._columns),
            ]
            for run in self.rows(self._all.study.runs)
            if run.state == "finished"
        ]
        rows += self._trivial(blanks=2 + judged)
        header = ["model", "seed", *["verdict"] * judged, "selected step", *map(" ".join, self._columns)]
        return self._table("Every seed", header, rows, self._unseen, 2 + judged)

    def errors(self, split: str) -> Table:
        """Return each model's share of each leading error."""
        found = {
            (each.category, each.model): each.share
            for each in self.rows(self._all.error_shares)
            if each.split == split
        }
        models = list(dict.fromkeys(model for _, model in found))
        names = sorted({name for name, _ in found}, key=lambda name: (name != "correct", name))
        rows = [[name, *(f"{found.get((name, model), 0):.1%}" for model in models)] for name in names]
        notes = ["These shares include the rows that a model met in training."] if self._unseen else []
        return self._table(f"Leading error on {split}", ["category", *models], rows, notes, models=models)

    def tags(self, split: str) -> Table:
        """Return each model's first metric by tag."""
        found = {(each.tag, each.model): each for each in self.rows(self._all.by_tag) if each.split == split}
        if not found:
            return Table("", [], [])
        models, first = list(dict.fromkeys(model for _, model in found)), next(iter(found.values()))
        trivial = TRIVIAL if is_choice(first) else {}
        rows = [
            [tag, f"{each.n:,}", *(_cell(found.get((tag, model))) for model in models)]
            + [decimal(getattr(each, column)) for column in trivial]
            for tag, each in {each.tag: each for each in found.values()}.items()
        ]
        notes = [*self._about_intervals(found.values()), *self._unseen]
        if any(each.clusters for each in self.rows(self._all.summary) if each.split == split):
            notes.append(
                f"With fewer than {FEW_CLUSTERS} clusters, a tag's interval is about those clusters only."
            )
        if first.tags > MOST_TAGS:
            notes.append(f"These are the {MOST_TAGS} commonest tags. results_by_tag.csv has all.")
        return self._table(
            f"{split} {first.metric} by tag",
            ["tag", "rows", *models, *trivial.values()],
            rows,
            notes,
            models=models,
        )

    def _table(
        self,
        title: str,
        header: Sequence[str],
        rows: Sequence[Sequence[str]],
        notes: Sequence[str],
        text_columns: int = 1,
        models: Sequence[str] = (),
    ) -> Table:
        """A table with the caveats of its `models`, which by default are those of its first column."""
        return Table(
            title, header, rows, [*notes, *self.notes_on(models or [row[0] for row in rows])], text_columns
        )

    def notes_on(self, models: Sequence[str]) -> list[str]:
        """Return the methods and the caveats of these models."""
        return [
            *self._methods(models),
            *caveats(self._models[name] for name in models if name in self._models),
        ]

    def _methods(self, models: Sequence[str]) -> Iterator[str]:
        for method, meaning in METHODS.items():
            if names := [model for model in models if self.methods.get(model) == method]:
                yield f"Method of {listed(names, most=100)}: {method}. {meaning}"

    def _trivial(self, blanks: int) -> list[list[str]]:
        """Rows to set under the models' own, if any column is a choice among texts."""
        found = {(each.split, each.metric): each for each in self.rows(self._all.summary) if is_choice(each)}
        return [
            [f"({name})", *[MISSING] * blanks]
            + [decimal(getattr(found.get(column), key, None)) for column in self._columns]
            for key, name in TRIVIAL.items()
            if found
        ]

    def _seeds(self, model: Any) -> str:
        if not model.seeded:
            return MISSING
        return (
            str(model.finished) if model.finished == model.planned else f"{model.finished} of {model.planned}"
        )

    def _about_intervals(self, found: Iterable[Any]) -> Iterator[str]:
        found = list(found)
        seeded = [each for each in found if self._models[each.model].seeded]
        few = [each.model for each in seeded if each.seeds < MIN_SEEDS]
        if len(few) < len(seeded):
            yield "Means, with 95% intervals over seeds and items."
        elif self._done:
            yield "Means, with 95% intervals over items only."
        if clustered := [each.split for each in found if each.clusters]:
            yield f"On {listed(clustered)}, rows come in clusters, and each cluster counts as one item."
        if few:
            which = f" ({listed(few)})" if len(few) < len(seeded) else ""
            yield (
                f"With fewer than {MIN_SEEDS} seeds{which}, the variance between seeds is unknown, so an interval "
                "only spans those of the single runs."
            )

    def _faults(self) -> Iterator[str]:
        learning = self.rows(self._all.learning)
        for model, each in self._models.items():
            if failed := [run for run in learning if run.model == model and not run.learned]:
                seeds = f" with {len(failed)} of its seeds" if len(failed) < each.finished else ""
                yield (
                    f"{model} did not learn the task{seeds}: its dev {failed[0].metric} is below "
                    f"{failed[0].required}, copies aside."
                )
            if each.truncated:
                yield f"{model}: {counted(each.truncated, 'output')} reached the length limit."
        for run in self.rows(self._all.study.runs):
            if run.state != "finished":
                yield f"{run.model}, seed {run.seed}: {run.state}. {run.reason}".strip()
