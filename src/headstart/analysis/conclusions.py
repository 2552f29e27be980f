"""All that is concluded from a study, each part computed when it is first asked for."""

from functools import cached_property
from typing import Any

import pandas as pd

from headstart.analysis import (
    choices,
    comparisons,
    factors,
    head_start,
    learning,
    probes,
    summaries,
    sweeps,
    tuning,
    verdicts,
)
from headstart.analysis.exposure import SEEN
from headstart.analysis.frames import MODEL, RUN, RunKey, StudyFrames, rows_of, untagged


class Conclusions:
    """The DataFrames that the report shows. The function behind each one lists its columns.

    Attributes:
        all_rows: The study as it was evaluated.
        study: Without the items that each run met in training.
    """

    def __init__(self, study: StudyFrames) -> None:
        self.all_rows, self.study = study, study.without(SEEN)

    @cached_property
    def exposure(self) -> pd.DataFrame:
        """How many rows of each split a model met in training, and how many it cannot read or write."""
        return summaries.exposure(self.all_rows)

    @cached_property
    def summary_of_all_rows(self) -> pd.DataFrame:
        """The `summary` with the seen rows too, for the tasks that have any."""
        seen = self.exposure.loc[self.exposure["seen"] > 0, "task"]
        return summaries.summary(self.all_rows, self.columns[self.columns["task"].isin(seen)])

    @cached_property
    def models(self) -> pd.DataFrame:
        """How many seeds of each model have finished, and what must be said of it."""
        return summaries.models(self.study)

    @cached_property
    def columns(self) -> pd.DataFrame:
        """The splits and metrics of each task's results table."""
        return summaries.columns(self.all_rows)

    @cached_property
    def repeated(self) -> pd.DataFrame:
        """The splits whose rows are mostly repeats."""
        return comparisons.repeated_rows(self.study)

    @cached_property
    def results(self) -> pd.DataFrame:
        """Every score of every run, on whole splits."""
        return untagged(self.study.scores)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """Each model's mean and interval in each of the `columns`."""
        return summaries.summary(self.study, self.columns)

    @cached_property
    def seed_scores(self) -> pd.DataFrame:
        """Each run's score in each of the `columns`."""
        return summaries.seed_scores(self.study, self.columns)

    @cached_property
    def forced_choice(self) -> pd.DataFrame:
        """The same for forced choice and its controls."""
        return summaries.forced_choice(self.study, self.columns)

    @cached_property
    def by_tag(self) -> pd.DataFrame:
        """The same for each tag."""
        return summaries.by_tag(self.study, self.columns)

    @cached_property
    def crossed_tags(self) -> pd.DataFrame:
        """The main score by two factors."""
        return factors.crossed_tags(self.study, self.columns)

    @cached_property
    def probed(self) -> pd.DataFrame:
        """The best layers of each run that has been probed, with verdict, right_choice and its model's seeds."""
        runs = self.verdicts[[*RUN, "verdict", "right_choice"]]
        seeds = runs.groupby(MODEL)["seed"].transform("size")
        return probes.best_layers(self.study.probes).merge(runs.assign(seeds=seeds))

    @cached_property
    def region_means(self) -> pd.DataFrame:
        """The surprisal of each region of a suite in each condition."""
        return factors.region_means(self.study.regions)

    @cached_property
    def crossed_regions(self) -> pd.DataFrame:
        """That of its tested regions by its factors."""
        return factors.crossed_regions(self.study.regions)

    @cached_property
    def error_shares(self) -> pd.DataFrame:
        """Each model's share of each leading error."""
        return summaries.error_shares(self.study.errors)

    @cached_property
    def learning(self) -> pd.DataFrame:
        """Whether each run learned its task."""
        return learning.learning(self.all_rows)

    @cached_property
    def learned_curves(self) -> pd.DataFrame:
        """The curves at the checkpoints that had learned the task."""
        return learning.learned_curves(self.study, self.learning)

    @cached_property
    def mean_curves(self) -> pd.DataFrame:
        """Each model's curves, as the mean and range of its seeds."""
        return summaries.mean_curves(self.study.whole_curves)

    @cached_property
    def pretraining_curves(self) -> pd.DataFrame:
        """The same for the losses of each model's pre-training."""
        return summaries.mean_curves(self.study.pretraining)

    @cached_property
    def diagnostics(self) -> pd.DataFrame:
        """The further metrics whose curves are drawn."""
        return summaries.diagnostics(self.study, self.checkpoints, self.learned_checkpoints, self.columns)

    @cached_property
    def checkpoint_means(self) -> pd.DataFrame:
        """Each model's mean over all its seeds' checkpoints."""
        return (
            self.study.whole_curves.groupby([*MODEL, "split", "metric"])["value"]
            .agg(mean="mean")
            .reset_index()
        )

    @cached_property
    def checkpoints(self) -> pd.DataFrame:
        """Each curve's mean and maximum."""
        return summaries.over_checkpoints(self.study.whole_curves)

    @cached_property
    def learned_checkpoints(self) -> pd.DataFrame:
        """The same over the checkpoints that had learned the task."""
        return summaries.over_checkpoints(self.learned_curves)

    @cached_property
    def published(self) -> pd.DataFrame:
        """The published figures beside ours."""
        return summaries.beside_published(self.study, self.learned_checkpoints)

    @cached_property
    def choices(self) -> dict[RunKey, choices.Choices]:
        """Whose choice each run made on each row that decides its verdict."""
        return choices.choices(self.all_rows)

    @cached_property
    def verdicts(self) -> pd.DataFrame:
        """Each run's verdict."""
        return verdicts.verdicts(self.study, self.choices, self.learning, self.learned_curves)

    @cached_property
    def rule_shares(self) -> pd.DataFrame:
        """Each model's shares of correct and of rival choices and outputs, as means over seeds."""
        shares = choices.rule_shares(self.choices)
        ways = {"splits": "last", "rule": "last", "n": "max"} | dict.fromkeys(shares.columns[-4:], "mean")
        return shares.groupby([*MODEL, "rival"], sort=False).agg(ways).reset_index()

    @cached_property
    def edits(self) -> pd.DataFrame:
        """The edits that describe some of a run's outputs."""
        return self.study.edits[self.study.edits["edit"] != ""]

    @cached_property
    def edits_by_split(self) -> dict[tuple[object, ...], list[Any]]:
        """Task, model, seed and split -> its rows of the study's `edits`, the commonest edit first."""
        found: dict[tuple[object, ...], list[Any]] = {}
        for each in rows_of(self.study.edits):
            found.setdefault(each[:4], []).append(each)
        return found

    @cached_property
    def tuning(self) -> pd.DataFrame:
        """The trials of each tuned model."""
        return tuning.trials(self.study)

    @cached_property
    def variants(self) -> pd.DataFrame:
        """The variants of each swept model, and the one that dev prefers."""
        return tuning.variants_on_dev(self.study, self.summary)

    @cached_property
    def rate_variants(self) -> pd.DataFrame:
        """The same among the variants that differ only in their learning rate."""
        return tuning.variants_on_dev(self.study, self.summary, tuning.RATE.__eq__)

    @cached_property
    def searches(self) -> pd.DataFrame:
        """The settings that dev chose, and whether each is at the edge of those tried."""
        return tuning.searches(self.study, self.rate_variants)

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """Which models are compared."""
        return comparisons.pairs(self.study, self.rate_variants, self.searches)

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        """Their differences, tests and caveats."""
        return comparisons.comparisons(self.study, self.pairs, self.columns, self.learning, self.exposure)

    @cached_property
    def lines(self) -> pd.DataFrame:
        """Which runs share a line in the plot of each swept setting."""
        return sweeps.lines(self.study)

    @cached_property
    def sweeps(self) -> pd.DataFrame:
        """The scores along those lines."""
        return sweeps.sweep_scores(
            self.study, self.lines, self.seed_scores.merge(self.columns[~self.columns["rival"]])
        )

    @cached_property
    def head_starts(self) -> pd.DataFrame:
        """What each model is worth in training examples."""
        return head_start.head_starts(self.study, self.lines, self.pairs, self.columns, self.learning)

    @cached_property
    def samples(self) -> pd.DataFrame:
        """One test row of each task, on which most rules differ, with each model's first seed's output."""
        samples = self.study.samples
        rank = samples["split"].map({"dev": 0, "test": 1, "challenge": 3, "gen": 4}).fillna(2)
        ranked = samples.assign(rank=rank, tested=rank > 0).sort_values(
            ["tested", "distinct", "rank"], kind="stable"
        )
        chosen = ranked.drop_duplicates("task", keep="last")[["task", "split", "source"]]
        return samples.merge(chosen).drop_duplicates(MODEL)
