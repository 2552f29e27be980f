"""Figures at the size at which a paper prints them: one column or one page wide, in 8-point type.

Panels are placed by arithmetic, since Matplotlib's layout engines take longer than the drawing.
"""

import io
import logging
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import cycle
from typing import Any

import matplotlib
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path

Styles = Mapping[str, Mapping[str, Any]]

# Okabe and Ito's colours, which stay apart under colour blindness. Markers tell them apart in grey.
_COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9", "#000000")
_STYLES = [
    {"color": colour, "marker": marker, "linestyle": dashes, "markersize": 3, "linewidth": 1.1}
    for dashes in ("-", "--", ":")
    for colour, marker in zip(_COLOURS, "os^Dv<>", strict=True)
]
_FONT = "DejaVu Sans"
_SETTINGS: Any = {
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.titlepad": 4,
    "axes.titley": 1,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "text.parse_math": False,
    "svg.hashsalt": "headstart",  # the same figure gives the same bytes
    "pdf.fonttype": 42,  # publishers refuse Type 3
}
COLUMN, PAGE = 219, 455  # the widths of an ACL paper, in points
_POINTS_AN_INCH = 72.27  # TeX's
LINE = 10  # the height of a line of text, in points
_LEFT, _GAP, _RIGHT = 26, 16, 12
_log = logging.getLogger(__name__)


def styles_for(names: Iterable[str], known: Styles | None = None) -> Styles:
    """Return each name's colour and marker. A `known` name keeps its own, so that all figures agree."""
    kept = {name: (known or {}).get(name) for name in names}
    free = cycle([style for style in _STYLES if style not in kept.values()] or _STYLES)
    return {name: style or next(free) for name, style in kept.items()}


@contextmanager
def drawing(names: Iterable[str]) -> Iterator[None]:
    """Set Matplotlib up for a report's figures, with installed fonts that have these names' characters."""
    fonts, missing = _fonts_for(set("".join(names)))
    if missing:
        _log.warning(
            "No installed font has %s, so the figures show boxes. Install one that does, such as Noto Sans CJK, "
            "and run `headstart report` again.",
            "".join(sorted(missing)[:8]),
        )
    log = logging.getLogger("matplotlib.font_manager")
    level = log.level
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_SETTINGS | {"font.family": fonts})
        warnings.filterwarnings("ignore", "Glyph .* missing from font|Matplotlib currently does not support")
        log.setLevel(logging.ERROR)  # it complains of a font that has no regular weight
        try:
            yield
        finally:
            log.setLevel(level)


def _fonts_for(characters: set[str]) -> tuple[list[str], set[str]]:
    def lacking(path: str, wanted: set[str]) -> set[str]:
        font = font_manager.get_font(path)
        return {each for each in wanted if each.isprintable() and not font.get_char_index(ord(each))}

    fonts, missing = [_FONT], lacking(font_manager.findfont(_FONT), characters)
    # Matplotlib's own list of fonts would lack any that was installed after its first use.
    for path in sorted(font_manager.findSystemFonts()) if missing else ():
        with suppress(OSError, RuntimeError, NotImplementedError):  # a font that it cannot use
            if (left := lacking(path, missing)) != missing:
                font_manager.fontManager.addfont(path)
                fonts, missing = [*fonts, font_manager.get_font(path).family_name], left
    return fonts, missing


def render(figure: Figure, form: str) -> bytes:
    """Return the figure as `svg` or `pdf`."""
    file = io.BytesIO()
    figure.savefig(file, format=form, metadata={"Date" if form == "svg" else "CreationDate": None})
    return file.getvalue()


def text_width(text: str, font: font_manager.FontProperties | None = None) -> float:
    """Return the width of a text's longest line in points, by default in the figures' font."""
    font = font or font_manager.FontProperties()
    return max(text_to_path.get_text_width_height_descent(line, font, False)[0] for line in text.split("\n"))


def wrapped(text: str, width: float) -> str:
    """Break a text into lines of at most about `width` points, at a space or else within a name."""
    lines = [""]
    for word in re.findall(r" *[^ ]+", text):
        pieces = [word] if text_width(word) <= width else re.split(r"(?=\+)|(?<=[-_/=])", word)
        for piece in (part for each in pieces for part in ([each] if text_width(each) <= width else each)):
            if lines[-1] and text_width(lines[-1] + piece) > width:
                lines.append(piece.lstrip())
            else:
                lines[-1] += piece
    return "\n".join(lines)


def canvas(
    titles: Sequence[str],
    label: str,
    legend: Styles,
    notes: Sequence[str],
    *,
    height: float = 92,
    left: float = _LEFT,
    below: float = LINE,
) -> tuple[Figure, list[Axes]]:
    """Return a figure with a panel for each title. The panels share the labels of their vertical axis.

    Args:
        label: Of the horizontal axes.
        legend: The style of each name.
        notes: Sentences to print under the legend.
        height: Of a panel. This and the next two are in points.
        left: The room for the vertical axis's labels.
        below: The room for the horizontal axis's tick labels.
    """
    width = COLUMN if len(titles) == 1 and left <= _LEFT else PAGE
    most = 4 if left <= _LEFT else 3
    down = -(-len(titles) // most)
    across = -(-len(titles) // down)
    panel_width = (width - left - _RIGHT - _GAP * (across - 1)) / across
    titles = [wrapped(title, panel_width + _GAP / 2) for title in titles]
    above = 6 + LINE * max(title.count("\n") + 1 for title in titles)
    names = [wrapped(name, width - 50) for name in legend]
    legend_columns = max(
        1, min(len(names), int((width - 10) / (36 + max(map(text_width, names), default=0))))
    )
    tallest = max((name.count("\n") + 1 for name in names), default=0)
    note = "\n".join(wrapped(each, width - 10) for each in notes)
    note_height = LINE * len(note.splitlines())
    foot = note_height + -(-len(names) // legend_columns) * (LINE * tallest + 2.5) + LINE + 10
    row = above + height + 8 + below
    total = down * row + foot

    figure = Figure(figsize=((width - 0.1) / _POINTS_AN_INCH, total / _POINTS_AN_INCH))
    panels = []
    for at, title in enumerate(titles):
        x, y = left + at % across * (panel_width + _GAP), total - at // across * row - above - height
        panels.append(panel := figure.add_axes((x / width, y / total, panel_width / width, height / total)))
        panel.set_title(title)
        panel.tick_params(length=2.5, pad=2, labelleft=at % across == 0)
    figure.text((left + width - _RIGHT) / 2 / width, foot / total, label, ha="center", va="top")
    if note:
        figure.text(0.5, 2 / total, note, ha="center", va="bottom")
    if names:
        handles = [Line2D([], [], **style) for style in legend.values()]
        place: dict[str, Any] = {
            "loc": "lower center",
            "bbox_to_anchor": (0.5, (note_height + 2) / total),
            "borderaxespad": 0,
        }
        figure.legend(
            handles,
            names,
            ncols=legend_columns,
            frameon=False,
            labelspacing=0.3,
            columnspacing=1.2,
            borderpad=0.2,
            **place,
        )
    return figure, panels
