"""`methods.md` and `references.bib`: what was done, from the records of the finished runs alone."""

import re
from collections.abc import Callable, Iterable, Iterator
from importlib.resources import files
from pathlib import Path
from typing import Any

from headstart.analysis.conclusions import Conclusions
from headstart.analysis.frames import rows_of
from headstart.infra.text import code_span, counted, listed
from headstart.models.kinds import builtin_kind
from headstart.models.scoring.scores import METHODS as SCORING
from headstart.report.methods_statistics import statistics_in_words
from headstart.report.table import markdown_text
from headstart.report.wording import caveats
from headstart.runs.methods import model_in_words
from headstart.store.folder import StudyFolder
from headstart.store.records import RunRecord
from headstart.tasks.methods import IN_WORDS
from headstart.training.methods import selection_in_words, training_in_words
from headstart.version import __version__

METHODS, REFERENCES = "methods.md", "references.bib"
_SPAN = r"(?<!`)(?P<ticks>`+)[^`].*?(?<!`)(?P=ticks)(?!`)"
_VALUE = re.compile(rf"({_SPAN}|(?<![\w@])\d(?:[\d,.]*\d)?(?:e[-+]\d+)?)")
_CITATION = re.compile(rf"{_SPAN}|(?<!\\)@(?P<key>\w+)")
_MOST_NAMED = 20


def methods_files(conclusions: Conclusions, out: Path) -> dict[str, bytes]:
    """Return the text, which cites as Pandoc does, and the entries that it cites."""
    methods = _Methods(conclusions, out)
    parts = {
        "Data": methods.data,
        "Models": methods.models,
        "Training": methods.training,
        "Evaluation": methods.evaluation,
        "Computation": methods.computation,
    }
    said = {title: " ".join(part()) for title, part in parts.items()} if methods.runs else {}
    paragraphs = [f"**{title}.** {text}" for title, text in said.items() if text]
    if left := len(conclusions.study.runs) - len(methods.runs):
        paragraphs.insert(
            0, f"> This describes the finished runs only, and leaves out {counted(left, 'other')}."
        )
    text = "\n\n".join(["# Methods", *paragraphs]) + "\n"
    cited = {match["key"] for match in _CITATION.finditer(text)}
    entries = files("headstart.report").joinpath(REFERENCES).read_text(encoding="utf-8").strip().split("\n\n")
    chosen = [f"{entry}\n" for entry in entries if re.split(r"[{,]", entry)[1] in cited]
    return {METHODS: text.encode(), REFERENCES: "\n".join(chosen).encode()}


def _merged(texts: Iterable[str]) -> dict[str, str]:
    """Return for each text one that also covers those that differ from it only in values: "with 1 or 2 layers"."""
    alike: dict[str, list[str]] = {}
    for text in dict.fromkeys(texts):
        alike.setdefault(re.sub(r"s\b", "", _VALUE.sub("\0", text)), []).append(text)
    found: dict[str, str] = {}
    for group in alike.values():
        pieces = [_VALUE.split(text) for text in group]  # words, a value, its backticks, words, ...
        columns = enumerate(zip(*pieces, strict=True))
        merged = (
            listed(column, "or", _MOST_NAMED) if at % 3 else max(column, key=len)
            for at, column in columns
            if at % 3 < 2
        )
        found |= dict.fromkeys(group, "".join(merged))
    return found


def _names(names: Iterable[str]) -> str:
    return listed(map(code_span, names), most=_MOST_NAMED)


def _is_network(record: RunRecord) -> bool:
    return kind.neural if (kind := builtin_kind(record.settings.model)) else record.seeded


