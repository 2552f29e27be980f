"""What the structural probes found: the best layer of each run, and the mean of each layer."""

import pandas as pd

from headstart.analysis.frames import MODEL, RUN
from headstart.store.probes import NEXT_WORD, RANDOM, UUAS
from headstart.tasks.dependencies import HELD_OUT

SIDES = {
    ("trained", UUAS): "trained",
    ("untrained", UUAS): "untrained",
    ("untrained", RANDOM): "random",
    ("untrained", NEXT_WORD): "next_word",
}


def _by_side(probes: pd.DataFrame) -> pd.DataFrame:
    return probes.assign(side=[SIDES[each] for each in zip(probes["weights"], probes["metric"], strict=True)])


def best_layers(probes: pd.DataFrame) -> pd.DataFrame:
    """Return task, model, seed, split, the trained model's layer, and the UUAS of each of the `SIDES`.

    Each side has the layer that was best on the held-out sentences of `train`.
    """
    if probes.empty:
        return probes[[*RUN, "split", "layer"]]
    rows = _by_side(probes)
    held_out = rows[rows["split"] == HELD_OUT]
    best = held_out.loc[
        held_out.groupby([*RUN, "side"], sort=False)["value"].idxmax(), [*RUN, "side", "layer"]
    ]
    rows = rows[rows["split"] != HELD_OUT].merge(best)
    wide = rows.pivot(index=[*RUN, "split"], columns="side", values="value").reset_index()
    return rows.loc[rows["side"] == "trained", [*RUN, "split", "layer"]].merge(wide)


def layer_means(probes: pd.DataFrame) -> pd.DataFrame:
    """Return task, model, split, side, layer, and the mean, lowest and highest UUAS of the seeds."""
    rows = _by_side(probes[probes["split"] != HELD_OUT])
    groups = rows.groupby([*MODEL, "split", "side", "layer"], sort=False)["value"]
    return groups.agg(mean="mean", low="min", high="max").reset_index()
