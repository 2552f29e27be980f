"""The results in short, for the terminal and for a notebook."""

from collections.abc import Iterator
from html import escape

from headstart.analysis.conclusions import Conclusions
from headstart.report.findings import findings
from headstart.report.head_start import head_start_tables
from headstart.report.table import Table, one_line
from headstart.report.tables import TaskTables
from headstart.report.tuning import trials_table


def summary_text(conclusions: Conclusions) -> str:
    """Return the main tables, then the findings, as plain text."""
    parts = [str(table) for table in _tables(conclusions)]
    for at, part in enumerate(findings(conclusions)):
        lines = [f"{one_line(part.heading)}:", *(f"- {one_line(each)}" for each in part.lines())]
        parts.append("\n".join(["Findings"] * (at == 0) + lines))
    return "\n\n".join(parts)


def summary_html(conclusions: Conclusions) -> str:
    """Return the same as HTML."""
    tables = (f"<h4>{escape(table.title)}</h4>\n{table.html()}" for table in _tables(conclusions))
    parts = (
        f"<h4>{escape(part.heading)}</h4>\n<ul>{''.join(f'<li>{escape(each)}</li>' for each in part.lines())}</ul>\n"
        for part in findings(conclusions)
    )
    return "".join([*tables, *parts])


def _tables(conclusions: Conclusions) -> Iterator[Table]:
    for task in conclusions.models["task"].unique():
        tables = TaskTables(conclusions, task)
        yield tables.scores()
        more = tables.forced_choice(), tables.published(), trials_table(conclusions, tables)
        yield from (table for table in more if table.rows)
    yield from (table for _, table in head_start_tables(conclusions))
