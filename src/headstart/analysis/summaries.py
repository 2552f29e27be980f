"""Means over seeds, with intervals, and summaries of the learning curves."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from headstart.analysis.exposure import SEEN, UNREADABLE
from headstart.analysis.frames import (
    IN_DISTRIBUTION,
    MODEL,
    RUN,
    Scored,
    StudyFrames,
    frame_of,
    rows_of,
)
from headstart.analysis.items import FORCED_CHOICE, GROUP, rules_in, tag_sizes, tagged
from headstart.analysis.learning import is_zero_shot
from headstart.analysis.statistics import MIN_SEEDS, estimate, outcomes
from headstart.analysis.trivial import CHANCE, SHORTER
from headstart.tasks.task import metric_name

MOST_TAGS = 100
MOST_DIAGNOSTICS = 16
FEW_CLUSTERS = 5
"""A tag with fewer clusters is taken to be about those alone, since an interval over them says nothing."""
_ESTIMATE = "mean low high seeds n clusters outcomes chance shorter"


def models(study: StudyFrames) -> pd.DataFrame:
    """Return task, model, planned, finished, seeded, caveat, and the number of `truncated` outputs."""
    cut = study.scores[(study.scores["metric"] == "truncated") & (study.scores["tag"] == "")]
    truncated = (cut["value"] * cut["n"]).groupby([cut["task"], cut["model"]]).sum().to_dict()
    rows = []
    for task, model, planned in rows_of(study.runs.groupby(MODEL, sort=False).size().reset_index()):
        runs = study.finished.get(task, {}).get(model, [])
        seeded, caveat = (runs[0].record.seeded, runs[0].record.caveat) if runs else (True, "")
        rows.append((task, model, planned, len(runs), seeded, caveat, round(truncated.get((task, model), 0))))
    return frame_of(rows, "task model planned finished seeded caveat truncated")


def exposure(study: StudyFrames) -> pd.DataFrame:
    """Return task, model, split, n, seen, unreadable, where there are such rows. Of seeds, the most counts."""
    rows = (
        (task, model, split, len(items), items[SEEN].sum(), items[UNREADABLE].sum())
        for (task, model, _), splits in study.items.items()
        for split, items in splits.items()
    )
    frame = frame_of((row for row in rows if any(row[-2:])), "task model split n seen unreadable")
    return frame.groupby([*MODEL, "split"], sort=False).max().reset_index()


def seed_scores(study: StudyFrames, wanted: pd.DataFrame) -> pd.DataFrame:
    """Return task, model, seed, split, metric, value, for each task, split and metric wanted."""
    rows = [
        (
            each.task,
            model,
            run.seed,
            each.split,
            each.metric,
            items[each.metric].groupby(items[GROUP], observed=True).mean().mean(),
        )
        for each in rows_of(wanted)
        for model, runs in study.finished[each.task].items()
        for run in runs
        if each.metric in (items := study.items[each.task, model, run.seed].get(each.split, pd.DataFrame()))
    ]
    return frame_of(rows, "task model seed split metric value").dropna()


def columns(study: StudyFrames) -> pd.DataFrame:
    """Return the scores worth a column: task, split, metric, rival, main.

    `rival` marks a metric that counts how often a rival rule was followed. `main` marks the one score of
    each task that its findings quote.
    """
    rows = [(task, *column) for task in study.finished for column in _columns(study, task)]
    return frame_of(rows, "task split metric rival main").astype({"rival": bool, "main": bool})


def _columns(study: StudyFrames, task: str) -> Iterator[tuple[str, str, bool, bool]]:
    runs = [run for seeds in study.finished[task].values() for run in seeds]
    items = {split: each for run in runs for split, each in study.items[task, run.model, run.seed].items()}
    rivals = dict.fromkeys(metric for run in runs for metric in run.rival_metrics)
    headline = dict.fromkeys(metric for run in runs for metric in run.record.data.headline)
    known_rivals = {*rivals, *(metric_name(rule) for run in runs for rule in run.record.data.rivals)}
    own = [metric for metric in headline if metric not in known_rivals]
    # Rivals that are not in the headline get a column only where the task has no metric of its own for them.
    every = [*headline] if len(own) < len(headline) else [*headline, *rivals]
    swept = any(run.factors.task_values or run.factors.model_values for run in runs)  # and so chosen on dev
    splits = [split for split in items if split != "dev" or swept or "test" not in items]
    main = next((split for split in ("gen", "test") if split in splits), splits[-1] if splits else None)
    for split in splits:
        metrics = every
        if "gen" in splits and split in (*IN_DISTRIBUTION, "challenge"):
            metrics = own if split == "test" and is_zero_shot(items) else own[:1]
        applied = [each for each in metrics if each in items[split] and items[split][each].notna().any()]
        for metric in applied:
            yield split, metric, metric in known_rivals, split == main and metric == applied[0]


def summary(study: StudyFrames, wanted: pd.DataFrame) -> pd.DataFrame:
    """Return each model's score on each task, split and metric wanted.

    Returns:
        task, model, split, metric, mean, low, high, the numbers of seeds, rows (n) and resampled clusters,
        the `outcomes` of seeds that split, and for a choice among texts the scores `chance` and `shorter`.
    """
    rows = [
        (each.task, model, each.split, each.metric, *summarised(scored, each.metric))
        for each in rows_of(wanted)
        for model in study.finished[each.task]
        if (scored := study.scored([(each.task, model)], each.split, each.metric))
    ]
    return frame_of(rows, f"task model split metric {_ESTIMATE}")


def summarised(scored: Scored, metric: str, fewest_clusters: int = 0) -> tuple[object, ...]:
    """Return the columns of a `summary` from `mean` on."""
    (scores,), clusters = scored.sides, scored.clusters
    if (count := 0 if clusters is None else int(clusters.max()) + 1) < fewest_clusters:
        clusters, count = None, 0
    is_choice = CHANCE + metric in scored.items
    trivial = [scored.items[column + metric].mean() if is_choice else np.nan for column in (CHANCE, SHORTER)]
    return *estimate(scores, clusters), len(scores), len(scored.items), count, outcomes(scores), *trivial


def forced_choice(study: StudyFrames, shown: pd.DataFrame) -> pd.DataFrame:
    """Return the `summary` of forced choice and of its controls, on the splits that test generalisation."""
    splits = shown[["task", "split"]].drop_duplicates()
    has_gen = splits["task"].isin(splits.loc[splits["split"] == "gen", "task"])
    splits = splits[~(has_gen & splits["split"].isin(IN_DISTRIBUTION))]
    return summary(study, splits.merge(pd.DataFrame({"metric": FORCED_CHOICE}), how="cross"))


def by_tag(study: StudyFrames, shown: pd.DataFrame) -> pd.DataFrame:
    """Return the `summary` of each split's first metric by `tag`.

    Only the `MOST_TAGS` commonest tags of a split are kept. `tags` is how many it has in all.
    """
    rows = []
    for task, split, metric, *_ in rows_of(shown.drop_duplicates(["task", "split"])):
        for model in study.finished[task]:
            if scored := study.scored([(task, model)], split, metric):
                sizes = tag_sizes(scored.items)
                rows += [
                    (task, model, split, metric, tag, len(sizes), *summarised(part, metric, FEW_CLUSTERS))
                    for tag, _ in sorted(sizes.most_common(MOST_TAGS))
                    if (part := scored.only(tagged(scored.items, tag)))
                ]
    return frame_of(rows, f"task model split metric tag tags {_ESTIMATE}")


def error_shares(errors: pd.DataFrame) -> pd.DataFrame:
    """Return task, model, split, category, share. Seeds are pooled, and a split's shares add up to 1."""
    counts = errors.groupby([*MODEL, "split", "category"], sort=False)["count"].sum().reset_index()
    totals = counts.groupby([*MODEL, "split"])["count"].transform("sum")
    return counts.assign(share=counts["count"] / totals).drop(columns="count")


