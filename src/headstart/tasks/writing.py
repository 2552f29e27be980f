"""Writing examples in the paper's tab and JSON forms."""

import json
from collections.abc import Iterable
from typing import Literal

from headstart.tasks.example import Example

# The paper's mixed-language files use mBART's codes.
_LANGUAGE_CODES = {"en": "en_XX", "de": "de_DE"}


def file_text(
    examples: Iterable[Example], form: Literal["tsv", "jsonl"], *, languages: bool = False, tags: bool = False
) -> str:
    """Return a line for each example. `languages` adds `lang` to the JSON form, and `tags` a row's first tag."""
    lines = []
    for example in examples:
        tag = example.tags[:1] if tags else ()
        lines.append(_tab_line(example, tag) if form == "tsv" else _json_line(example, languages, tag))
    return "".join(lines)


def _tab_line(example: Example, tag: tuple[str, ...]) -> str:
    source = f"{example.source} {example.marker}" if example.marker else example.source
    return "\t".join((source, example.target, *tag)) + "\n"


def _json_line(example: Example, languages: bool, tag: tuple[str, ...]) -> str:
    row = {"src": example.source, "prefix": example.marker and f"{example.marker}: ", "tgt": example.target}
    if languages:
        row["lang"] = _LANGUAGE_CODES.get(example.language, example.language)
    return json.dumps({"translation": row, "tag": tag[0]} if tag else {"translation": row}) + "\n"
