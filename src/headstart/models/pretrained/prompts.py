"""The text that a model reads before its answer: a template filled with the row, after any demonstrations."""

import dataclasses
import json
import random
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from headstart.infra.errors import InputError, suggest
from headstart.infra.storage import reading, write_json
from headstart.tasks.example import Example

ARROW = " =>"
SOURCE = "{source}"
_FIELD = re.compile(r"\{(source|marker)\}")
PROMPTS_FILE = "prompts.json"
_DEMONSTRATIONS_FILE = "demonstrations.json"


@dataclass(frozen=True)
class Prompt:
    """A model's template, for all markers or by marker, and its demonstrations. None is the default template."""

    template: str | Mapping[str, str] | None = None
    demonstrations: Sequence[Example] = ()

    def question(self, marker: str, source: str, escape: Callable[[str], str], *, arrow: bool) -> str:
        """Return the filled template. `source` is already escaped, and `arrow` ends the default with ` =>`.

        The template is read once, so braces in a source stay text, as do the template's other braces.
        """
        if self.template is None:
            return (f"{escape(marker)}: " if marker else "") + source + (escape(ARROW) if arrow else "")
        if isinstance(self.template, str):
            template = self.template
        elif marker in self.template:
            template = self.template[marker]
        elif marker:
            raise InputError(
                f"prompt has no template for the marker {marker!r}. {suggest(marker, self.template)}"
            )
        else:
            raise InputError("prompt is a table by marker, and these rows have no marker. Give it one text.")
        return _FIELD.sub(lambda field: source if field[1] == "source" else escape(marker), template)

    def lines(self, escape: Callable[[str], str]) -> str:
        """Return the demonstrations as running text, each with its answer and a line end."""
        shown = []
        for row in self.demonstrations:
            question = self.question(row.marker, escape(row.prompted), escape, arrow=True).rstrip(" ")
            shown.append(f"{question}{gap_after(question)}{escape(row.target)}\n")
        return "".join(shown)

    def save(self, folder: Path) -> None:
        """Write the demonstrations, if there are any."""
        if self.demonstrations:
            write_json(
                folder / _DEMONSTRATIONS_FILE, [dataclasses.asdict(row) for row in self.demonstrations]
            )


def gap_after(question: str) -> str:
    """Return what stands between a question and its answer: a space, unless the question ends its line."""
    return "" if question[-1:].isspace() else " "


def draw_demonstrations(train: Sequence[Example], shots: int, seed: int) -> list[Example]:
    """Return a seeded sample of the rows, in random order, with equally many of each marker.

    Where the number does not divide, the markers that ask for more than a copy get the extra rows.
    """
    if shots > len(train):
        raise InputError(f"shots = {shots}, but there are only {len(train)} training rows to show.")
    by_marker: dict[str, list[Example]] = {}
    for row in train:
        by_marker.setdefault(row.marker, []).append(row)
    generator = random.Random(seed)
    groups = [by_marker[marker] for marker in sorted(by_marker)]
    generator.shuffle(groups)
    groups.sort(key=lambda rows: all(row.source == row.target for row in rows))
    samples = [generator.sample(rows, min(shots, len(rows))) for rows in groups]
    drawn = [row for turn in zip_longest(*samples) for row in turn if row][:shots]
    if len(groups) > 1:
        generator.shuffle(drawn)
    return [Example(row.source, row.target, row.marker, layout=row.layout) for row in drawn]


def saved_demonstrations(folder: Path) -> list[Example]:
    """Return the demonstrations that `Prompt.save` wrote."""
    with reading(path := folder / _DEMONSTRATIONS_FILE):
        return [
            Example(row["source"], row["target"], row["marker"], layout=row.get("layout", ""))
            for row in json.loads(path.read_bytes())
        ]