def over_checkpoints(curves: pd.DataFrame) -> pd.DataFrame:
    """Return task, model, seed, split, metric, mean, max, checkpoints, as Mueller et al. (2022) report."""
    groups = curves[curves["split"] != "train"].groupby([*RUN, "split", "metric"], sort=False)["value"]
    return groups.agg(mean="mean", max="max", checkpoints="size").reset_index()


def mean_curves(curves: pd.DataFrame) -> pd.DataFrame:
    """Return task, model, split, metric, step, and the `mean`, `low` and `high` of the seeds at that step.

    A seed that stopped early keeps its last value, so that its leaving does not move the mean.
    """
    keys = [*MODEL, "split", "metric"]
    steps = curves[[*MODEL, "step"]].drop_duplicates()
    grid = curves[[*keys, "seed"]].drop_duplicates().merge(steps, on=MODEL).sort_values("step", kind="stable")
    filled = grid.merge(curves, on=[*keys, "seed", "step"], how="left")
    filled["value"] = filled.groupby([*keys, "seed"])["value"].ffill()
    groups = filled.dropna(subset="value").groupby([*keys, "step"], sort=False)["value"]
    return groups.agg(mean="mean", low="min", high="max").reset_index()


def beside_published(study: StudyFrames, learned: pd.DataFrame) -> pd.DataFrame:
    """Add our `selected` checkpoint's score, and our mean over the `learned` checkpoints, to each figure."""
    keys = [*MODEL, "split", "metric"]
    whole = study.scores[study.scores["tag"] == ""]
    ours = whole.groupby(keys)["value"].agg(selected="mean").reset_index()
    over = learned.groupby(keys).agg(learned=("mean", "mean"), checkpoints=("checkpoints", "sum"))
    return study.published.merge(ours, on=keys, how="left").merge(over.reset_index(), on=keys, how="left")


