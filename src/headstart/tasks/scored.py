"""What minimal pairs and test suites share: a model only scores their sentences, and is not trained."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from headstart.files.lines import clean
from headstart.infra.validation import Table
from headstart.tasks.example import Example
from headstart.tasks.task import Task

if TYPE_CHECKING:
    from headstart.models.kinds import Kind

_TYPING: dict[str, Callable[[str], bool]] = {
    "curly quotes": lambda text: not set("‘’“”").isdisjoint(text),
    "unusual spaces or invisible characters": lambda text: (
        clean(text) != text and clean(bare := text.replace("’", "'")) != bare
    ),
}


class ScoredTask(Task):
    """A task whose sentences are scored as they are written."""

    normalisation = "none"
    trains = False
    sample_by_tag = True

    def training_settings(self, given: Table) -> Table:
        """Take no steps. Two sentences can be closer than the rounding of bf16."""
        precision = {"precision": "fp32"} if given.get("precision", "auto") == "auto" else {}
        return given | precision | {"max_steps": 0, "keep_weights": False}

    def check_model(self, kind: "Kind") -> None:
        """Refuse a model that gives a sentence no score."""
        kind.check_scoring()

    def warnings(self, examples: Sequence[Example]) -> list[str]:
        """Warn of judgement marks, and of items whose sentences were typed in different ways."""
        items = [row.sentences for row in examples]
        found = []
        if marked := [text for texts in items for text in texts if text.startswith(tuple("*?#%"))]:
            found.append(
                f"{len(marked):,} sentences begin with a judgement mark, such as {marked[0]!r}. The model reads the "
                "mark too, which makes the sentence far less likely. Remove the marks."
            )
        for what, has in _TYPING.items():
            if uneven := [
                next(filter(has, texts)) for texts in items if 0 < sum(map(has, texts)) < len(texts)
            ]:
                found.append(
                    f"{len(uneven):,} items have {what} in only some of their sentences, such as {uneven[0]!a}. "
                    "Sentences are scored as they are written, so correct this unless it is what you test."
                )
        return found
