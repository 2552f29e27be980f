"""The results in short, for the terminal and for a notebook."""

from collections.abc import Iterator
from dataclasses import replace
from html import escape

from headstart.analysis.conclusions import Conclusions
from headstart.report.findings import findings
from headstart.report.head_start import head_start_tables
from headstart.report.table import Table, one_line
from headstart.report.tables import TaskTables
from headstart.report.wording import listed


def summary_text(conclusions: Conclusions) -> str:
    """Return the main tables, then the findings, as plain text."""
    parts = [str(table) for table in _tables(conclusions)]
    for at, (heading, sentences) in enumerate(findings(conclusions)):
        lines = ["Findings"] * (at == 0) + [
            f"{one_line(heading)}:",
            *(f"- {one_line(each)}" for each in sentences),
        ]
        parts.append("\n".join(lines))
    return "\n\n".join(parts)


def summary_html(conclusions: Conclusions) -> str:
    """Return the same as HTML."""
    tables = (f"<h4>{escape(table.title)}</h4>\n{table.html()}" for table in _tables(conclusions))
    return "".join(tables) + findings_html(conclusions)


def findings_html(conclusions: Conclusions) -> str:
    """Return the findings as HTML."""
    return "".join(
        f"<h4>{escape(heading)}</h4>\n<ul>{''.join(f'<li>{escape(each)}</li>' for each in sentences)}</ul>\n"
        for heading, sentences in findings(conclusions)
    )


def _tables(conclusions: Conclusions) -> Iterator[Table]:
    for task in conclusions.models["task"].unique():
        tables = TaskTables(conclusions, task)
        scores = tables.scores()
        verdicts: dict[str, list[str]] = {}
        found = tables.rows(conclusions.agreement)
        for each in found:
            divided = sum(other.model == each.model for other in found) > 1
            if each.verdict:
                rivals = each.not_excluded and f" ({listed(each.not_excluded.split(';'))} not excluded)"
                verdicts.setdefault(each.model, []).append(f"{each.seeds} " * divided + each.verdict + rivals)
        line = "; ".join(f"{model}: {', '.join(names)}" for model, names in verdicts.items())
        yield replace(scores, notes=[*scores.notes, *[f"Verdict: {line}."] * bool(line)])
        yield from (table for table in (tables.forced_choice(), tables.published()) if table.rows)
    yield from (table for _, table in head_start_tables(conclusions))
