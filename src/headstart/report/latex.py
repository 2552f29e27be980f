"""Laying out a table so that it fits a column or a page of an ACL paper, in 9-point type.

Widths are estimated for Computer Modern, which is wider than Times. A table that is too wide first wraps
its cells, and then continues below itself with its first columns repeated.
"""

import re
from collections.abc import Sequence
from functools import cache

from matplotlib.font_manager import FontProperties

from headstart.report.canvas import COLUMN, PAGE, text_width

_SIZE, _GAP = 9, 8
# The 9-point design is 3% wider than the 10-point one that Matplotlib ships.
_FONT = FontProperties(family=["cmr10", "DejaVu Serif"], size=1.03 * _SIZE)
_MINUS = re.compile(r"(?<![\w-])-(?=\d)")
# A wider word may be broken. The second applies where the table would not fit otherwise.
_LONGEST = (110, 45)
_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    # A row that began with one of these would extend the line end before it.
    | {character: f"{{{character}}}" for character in "[]*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)
_WITHIN_NAME = re.compile(r"(?<=\w)(?=\+)|(?<=\w[-_/=])")
_SPACE_OUTSIDE_INTERVAL = re.compile(r"(?<![\d][,])(?<!<) | (?![-+\d])")


def tabular(
    header: Sequence[str], rows: Sequence[Sequence[str]], notes: Sequence[str], text_columns: int
) -> str:
    """Return one box of LaTeX that needs only booktabs. Its first line says how wide it is."""
    columns = [list(cells) for cells in zip(header, *rows, strict=True)]
    for longest in _LONGEST:
        # For each column, three widths: with all cells wrapped, with only the header wrapped, and with none.
        least = [
            max(_width(piece) for cell in cells for word in _words(cell, longest) for piece in word)
            for cells in columns
        ]
        if _total(least) < PAGE:
            break
    body = [max([low, *map(_width, cells[1:])]) for low, cells in zip(least, columns, strict=True)]
    full = [max(each, _width(cells[0])) for each, cells in zip(body, columns, strict=True)]
    limit = COLUMN if _total(body) < COLUMN else PAGE

    repeated = list(range(text_columns if _total(least[:text_columns]) < PAGE - _LONGEST[0] - _GAP else 1))
    parts = [repeated.copy()]
    for at in range(len(repeated), len(columns)):
        if _total([least[each] for each in (*parts[-1], at)]) >= limit:
            parts.append(repeated.copy())
        parts[-1].append(at)

    lines, widest = [], 0.0
    for part in parts:
        steps = [[each[at] for at in part] for each in (least, body, full)]
        if _total(steps[1]) >= limit:  # All the intervals go under their means, and only the text widens.
            steps[1:] = [[(body if at < text_columns else least)[at] for at in part]]
        widths = _share(limit, *steps)
        wrapped = [width if width < full[at] else None for at, width in zip(part, widths, strict=True)]
        cells = [
            [_escaped(cell, longest if width else PAGE) for cell in columns[at]]
            for at, width in zip(part, wrapped, strict=True)
        ]
        lines += _grid(cells, wrapped, [at < text_columns for at in part])
        widest = max(widest, _total(widths))
    box = rf"\parbox[t]{{{min(limit, max(widest, COLUMN)) - 1:.0f}pt}}{{\raggedright\fontsize{{8}}{{9.5}}\selectfont"
    if notes:
        lines += [box, _escaped(" ".join(notes), _LONGEST[0]) + r"\par}"]
    return "\n".join(
        [
            f"% At most {limit} pt wide: for {'table' if limit == COLUMN else 'table*'}. Needs booktabs.",
            rf"{{\fontsize{{{_SIZE}}}{{11}}\selectfont\setlength{{\tabcolsep}}{{{_GAP // 2}pt}}%",
            r"\begin{tabular}{@{}l@{}}",
            *lines,
            r"\end{tabular}}%",
            "",
        ]
    )


def _grid(
    columns: Sequence[Sequence[str]], wrapped: Sequence[float | None], text: Sequence[bool]
) -> list[str]:
    shape, starts = "", []
    for width, left in zip(wrapped, text, strict=True):
        shape += f"p{{{width:.1f}pt}}" if width else "l" if left else "r"
        starts.append("" if not width else r"\raggedright " if left else r"\raggedleft ")
    end = r" \tabularnewline" if wrapped[-1] else r" \\"
    header, *rows = (
        " & ".join(start + cell for start, cell in zip(starts, row, strict=True)) + end
        for row in zip(*columns, strict=True)
    )
    begin = rf"\begin{{tabular}}[b]{{@{{}}{shape}@{{}}}}"
    return [begin, r"\toprule", header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular} \\"]


def _share(limit: float, *steps: Sequence[float]) -> list[float]:
    """Widen the columns from each step to the next while there is room, the cheapest first."""
    widths = list(steps[0])
    for step in steps[1:]:
        for at in sorted(range(len(widths)), key=lambda at: step[at] - widths[at]):
            widths[at] = min(step[at], widths[at] + max(0, limit - 1 - _total(widths)))
    return widths


def _total(widths: Sequence[float]) -> float:
    return sum(widths) + _GAP * (len(widths) - 1)


def _words(text: str, longest: float) -> list[list[str]]:
    """Each word as the pieces between which a line may break. `[0.1, 0.2]` and `< 0.001` are one word."""
    words = []
    for word in _SPACE_OUTSIDE_INTERVAL.split(text):
        pieces = [word] if _width(word) <= longest else _WITHIN_NAME.split(word)
        words.append([part for each in pieces for part in ([each] if _width(each) <= _LONGEST[0] else each)])
    return words


def _escaped(text: str, longest: float) -> str:
    def escape(piece: str) -> str:
        piece = _MINUS.sub("\0", piece).translate(_ESCAPES)
        return piece.replace("\0", "$-$").replace(" ", "~").replace("--", "-{}-")

    return " ".join(r"\allowbreak{}".join(map(escape, word)) for word in _words(text, longest))


@cache
def _width(text: str) -> float:
    """In points. LaTeX takes a minus and a few other signs from another font, where they are as wide as a plus."""
    return text_width(re.sub("[<>_{}~|]", "+", _MINUS.sub("+", text)), _FONT) + 0.5
