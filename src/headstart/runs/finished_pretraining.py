"""Opening a pre-training alone, before any task has changed its weights."""

from pathlib import Path

from headstart.infra.errors import InputError
from headstart.models.description import saved_settings
from headstart.models.kinds import builtin_kind
from headstart.models.model import Model
from headstart.runs.finished import find_run, model_at
from headstart.runs.methods import model_in_words
from headstart.runs.model_card import without_citations
from headstart.store.folder import StudyFolder
from headstart.store.job_folder import JobFolder
from headstart.store.records import PretrainingRecord

_README = """# A model pre-trained with headstart

The model is {model}

```python
from transformers import AutoTokenizer, {auto}

tokenizer, model = AutoTokenizer.from_pretrained("."), {auto}.from_pretrained(".")
```
"""


class FinishedPretraining:
    """A pre-training's weights at a kept `step`, or those that it selected."""

    def __init__(self, path: Path, step: int | None) -> None:
        self._folder = JobFolder(path, PretrainingRecord)
        if not (result := self._folder.result()):
            raise InputError(f"There is no finished pre-training in {path}. Run its study again.")
        self._folder.check_model()
        self._step = result.selected_step if step is None else step
        if not (kind := builtin_kind(settings := saved_settings(self._folder.model))):
            raise InputError(
                f"The pre-training in {path} is of your own kind {settings['kind']!r}. Name a run of it."
            )
        self._kind = kind.pinned_to(self._folder.record().origins)
        self._objective = settings["pretrain"]["objective"]

    def model(self, device: str) -> Model:
        """Load it."""
        from headstart.models.hardware import choose_device

        with model_at(self._folder, self._step) as saved:
            return self._kind.load(saved, choose_device(device))

    def export(self, out: Path, device: str) -> None:
        """Write it for plain transformers."""
        with model_at(self._folder, self._step) as saved:
            self._kind.export(saved, out, [], device)
        auto = "AutoModelForCausalLM" if self._objective == "causal" else "AutoModelForSeq2SeqLM"
        record = self._folder.record()
        settings = record.model | {"pretrain": record.model["pretrain"] | {"step": self._step}}
        model = model_in_words(settings, record.origins, self._folder.path / "../..")
        readme = _README.format(model=without_citations(model), auto=auto)
        (out / "README.md").write_text(readme, encoding="utf-8")


def find_pretraining(path: Path, step: int | None) -> FinishedPretraining | None:
    """Return the pre-training in this folder, or that of a run which only scored text and so has no weights."""
    if (path / PretrainingRecord.FILE).exists():
        return FinishedPretraining(path, step)
    record = (run := find_run(path)).record()
    if record.data.trains or not record.pretraining:
        return None
    step = record.settings.model["pretrain"].get("step") if step is None else step
    return FinishedPretraining(StudyFolder(run.out).pretraining(record.pretraining).path, step)
