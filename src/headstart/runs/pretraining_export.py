"""Exporting a pre-training alone, before any task has changed its weights."""

from pathlib import Path

from headstart.infra.errors import InputError
from headstart.models.description import saved_settings
from headstart.models.kinds import builtin_kind
from headstart.runs.finished import find_run, model_at
from headstart.store.job_folder import JobFolder
from headstart.store.records import PretrainingRecord

_README = """# A model pre-trained with headstart

These are the weights of step {step:,}, with the objective `{objective}`.

```python
from transformers import AutoTokenizer, {auto}

tokenizer, model = AutoTokenizer.from_pretrained("."), {auto}.from_pretrained(".")
```
"""


def export_pretraining(path: Path, out: Path, step: int | None, device: str) -> bool:
    """Export the pre-training in this folder, or that of a run which only scored text. Return whether there is one."""
    path = path.resolve()
    if not (path / PretrainingRecord.FILE).exists():
        record = (run := find_run(path)).record()
        if record.data.trains or not record.pretraining:
            return False
        path = run.path.parents[3] / "pretrained" / record.pretraining
        step = record.settings.model["pretrain"].get("step") if step is None else step
    folder = JobFolder(path, PretrainingRecord)
    if not (result := folder.result()):
        raise InputError(f"There is no finished pre-training in {path}. Run its study again.")
    folder.check_model()
    if not (kind := builtin_kind(settings := saved_settings(folder.model))):
        raise InputError(f"transformers has no class for a model of kind {settings['kind']!r}.")
    with model_at(folder, step) as saved:
        kind.pinned_to(folder.record().origins).export(saved, out, [], device)
    objective = settings["pretrain"]["objective"]
    readme = _README.format(
        step=result.selected_step if step is None else step,
        objective=objective,
        auto="AutoModelForCausalLM" if objective == "causal" else "AutoModelForSeq2SeqLM",
    )
    (out / "README.md").write_text(readme, encoding="utf-8")
    return True
