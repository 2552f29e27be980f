"""report.html: one file that needs no network."""

import json

from jinja2 import Environment, PackageLoader, StrictUndefined

from headstart.analysis.conclusions import Conclusions
from headstart.analysis.frames import groups_of, rows_of
from headstart.report.browser import ShownRows, browser_rows, marked
from headstart.report.contents import OPENING, SECTIONS, Contents
from headstart.report.findings import findings
from headstart.report.verdicts import split_seeds
from headstart.report.wording import caveats
from headstart.store.records import RunRecord

_RECORDED = {"settings", "origins", "data", "versions", "hardware"}
_TEMPLATES = Environment(
    loader=PackageLoader("headstart.report", ""), autoescape=True, undefined=StrictUndefined
)
_TEMPLATES.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}


def page(conclusions: Conclusions, contents: Contents, shown: ShownRows) -> str:
    """Return the report's HTML."""
    return _TEMPLATES.get_template("page.html").render(
        study=conclusions.study,
        missing=int((conclusions.study.runs["state"] != "finished").sum()),
        findings=findings(conclusions),
        opening=contents.sections.get(OPENING, {}),
        samples=_samples(conclusions),
        sections=[
            (key, title, contents.sections[key])
            for key, title in SECTIONS.items()
            if key in contents.sections
        ],
        examples=browser_rows(shown),
        caveats=caveats(rows_of(conclusions.models)),
        records=_records(conclusions),
        marked=marked,
        split_seeds=split_seeds,
    )


def _samples(conclusions: Conclusions) -> dict[str, list[object]]:
    """Like the findings, only for the last variant of a swept task. Text that is only scored is no input."""
    samples, study = groups_of(conclusions.samples, "task"), conclusions.study
    records = {task: study.record(task, next(iter(study.finished[task]))) for task in samples}
    last = {record.factors.task: task for task, record in records.items() if record.data.trains}
    return {task: list(rows_of(samples[task])) for task in last.values()}


def _records(conclusions: Conclusions) -> dict[str, dict[str, object]]:
    return {
        task: {
            "signatures": sorted({run.signature for runs in models.values() for run in runs}),
            "prompts": {model: runs[0].record.prompts for model, runs in models.items()},
            "models": {model: _shown(runs[0].record) for model, runs in models.items()},
        }
        for task, models in conclusions.study.finished.items()
    }


def _shown(record: RunRecord) -> str:
    """Training settings say nothing of a run that takes no steps."""
    idle = {"settings": {"train"}} if record.settings.train.max_steps == 0 else None
    shown = record.model_dump(mode="json", include=_RECORDED, exclude=idle)
    return json.dumps(shown, indent=2, ensure_ascii=False)
