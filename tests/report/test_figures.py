from itertools import pairwise

import pandas as pd
import pytest
from matplotlib import font_manager
from matplotlib.text import Text

from headstart.analysis.summaries import mean_curves
from headstart.report import canvas, figures
from headstart.report.contents import Contents
from headstart.tasks.loading import open_task
from headstart.tasks.scoring import means
from tests.analysis.folders import Folder, drawn

COLUMNS = [("gen", "exact_match"), ("gen", "main_aux"), ("gen", "move_first"), ("challenge", "exact_match")]


def curves(*runs):
    """Each run is a model, a seed, and its scores by step."""
    rows = [
        ("q", model, seed, step, *column, value)
        for model, seed, values in runs
        for step, value in values.items()
        for column in COLUMNS
    ]
    return mean_curves(
        pd.DataFrame(rows, columns=["task", "model", "seed", "step", "split", "metric", "value"])
    )


def flat(every, steps):
    return dict.fromkeys(range(every, steps + 1, every), 0.5)


def draw(frame, columns=COLUMNS, notes=()):
    figure = figures.learning_curves(frame, columns, canvas.styles_for(frame["model"]), notes)
    figure.draw_without_rendering()
    return figure


def test_a_curve_is_the_mean_with_a_band_and_a_seed_that_stopped_keeps_its_score():
    with canvas.drawing([]):
        panel = draw(curves(("m", 0, {1: 0.2, 2: 0.4}), ("m", 1, {1: 0.6}))).axes[0]
    (line,), (band, _) = panel.lines, panel.collections
    assert line.get_xydata().tolist() == [[1, 0.4], [2, 0.5]]
    assert set(map(tuple, band.get_paths()[0].vertices)) == {(1, 0.2), (1, 0.6), (2, 0.4), (2, 0.6)}


@pytest.mark.parametrize(("every", "short", "long"), [(20, 60, 800), (500, 2000, 90_000), (1, 5, 900)])
def test_runs_of_unlike_length_share_a_log_axis_whose_labels_do_not_touch(every, short, long):
    with canvas.drawing([]):
        panel = draw(curves(("short", 0, flat(every, short)), ("long", 0, flat(short, long)))).axes[0]
        low, high = panel.get_xlim()
        labels = [each for each in panel.get_xticklabels() if low <= each.get_position()[0] <= high]
        boxes = sorted((each.get_window_extent() for each in labels), key=lambda box: box.x0)
    assert panel.get_xscale() == "log"
    assert len(boxes) >= 2
    assert all(left.x1 < right.x0 for left, right in pairwise(boxes))


@pytest.mark.parametrize(("panels", "points"), [(1, 219), (4, 455)])
def test_a_figure_fits_a_paper_with_all_its_text_inside(panels, points):
    names = ["lstm", "t5-small+features.weights=pretrained+learning_rate=0.0003+max_steps=2000", "$x_1$"]
    with canvas.drawing([]):
        frame = curves(*((name, 0, flat(10, 50)) for name in names))
        figure = draw(
            frame, COLUMNS[:panels], ["tree is given the target's tree shape, which no other model is."]
        )
        box = figure.get_tightbbox()
        assert min(text.get_fontsize() for text in figure.findobj(Text)) >= 8
    assert points - 1 < figure.get_figwidth() * 72.27 <= points
    assert min(box.x0, box.y0, figure.get_figwidth() - box.x1, figure.get_figheight() - box.y1) >= 0


@pytest.mark.figures
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("installed", [True, False])
def test_chinese_names_get_a_font_or_one_line_of_advice(monkeypatch, caplog, installed):
    if not installed:
        monkeypatch.setattr(font_manager, "findSystemFonts", list)
    elif not any(
        font_manager.get_font(path).get_char_index(ord("模")) for path in font_manager.findSystemFonts()
    ):
        pytest.skip("no font with Chinese characters is installed")
    with canvas.drawing(["模型"]):
        svg = canvas.render(draw(curves(("模型", 0, flat(1, 2))), COLUMNS[:1]), "svg")
    lines = caplog.messages
    assert (b"LastResort" in svg) != installed
    assert len(lines) == (not installed)
    assert installed or "No installed font has 型模" in lines[0]


def test_each_seeds_mix_of_frozen_layers_is_a_line():
    mixes = [("m", [0.2, 0.8]), ("m", [0.6, 0.4])]
    with canvas.drawing([]):
        (panel,) = figures.layer_weights(mixes, canvas.styles_for(["m"]), []).axes
    assert [line.get_xydata().tolist() for line in panel.lines] == [
        [[1, 0.2], [2, 0.8]],
        [[1, 0.6], [2, 0.4]],
    ]


def test_the_curves_of_the_papers_zero_shot_and_error_figures_are_chosen(tmp_path):
    """Figures 3 and 12 show both scores on both structures, and Figures 8 to 11 each step of a passive."""
    task, splits = open_task("passive-en-de"), drawn("passive-en-de")
    curve = [
        (100, split, *score)
        for split in ("dev", "test", "gen")
        for score in means((row, task.judge(row, row.target)) for row in splits[split])
    ]
    found = (
        Folder(tmp_path, "passive-en-de").add("m", lambda row: row.target, curve=curve).results()._conclusions
    )
    assert "figures/q.details.pdf" in Contents(found, {}).files
    shown = set(zip(found.columns["split"], found.columns["metric"], strict=True))
    assert shown >= {
        (split, metric) for split in ("test", "gen") for metric in ("exact_match", "object_noun")
    }
    assert set(found.diagnostics["metric"]) >= {
        *("object_moved", "subject_moved", "subject_head_moved", "verb_reinflected", "aux_inserted"),
        *("first_np_not_reinflected", "second_np_not_reinflected"),
    }
