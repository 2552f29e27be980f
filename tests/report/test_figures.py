from itertools import pairwise
from types import SimpleNamespace

import pytest

from headstart.report import figures

COLUMNS = [("gen", "exact_match"), ("gen", "main_aux"), ("gen", "move_first")]


def run(every, steps):
    curve = [(step, *column, "", 0.5, 10) for step in range(every, steps + 1, every) for column in COLUMNS]
    return SimpleNamespace(curve=curve, record={"steps": steps})


@pytest.mark.parametrize(
    ("every", "short", "long"), [(20, 60, 800), (20, 100, 800), (500, 2000, 90_000), (1, 5, 900)]
)
def test_runs_of_unlike_length_share_a_log_axis_whose_labels_do_not_touch(every, short, long):
    models = {"short": [run(every, short)], "long": [run(short, long)]}
    figure = figures.learning_curves(models, COLUMNS, {"short": {}, "long": {}})
    figure.draw_without_rendering()
    for panel in figure.axes:
        low, high = panel.get_xlim()
        labels = [
            each for each in panel.get_xticklabels(which="both") if low <= each.get_position()[0] <= high
        ]
        boxes = sorted(
            (each.get_window_extent() for each in labels if each.get_text()), key=lambda box: box.x0
        )
        assert panel.get_xscale() == "log"
        assert len(boxes) >= 2
        assert all(left.x1 < right.x0 for left, right in pairwise(boxes))
