"""How many steps a pre-training takes, where that depends on the size of its corpus."""

import math
from typing import TYPE_CHECKING

from headstart.infra.errors import at_place
from headstart.infra.seals import damaged_file, digest
from headstart.runs.sentences import corpus_text
from headstart.runs.text_folder import TextFolder, corpus_key
from headstart.study.pretraining import Corpus, PretrainSpec
from headstart.study.runs import RunSpec

if TYPE_CHECKING:
    from headstart.runs.plan import Plan

STEPS, ONE_EPOCH = "pretrain.max_steps", "one epoch"
"""An origin of a pre-training with neither `max_steps` nor `epochs`, and its value unless a sweep gave it more."""


def own_steps(plan: "Plan", pretrain: PretrainSpec, earlier: bool = False) -> int:
    """Return the steps that its settings give a pre-training. `earlier` is as for `CorpusText`."""
    settings, corpus = pretrain.settings, pretrain.corpus
    if settings.epochs is None and settings.max_steps is not None:
        return settings.max_steps

    def count() -> int:
        text = corpus_text(corpus, earlier=earlier)
        if corpus.files and not corpus.settings.size:
            written = TextFolder(plan.folder.path / "corpora" / corpus_key(corpus, text))
            if not damaged_file(written.path):
                return written.size("train")
        return text.count()

    with at_place(f"corpora.{corpus.name}"):
        sentences = plan.once(("sentences", _extent(corpus)), count)
    return settings.total_steps(math.ceil(sentences / settings.sentences_per_row))


def sweep_steps(plan: "Plan", spec: RunSpec) -> str | None:
    """Return a run's origin `STEPS`, if it has one: the variants of a sweep all get one epoch of the longest.

    Otherwise the swept setting would be confounded with the number of steps. A model that has begun keeps its own.
    """

    def of_each_model() -> dict[str, str]:
        sweep = {
            run.model: each
            for run in plan.study.runs
            if run.factors.model == spec.factors.model and (each := run.model_spec.pretrain)
            if each.settings.max_steps is None and each.settings.epochs is None
            if all(path.is_file() for path in each.corpus.files)
        }
        epochs = {
            (_extent(each.corpus), each.settings.batch_size, each.settings.sentences_per_row)
            for each in sweep.values()
        }
        # A large corpus is slow to count, and that is needless where all epochs are alike.
        steps = {model: len(epochs) > 1 and own_steps(plan, each) for model, each in sweep.items()}
        found = {
            model: str(most) if own < (most := max(steps.values())) else ONE_EPOCH
            for model, own in steps.items()
        }
        return found | {
            model: record.origins[STEPS]
            for (_, model, _), record in plan.begun.items()
            if model in found and STEPS in record.origins
        }

    return plan.once((STEPS, spec.factors.model), of_each_model).get(spec.model)


def _extent(corpus: Corpus) -> str:
    """A hash of the settings that can change its number of sentences."""
    return digest(corpus.settings.model_dump(exclude={"shuffle", "seed"}))
