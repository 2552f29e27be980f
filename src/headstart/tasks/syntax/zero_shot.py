"""Training on one language's transformations, and testing on another's."""

from collections.abc import Mapping
from dataclasses import replace
from random import Random

from headstart.infra.errors import InputError
from headstart.tasks.example import Example
from headstart.tasks.syntax.grammar import uncapitalised
from headstart.tasks.syntax.splits import Design, draw_splits
from headstart.tasks.syntax.task import GrammarTask
from headstart.tasks.task import DataSettings, Judgement, Splits, Task
from headstart.tasks.text import tokens


class ZeroShotTask(Task):
    """The `tested` language is in train and dev only as identity rows (Mueller et al. 2022, section 5).

    `test` holds its transformed rows that have `test_tag` and an unmodified subject.
    """

    generated = True

    def __init__(
        self, name: str, trained: GrammarTask, tested: GrammarTask, *, test_tag: str, description: str
    ) -> None:
        self.name, self.description = name, description
        self.headline, self.markers, self.rules = trained.headline, trained.markers, trained.rules
        self.rule, self.rivals = trained.rule, trained.rivals
        self._trained, self._tested, self._test_tag = trained, tested, test_tag
        self._vocabularies = [(task, frozenset(task.grammar.words())) for task in (trained, tested)]

    def splits(self, settings: DataSettings) -> Splits:
        trained, tested = self._trained.design(), self._tested.design()

        def draw_test(random: Random) -> Example | None:
            row = tested.transformed.draw(random)
            if row is None or self._test_tag not in row.tags:
                return None
            return None if any(tag.endswith("-on-subject") for tag in row.tags) else row

        design = Design(
            identity=[*trained.identity, *tested.identity],
            transformed=trained.transformed,
            disambiguating=trained.gen,
            gen=tested.gen,
            test=replace(tested.transformed, draw=draw_test),
        )
        return draw_splits(design, settings)

    def transform(self, sentence: str, rule: str | None = None) -> str:
        return self._task(sentence).transform(sentence, rule)

    def annotate(self, example: Example) -> Example:
        return self._task(example.source, example.language).annotate(example)

    def rival_outputs(self, example: Example) -> Mapping[str, str]:
        return self._task(example.source, example.language).rival_outputs(example)

    def judge(self, example: Example, prediction: str) -> Judgement:
        return self._task(example.source, example.language).judge(example, prediction)

    def _task(self, sentence: str, language: str = "") -> GrammarTask:
        """The task of the given language, or else the one that knows most of the sentence's words."""
        if not language:
            words = {form for word in tokens(sentence) for form in (word, uncapitalised(word))}
            return max(self._vocabularies, key=lambda pair: len(words & pair[1]))[0]
        for task in (self._trained, self._tested):
            if language.partition("_")[0] == task.language:  # mBART's codes have a region: de_DE.
                return task
        raise InputError(
            f"{self.name} has no language {language!r}."
            f" Use {self._trained.language!r} or {self._tested.language!r}."
        )
