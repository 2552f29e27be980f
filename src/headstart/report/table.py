"""A table of text, for the terminal, Markdown and LaTeX. In each, a cell's text stays text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from headstart.infra.progress import printable

_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {
        character: f"{{{character}}}" for character in "[]*"
    }  # a row that began with one would extend the \\ before it
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)
_MARKDOWN = re.compile(r"[\\`*<>|&$~#!]|\](?=[(\[:])|(?<![^\W_])_|_(?![^\W_])")


def _line(text: str) -> str:
    return " ".join(printable(text).split())


@dataclass(frozen=True)
class Table:
    """The first `text_columns` hold words, and the rest figures."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()
    text_columns: int = 1

    def __str__(self) -> str:
        from tabulate import tabulate

        body = tabulate(
            [map(_line, row) for row in self.rows], list(map(_line, self.header)), disable_numparse=True
        )
        return "\n".join(filter(None, [_line(self.title), body, *map(_line, self.notes)]))

    def markdown(self) -> str:
        def escape(text: str) -> str:
            return _MARKDOWN.sub(r"\\\g<0>", _line(text))

        rule = ["---" if at < self.text_columns else "---:" for at in range(len(self.header))]
        rows = [map(escape, self.header), rule, *(map(escape, row) for row in self.rows)]
        return (
            "\n\n".join(["\n".join(f"| {' | '.join(row)} |" for row in rows), *map(escape, self.notes)])
            + "\n"
        )

    def latex(self) -> str:
        """Needs the package booktabs. The notes are comments, for a caption to draw on."""
        header, *rows = (
            " & ".join(_line(cell).translate(_LATEX) for cell in row) + r" \\"
            for row in (self.header, *self.rows)
        )
        shape = ("l" * self.text_columns).ljust(len(self.header), "r")
        lines = [
            rf"\begin{{tabular}}{{{shape}}}",
            r"\toprule",
            header,
            r"\midrule",
            *rows,
            r"\bottomrule",
            r"\end{tabular}",
        ]
        return "\n".join([*lines, *(f"% {_line(note)}" for note in self.notes)]) + "\n"
