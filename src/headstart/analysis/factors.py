"""Factorial designs: surprisal by region and condition, and a score by two factors at once."""

import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, product

import numpy as np
import pandas as pd

from headstart.analysis.frames import MODEL, StudyFrames, frame_of, groups_of, rows_of
from headstart.analysis.items import TAGS, tagged
from headstart.analysis.statistics import Matrix, estimate_mean
from headstart.analysis.summaries import FEW_CLUSTERS, summarised

SUITE = [*MODEL, "split", "suite"]
_MOST_LEVELS = 6


def factors_in(tags: Sequence[str]) -> dict[str, str]:
    """Return the level that tags such as `number=plural` give each factor."""
    found: dict[str, str] = {}
    for name, _, level in (tag.partition("=") for tag in tags if "=" in tag[1:]):
        found[name] = f"{found[name]};{level}" if name in found else level
    return found


def _cells(regions: pd.DataFrame) -> Iterator[tuple[tuple[object, ...], pd.DataFrame, dict[str, Matrix]]]:
    """For each model and region of a suite: its key, its first row in each condition, and their (seeds, items) bits."""
    for key, suite in groups_of(regions, *SUITE).items():
        codes, values = zip(
            *(pd.factorize(suite[name]) for name in ("position", "condition", "seed", "item")), strict=True
        )
        bits = np.full(list(map(len, values)), np.nan)
        bits[codes] = suite["surprisal"].to_numpy()
        firsts = groups_of(suite.drop_duplicates(["position", "condition"]), "position")
        for position, table in zip(values[0], bits, strict=True):
            yield key, firsts[position], dict(zip(values[1], table, strict=True))


def _mean(bits: Matrix) -> tuple[float, float, float, int]:
    """Items that lack a condition are left out."""
    bits = bits[:, ~np.isnan(bits).any(0)]
    return *estimate_mean(bits), bits.shape[1]


def region_means(regions: pd.DataFrame) -> pd.DataFrame:
    """Return task, model, split, suite, condition, region, position, tested, a `text`, mean, low, high, n."""
    rows = (
        (
            *key,
            each.condition,
            each.region,
            each.position,
            each.tested,
            each.text,
            *_mean(bits[each.condition]),
        )
        for key, firsts, bits in _cells(regions)
        for each in rows_of(firsts)
    )
    return frame_of(rows, f"{' '.join(SUITE)} condition region position tested text mean low high n")


def crossed_regions(regions: pd.DataFrame) -> pd.DataFrame:
    """Cross a suite's last factor with the others, in the regions that a formula names, or else in all.

    Of two levels, the difference within items is added. Of two by two, that includes the interaction.

    Returns:
        task, model, split, suite, region, the names of the `factors`, row, column, mean, low, high, n.
    """
    rows = []
    wanted = regions["tested"] | ~regions.groupby(SUITE)["tested"].transform("any")
    for key, firsts, bits in _cells(regions[wanted]):
        levels = {each.condition: json.loads(each.factors) for each in rows_of(firsts)}
        if len({tuple(each.values()) for each in levels.values()}) < len(levels) or not all(levels.values()):
            levels = {condition: {"condition": condition} for condition in levels}
        cells = {}
        for condition, each in levels.items():
            *others, last = each.values()
            cells[", ".join(others), last] = bits[condition]
        cells = _with_differences(_with_differences(cells))
        names, region = tuple(next(iter(levels.values()))), firsts["region"].iloc[0]
        rows += [(*key, region, names, *place, *_mean(each)) for place, each in cells.items()]
    return frame_of(rows, f"{' '.join(SUITE)} region factors row column mean low high n")


def _with_differences(cells: Mapping[tuple[str, str], Matrix]) -> dict[tuple[str, str], Matrix]:
    """Add a third column to two, and transpose."""
    rows, columns = (list(dict.fromkeys(each)) for each in zip(*cells, strict=True))
    found = {(column, row): each for (row, column), each in cells.items()}
    for row in rows if len(columns) == 2 and len(cells) == 2 * len(rows) else ():
        found[" - ".join(columns), row] = cells[row, columns[0]] - cells[row, columns[1]]
    return found


def crossed_tags(study: StudyFrames, columns: pd.DataFrame) -> pd.DataFrame:
    """Return each task's main score by the first two of its rows' factors that are fully crossed.

    Returns:
        task, model, split, metric, the names of the `factors`, row, column, mean, low, high, n.
    """
    rows = []
    for task, split, metric, *_ in rows_of(columns[columns["main"]]):
        for model in study.finished[task]:
            if not (scored := study.scored([(task, model)], split, metric)):
                continue
            names, cells = _crossed([factors_in(json.loads(each)) for each in scored.items[TAGS].unique()])
            for cell in cells:
                one, two = (
                    tagged(scored.items, f"{name}={level}") for name, level in zip(names, cell, strict=True)
                )
                if part := scored.only(one & two):
                    found = summarised(part, metric, FEW_CLUSTERS)
                    rows.append((task, model, split, metric, names, *cell, *found[:3], len(part.items)))
    return frame_of(rows, "task model split metric factors row column mean low high n")


def _crossed(kinds: Sequence[Mapping[str, str]]) -> tuple[tuple[str, ...], list[tuple[str, ...]]]:
    levels = {name: list(dict.fromkeys(each.get(name) for each in kinds)) for name in kinds[0]}
    few = [
        name
        for name, each in levels.items()
        if 1 < len(each) <= _MOST_LEVELS and None not in each and name != "item"
    ]
    for one, two in combinations(few, 2):
        if len({(each[one], each[two]) for each in kinds}) == len(levels[one]) * len(levels[two]):
            return (one, two), list(product(map(str, levels[one]), map(str, levels[two])))
    return (), []
