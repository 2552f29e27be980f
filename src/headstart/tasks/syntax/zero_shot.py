"""Training on one language's transformations, and testing on another's."""

from collections.abc import Callable, Mapping

from headstart.infra.errors import InputError
from headstart.infra.text import tokens
from headstart.tasks.dependencies import Dependencies
from headstart.tasks.example import Bracketing, Example
from headstart.tasks.syntax.grammar import uncapitalised
from headstart.tasks.syntax.splits import Design, draw_splits
from headstart.tasks.syntax.task import GrammarTask
from headstart.tasks.syntax.tree import Tree
from headstart.tasks.task import DataSettings, Judgement, Splits, Task


class ZeroShotTask(Task):
    """A task whose tested language occurs in training only as copies (Mueller et al. 2022, section 5).

    As in the paper, `train` is a whole training set of the trained language, and as many copies again in
    the tested language.

    Args:
        name: The task's name in results.
        trained: Gives the transformed rows of `train` and `dev`.
        tested: Gives the rows of `test`, `gen` and `challenge`.
        in_test: Says whether a sentence on which the rules agree may be in `test`.
        description: One line for listings.
    """

    generated = True
    version = "3"

    def __init__(
        self,
        name: str,
        trained: GrammarTask,
        tested: GrammarTask,
        *,
        in_test: Callable[[Tree], bool],
        description: str,
    ) -> None:
        self.name, self.description = name, description
        self.headline, self.markers, self.rules = trained.headline, trained.markers, trained.rules
        self.rule, self.rivals = trained.rule, trained.rivals
        self._trained, self._tested, self._in_test = trained, tested, in_test
        self._vocabularies = [(task, frozenset(task.grammar.words())) for task in (trained, tested)]

    def splits(self, settings: DataSettings) -> Splits:
        """Generate the splits. By default half of `train` is copies in the tested language."""
        trained, tested = self._trained.design(), self._tested.design()
        design = Design(
            identity=[*tested.identity, *trained.identity, *tested.identity],
            transformed=trained.transformed,
            disambiguating=trained.gen,
            gen=tested.gen,
            test=self._tested.sampler.transformed(self._in_test),
            challenge=tested.challenge,
            train_size=200_000,
            identity_share=0.75,
        )
        return draw_splits(design, settings)

    def transform(self, sentence: str, rule: str | None = None) -> str:
        """Apply the correct rule, or the named one, in the sentence's language."""
        return self._task(sentence).transform(sentence, rule)

    def annotate(self, example: Example) -> Example:
        """Annotate a row from a file as the task of its language does."""
        return self._task(example.source, example.language).annotate(example)

    def rival_outputs(self, example: Example) -> Mapping[str, str]:
        """Return every rival's output in the row's language."""
        return self._task(example.source, example.language).rival_outputs(example)

    def source_tree(self, example: Example) -> Bracketing:
        """Return the source's tree in the row's language."""
        return self._task(example.source, example.language).source_tree(example)

    def dependencies(self, example: Example) -> Dependencies:
        """Return the source's dependencies in the row's language."""
        return self._task(example.source, example.language).dependencies(example)

    def judge(self, example: Example, prediction: str) -> Judgement:
        """Score a prediction as the task of the row's language does."""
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
