"""Opening the folders of earlier releases, and going on with them.

The layers below the store read two older forms themselves: a checkpoint's state, and a prompted model's weights.
"""

import json
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from headstart.files.lines import clean
from headstart.infra.text import APOSTROPHES
from headstart.infra.validation import Table
from headstart.models.kinds import builtin_kind
from headstart.store.records import DataRecord, Factors, Record, RunRecord, StudyRecord
from headstart.store.rows import stored_rows
from headstart.tasks.example import Example
from headstart.tasks.loading import TaskSource, load_splits
from headstart.tasks.task import DataSettings, Splits, Task
from headstart.version import __version__

_FIRST_REPORT = re.compile(
    r"tables/([^+]+).*\.(verdicts|scores|comparisons|seeds|head-start|errors-.+|tags-.+)\.(tex|md)"
    r"|figures/([^+]+).*\.(curves|checkpoints|layers|efficiency)\.(svg|pdf)"
)
READING, EARLIER_READING = "its reading of text", "0.2"
"""An origin of all work on a corpus. Release 0.2 kept markup, and gave checkpoints other tokens."""
_LATER_SETTINGS = [("norm", "pre"), ("weight_init", "default"), ("masking", None)]


def without_later_defaults(model: Table) -> Table:
    """Return the settings that name a pre-training's folder. One that came later counts only if it is changed."""
    return {key: value for key, value in model.items() if (key, value) not in _LATER_SETTINGS}


def upgraded(kind: type[Record], saved: Table) -> Table:
    """Return a saved record with the keys that its release did not write, where no fixed default would be right."""
    if kind is StudyRecord and not saved.get("factors"):
        return saved | {
            "factors": {f"{task}/{model}": _factors(task, model) for task, model, _ in saved["runs"]}
        }
    if "corpus" in saved.get("origins", ()):
        saved["origins"].setdefault(READING, EARLIER_READING)
    return _upgraded_run(saved) if kind is RunRecord else saved


def _upgraded_run(saved: Table) -> Table:
    data, model = saved["data"], saved["settings"]["model"]
    met = [f"data/{rows['sha256'][:16]}.jsonl" for split, rows in data["splits"].items() if split == "train"]
    if saved.get("pretraining") and model["pretrain"]["max_steps"] != 0:
        met.append(f"corpora/{saved['origins']['corpus']}/train.txt")
    data.setdefault("trains", data["judge"] not in ("blimp", "minimal-pairs"))
    saved.setdefault("scoring", "" if data["trains"] else "causal")
    saved.setdefault("met", [f"../../../../{path}" for path in met])
    saved.setdefault("factors", _factors(saved["task"], saved["model"]))
    if kind := builtin_kind(model):  # with the settings that it has gained, so that its twin is still found
        saved["settings"]["model"] = kind.settings.model_dump(mode="json")
        saved["controls"] = {role: each.model_dump(mode="json") for role, each in kind.controls().items()}
    return saved


def _factors(*names: str) -> Factors:
    """Read the swept values from a task's name and a model's, such as `lstm+layers=2`."""

    def value(text: str) -> Any:
        with suppress(ValueError):
            return json.loads(text)
        return text

    (task, *of_task), (model, *of_model) = (name.split("+") for name in names)
    labels = ([each.partition("=") for each in labels] for labels in (of_task, of_model))
    return Factors(task, model, *({key: value(text) for key, _, text in each} for each in labels))


def is_first_report_file(name: str, tasks: Collection[str]) -> bool:
    """Return whether the first release, which kept no list of them, wrote a table or figure of this name."""
    return bool((match := _FIRST_REPORT.fullmatch(name)) and (match[1] or match[4]) in tasks)


def earlier_rows(
    task: Task, source: TaskSource, now: DataRecord, earlier: DataRecord, out: Path
) -> Splits | None:
    """Return the rows that another release chose for this folder from the same settings, or none if they are today's.

    They stand only if headstart's way of choosing rows explains the difference, and no edit by the user could.
    Otherwise the result is None.
    """
    settings = source.settings
    differing = {split for split, rows in earlier.splits.items() if now.splits.get(split, rows) != rows}
    same_request = earlier.name == now.name and DataSettings(**earlier.settings) == settings
    if earlier.chosen_by == __version__ or not same_request or (not differing and now.judge == "own"):
        return None
    if not differing:
        return {}
    kept = {split: stored_rows(out, rows.sha256) for split, rows in earlier.splits.items()}
    if now.judge not in ("plain", "own") and not source.files.keys() & differing:
        return kept
    today = load_splits(task, source)
    if all(_as_cleaned(kept[split]) == _as_cleaned(today[split]) for split in differing):
        return kept
    held_out = {"train", "dev"} if settings.dev_size and "dev" not in source.files else set()
    sampled = {split for split in differing if getattr(settings, f"{split}_size", None)} | held_out
    if not source.files or not differing <= sampled:
        return None
    whole = load_splits(task, replace(source, settings=DataSettings()))
    among = (
        {(row.source, row.marker, row.target) for row in kept[split]}
        <= {(row.source, row.marker, row.target) for row in whole["train" if split in held_out else split]}
        for split in differing
    )
    return kept if all(among) else None


def _as_cleaned(rows: Sequence[Example]) -> list[object]:
    """Until 0.3, the text of pairs and prompts was cleaned too."""
    return [
        (
            [clean(text).translate(APOSTROPHES) for text in row.sentences],
            replace(row, source="", target="", layout=""),
        )
        for row in rows
    ]