class _Methods:
    """Each method yields the sentences of one paragraph."""

    def __init__(self, conclusions: Conclusions, out: Path) -> None:
        self._all, self._out = conclusions, out
        self.runs = [run for run in rows_of(conclusions.study.runs) if run.state == "finished"]

    def data(self) -> Iterator[str]:
        sizes: dict[str, dict[str, int]] = {}
        for run in self.runs:
            evaluated = self._all.all_rows.items[run.task, run.model, run.seed]
            found = sizes.setdefault(
                run.task, {split: each.rows for split, each in run.record.data.splits.items()}
            )
            found |= {split: len(items) for split, items in evaluated.items()}
        for text, names in self._grouped("task", lambda run: _task(run.record, sizes[run.task])).items():
            yield f"{_names(names)} {'is' if len(names) == 1 else 'are each'} {text}"
        yield from self._sweeps("task")

    def models(self) -> Iterator[str]:
        def describe(run: Any) -> str:
            return model_in_words(run.record.settings.model, run.record.origins, self._out)

        for text, names in self._grouped("model", describe).items():
            yield f"{_names(names)} {'is' if len(names) == 1 else 'are each'} {text}"
        yield from self._sweeps("model")
        yield from map(markdown_text, caveats(rows_of(self._all.models)))

    def training(self) -> Iterator[str]:
        def trained(run: Any) -> str:
            record = run.record
            if steps := record.settings.steps(record.data):
                return f"We trained {{}} {training_in_words(record.settings.train, steps)}."
            return "We evaluated {} with no training on the task." * _is_network(record)

        def selected(run: Any) -> str:
            return f"For {{}}, {selection_in_words(run.record.settings.train, 'dev')}" * bool(run.steps)

        def seeds(run: Any) -> str:
            count = len(self._all.study.finished[run.task][run.model])
            return f"We ran {{}} with {counted(count, 'seed')}." * bool(run.record.seeded)

        for describe in (trained, selected, lambda run: _tuning(run.record), seeds):
            yield from self._of_models(describe)

    def evaluation(self) -> Iterator[str]:
        yield from self._of_models(lambda run: _outputs(run.record))
        yield from statistics_in_words(self._all)

    def computation(self) -> Iterator[str]:
        records = [run.record for run in self.runs]
        networks = [each for each in records if _is_network(each)]
        loaded = [each for each in networks if each.origins.keys() & {"checkpoint", "features"}]
        software = [
            f"{name} {listed(markdown_text(each.versions[key]) for each in users)} [@{paper}]"
            for name, key, paper, users in [
                ("headstart", "headstart", "headstart", records),
                ("PyTorch", "torch", "paszke2019", networks),
                ("Transformers", "transformers", "wolf2020", loaded),
            ]
            if users
        ]
        later = any(each.versions["headstart"] != __version__ for each in records)
        yield f"The runs used {listed(software)}{f', and headstart {__version__} analysed them' * later}."
        if networks:
            places = (
                f"{'a CPU' if each.device == 'cpu' else markdown_text(each.device)} in {each.precision}"
                for each in (record.hardware for record in networks)
            )
            yield f"The networks ran on {listed(places)}."
        yield from self._time()

    def _time(self) -> Iterator[str]:
        known = [run.seconds for run in self.runs if run.seconds is not None and run.seconds >= 0]  # not NaN
        if not known:
            yield "The running time was not recorded."
            return
        which = counted(len(known), "run") + " whose time was recorded" * (len(known) < len(self.runs))
        parts = [f"{which} took {_duration(sum(known))}"]
        others = StudyFolder(self._out).other_jobs()
        for noun, jobs in others.items():
            if times := [
                each.seconds for job in jobs if (each := job.progress()) and each.seconds is not None
            ]:
                parts.append(f"{counted(len(times), noun)} took {_duration(sum(times))}")
        yield f"Summed over all processes, {listed(parts)}."
        if any(run.record.tuning for run in self.runs):
            yield (
                "A winning trial also counts towards its run."
                if others["tuning trial"]
                else "That leaves out the tuning trials that lost, whose time was not kept."
            )

    def _grouped(self, side: str, describe: Callable[[Any], str]) -> dict[str, list[str]]:
        """Return each description with the tasks or models that have it. A sweep's variants share one if they can."""
        families: dict[str, list[tuple[str, str]]] = {}
        for run in self._first_seeds():
            families.setdefault(getattr(run.factors, side), []).append((getattr(run, side), describe(run)))
        found: dict[str, dict[str, None]] = {}
        for family, variants in families.items():
            merged = _merged(text for _, text in variants)
            for name, text in variants:
                found.setdefault(merged[text], {})[family if len({*merged.values()}) == 1 else name] = None
        return {text: [*names] for text, names in found.items()}

    def _of_models(self, describe: Callable[[Any], str]) -> Iterator[str]:
        """Yield sentences with `{}` filled by the models that they are true of, and the tasks unless it is all."""
        cells: dict[tuple[str, str], list[tuple[str, str]]] = {}
        for run in self._first_seeds():
            cells.setdefault((run.factors.model, run.factors.task), []).append((run.model, describe(run)))
        tasks_of: dict[tuple[str, str], dict[str, None]] = {}
        for (family, task), variants in cells.items():
            merged = _merged(text for _, text in variants)
            for name, text in variants:
                tasks_of.setdefault((merged[text], family if len({*merged.values()}) == 1 else name), {})[
                    task
                ] = None
        said: dict[tuple[str, str], list[str]] = {}
        for (text, name), tasks in tasks_of.items():
            own = {task for model, task in cells if model == name.partition("+")[0]}
            said.setdefault((text, "" if own == {*tasks} else f" on {_names(tasks)}"), []).append(name)
        for (text, where), names in said.items():
            if text:
                yield text.replace("{}", _names(names) + where, 1)

    def _first_seeds(self) -> list[Any]:
        return [seeds[0] for models in self._all.study.finished.values() for seeds in models.values()]

    def _sweeps(self, side: str) -> Iterator[str]:
        swept: dict[str, dict[str, list[str]]] = {}
        for run in self._first_seeds():
            for key, value in getattr(run.factors, f"{side}_values").items():
                swept.setdefault(getattr(run.factors, side), {}).setdefault(key, []).append(str(value))
        for family, settings in swept.items():
            varied = (f"{code_span(key)} ({_names(values)})" for key, values in settings.items())
            yield f"For {code_span(family)} we varied {listed(varied)}."


