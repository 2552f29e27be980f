"""The rows of the report's browser of examples, with each prediction's differences from its target."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher

from headstart.analysis.frames import RunKey
from headstart.analysis.items import Shown

ShownRows = Sequence[tuple[RunKey, Shown]]

_FINAL_MARK = re.compile(r"([.,?!;])(?=\s|$)")  # `eaten?` and `eaten ?` are no difference
_MOST_WORDS = 400  # the rest of a longer text is shown in predictions/ only


def marked(target: str, prediction: str) -> list[tuple[str, str]]:
    """Return stretches of words: `same` in both, `missing` from the prediction, or `extra` in it."""
    words = [_FINAL_MARK.sub(r" \1", text).split() for text in (target, prediction)]
    before, after = (each[:_MOST_WORDS] for each in words)
    parts, changes = [], SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
    for change, start, end, new_start, new_end in changes:
        if end > start:
            parts.append(("same" if change == "equal" else "missing", " ".join(before[start:end])))
        if change != "equal" and new_end > new_start:
            parts.append(("extra", " ".join(after[new_start:new_end])))
    return parts + [("same", "…")] * (max(map(len, words)) > _MOST_WORDS)


def browser_rows(shown: ShownRows) -> list[dict[str, object]]:
    """Return the rows as browser.js takes them."""
    return [
        {
            "task": task,
            "model": model,
            "seed": seed,
            "split": each.split,
            "category": each.category,
            "tag": example.tags,
            "source": f"{example.marker}: {example.source}" if example.marker else example.source,
            "words": marked(example.target, each.predicted.text),
        }
        for (task, model, seed), each in shown
        for example in [each.predicted.example]
    ]