def too_few(seeded: bool, seeds: int) -> bool:
    """Return whether a model's runs are too few to speak of the model."""
    return seeded and seeds < MIN_SEEDS


def unlearned_models(learning: pd.DataFrame) -> set[tuple[str, str]]:
    """Return each task and model of which most seeds did not learn the task."""
    shares = learning.groupby(MODEL)["learned"].mean()
    return set(shares.index[shares < 0.5])


def diagnostics(
    study: StudyFrames, checkpoints: pd.DataFrame, learned: pd.DataFrame, shown: pd.DataFrame
) -> pd.DataFrame:
    """Return task, split, metric: the further metrics that were traced on each task's main split.

    These are the steps of a transformation, such as `object_moved`. Of a task with too many to draw, those
    are kept that rose highest at the `learned` checkpoints. Both frames come from `over_checkpoints`.
    """
    rows = []
    for task, split, *_ in rows_of(shown[shown["main"]]):
        rivals = [
            metric_name(rule) + ending
            for model in study.finished[task]
            for items in study.item_tables(task, model, split)[:1]
            for rule in rules_in(items)
            for ending in ("", "_exact", "_choice")
        ]
        known = ["truncated", "loss", *rivals, *shown.loc[shown["task"] == task, "metric"]]
        tops, when_learned = (
            each[(each["task"] == task) & (each["split"] == split) & ~each["metric"].isin(known)]
            .groupby("metric")["max"]
            .max()
            for each in (checkpoints, learned)
        )
        if len(tops) > MOST_DIAGNOSTICS:
            tops = when_learned[when_learned > 0].nlargest(MOST_DIAGNOSTICS // 2).sort_index()
        rows += [(task, split, metric) for metric in tops.index]
    return frame_of(rows, "task split metric")