def _task(record: RunRecord, sizes: dict[str, int]) -> str:
    data, task = record.data, record.data.task()
    text = IN_WORDS.get(data.judge, f"a task of our own ({code_span(data.name)})")
    if "train" in (data.from_files or ()):
        text = text if data.judge in ("plain", "own") else f"a set of rows from files, scored like {text}"
    elif data.from_files is not None:  # older folders do not say where the rows came from
        text += f", with {_names(data.from_files)} from files" if data.from_files else ""
        if task and task.generated:
            text += f". Its {'other ' * bool(data.from_files)}rows are generated from headstart's grammar"
            text += f" (version {data.version}, data seed {data.settings['seed']})"
    counts = listed((f"{rows:,} {code_span(split)}" for split, rows in sizes.items()), most=_MOST_NAMED)
    text += f". It has {counts} rows."
    if shown := data.settings.get("disambiguating"):
        text += f" Of the training rows, {shown:,} tell the rules apart."
    return text + " The dev rows were added to the training rows." * bool(data.settings.get("dev_in_train"))


def _tuning(record: RunRecord) -> str:
    if not (tuning := record.tuning):
        return ""
    grid = (f"{code_span(key)} ({_names(map(str, values))})" for key, values in tuning.candidates.items())
    return (
        f"For {{}} we tuned {listed(grid)}: each combination was trained with seed {tuning.seed}, and all seeds "
        f"used the one with the best dev {code_span(tuning.metric)}, or of equals the lowest dev loss."
    )


def _outputs(record: RunRecord) -> str:
    if record.scoring:
        how = re.sub(
            r"\((\w+) [^()]*(\d{4})\)",
            lambda found: f"[@{found[1].lower()}{found[2]}]",
            SCORING[record.scoring],
        )
        return f"We scored sentences with {{}} as follows. {how}".replace("the user's", "our")
    beam = record.settings.model.get("beam_size", 1)
    return f"We decoded {{}} {f'with a beam of {beam}' if beam > 1 else 'greedily'}." * _is_network(record)


def _duration(seconds: float) -> str:
    unit, size = ("hours", 3600) if seconds >= 7200 else ("minutes", 60) if seconds >= 120 else ("seconds", 1)
    return f"{seconds / size:,.1f} {unit}"
