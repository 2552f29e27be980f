"""A table of text, for the terminal, Markdown, HTML and LaTeX. In each, a cell's text stays text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

from headstart.infra.progress import printable

_LONG = 50  # the characters in a cell from which a table's lines wrap
_MARKDOWN = re.compile(r"[\\`*<>|&$~#!@]|\](?=[(\[:])|(?<![^\W_])_|_(?![^\W_])")


def one_line(text: str) -> str:
    """Return the text without line ends or control characters."""
    return " ".join(printable(text).split())


def markdown_text(text: str) -> str:
    """Return the text on one line, with all that Markdown or Pandoc would take for markup escaped."""
    return _MARKDOWN.sub(r"\\\g<0>", one_line(text))


@dataclass(frozen=True)
class Table:
    """A table with its notes. The first `text_columns` hold words, and the rest figures."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()
    text_columns: int = 1

    def __str__(self) -> str:
        from tabulate import tabulate

        body = tabulate(
            [map(one_line, row) for row in self.rows], list(map(one_line, self.header)), disable_numparse=True
        )
        return "\n".join(filter(None, [one_line(self.title), body, *map(one_line, self.notes)]))

    def markdown(self) -> str:
        """Return the table and its notes as Markdown."""
        rule = ["---" if at < self.text_columns else "---:" for at in range(len(self.header))]
        rows = [map(markdown_text, self.header), rule, *(map(markdown_text, row) for row in self.rows)]
        return (
            "\n\n".join(
                ["\n".join(f"| {' | '.join(row)} |" for row in rows), *map(markdown_text, self.notes)]
            )
            + "\n"
        )

    def html(self) -> str:
        """Return the table and its notes as HTML."""

        def row(tag: str, cells: Sequence[str]) -> str:
            sides = ("left" if at < self.text_columns else "right" for at in range(len(cells)))
            return "".join(
                f'<{tag} style="text-align:{side}">{escape(cell)}</{tag}>'
                for side, cell in zip(sides, cells, strict=True)
            )

        body = "".join(f"<tr>{row('td', cells)}</tr>\n" for cells in self.rows)
        prose = any(len(cell) > _LONG for cells in self.rows for cell in cells)
        notes = "".join(f'<p class="note">{escape(note)}</p>\n' for note in self.notes)
        return (
            f'<div class="scroll{" prose" * prose}"><table>\n<thead><tr>{row("th", self.header)}</tr></thead>\n'
            f"<tbody>\n{body}</tbody></table></div>\n{notes}"
        )

    def latex(self) -> str:
        """Return the table and its notes as LaTeX, at most as wide as a page of an ACL paper."""
        from headstart.report.latex import tabular

        header, *rows = ([*map(one_line, row)] for row in (self.header, *self.rows))
        return tabular(header, rows, [*map(one_line, self.notes)], self.text_columns)
