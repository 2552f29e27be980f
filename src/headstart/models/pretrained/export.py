"""Exporting a trained model for plain transformers, with a README whose code gives the same outputs."""

import json
import logging
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from headstart.infra.storage import replacing
from headstart.models.hub import quietly
from headstart.models.neural import NeuralModel
from headstart.models.pretrained.lora import merge_adapters
from headstart.models.pretrained.prompts import ARROW, PROMPTS_FILE
from headstart.models.pretrained.tokenizers import ESCAPES_FILE, MBartTokenizer, SubwordTokenizer
from headstart.models.saving import generation_config
from headstart.tasks.example import Example

_log = logging.getLogger(__name__)


def write_export(model: NeuralModel, saved: Path, out: Path, languages: Sequence[str]) -> None:
    """Write the model, which was loaded from `saved`, to the new folder `out`."""
    tokenizer = model.tokenizer
    assert isinstance(tokenizer, SubwordTokenizer)
    module: Any = model.network.module
    inner, causal = tokenizer.inner, not module.config.is_encoder_decoder
    if model.settings.pretrain:
        inner.init_kwargs["ends_sentences"] = True
    if hasattr(module, "peft_config"):
        merge_adapters(module)
    prompts = json.loads((saved / PROMPTS_FILE).read_bytes()) if tokenizer.prompt.template else {}
    (row,) = tokenizer.encode([Example("a", "", next(iter(prompts), ""), next(iter(languages), ""))])
    code = inner.convert_ids_to_tokens(row.labels[0] if tokenizer.forced else row.start)
    if mbart := isinstance(tokenizer, MBartTokenizer):
        inner.src_lang = inner.tgt_lang = code

    module.generation_config = generation_config(
        model,
        eos_token_id=tokenizer.end,
        pad_token_id=tokenizer.end if inner.pad_token_id is None else inner.pad_token_id,
        decoder_start_token_id=None if causal else row.start,
        forced_bos_token_id=row.labels[0] if tokenizer.forced else None,
    )
    escapes = json.loads((saved / ESCAPES_FILE).read_text(encoding="utf-8"))
    templates = Environment(
        loader=PackageLoader(__package__, ""), undefined=StrictUndefined, trim_blocks=True
    )
    readme = templates.get_template("export.md.jinja").render(
        prompts=prompts,
        causal=causal,
        arrow=ARROW,
        appends_end=causal and inner("a")["input_ids"][-1] == inner.eos_token_id,
        language=code if mbart else None,
        forced=tokenizer.forced,
        **escapes,
    )

    with replacing(out) as staged, quietly():
        module.save_pretrained(staged)
        inner.save_pretrained(staged)
        for name in (ESCAPES_FILE, PROMPTS_FILE) if prompts else (ESCAPES_FILE,):
            shutil.copy(saved / name, staged)
        (staged / "README.md").write_text(readme + "\n", encoding="utf-8")
    if escaped := escapes["escaped"]:
        message = "The characters %s are escaped in this model's text. %s explains."
        _log.warning(message, " ".join(escaped), out / "README.md")
