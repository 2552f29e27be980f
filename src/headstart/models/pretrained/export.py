"""A trained model as a folder that plain transformers loads, with a README whose code gives our outputs."""

import json
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from jinja2 import Environment, PackageLoader, StrictUndefined
from transformers import GenerationConfig

from headstart.infra.errors import InputError
from headstart.infra.storage import replacing
from headstart.models.factory import load_model
from headstart.models.pretrained.codecs import ARROW, SPELLING, MBartCodec, PieceCodec
from headstart.models.pretrained.loading import quietly
from headstart.models.pretrained.prompting import FewShotCodec
from headstart.tasks.example import Example


def write_export(saved: Path, out: Path, languages: Sequence[str]) -> list[str]:
    """Returns the characters that the model reads and writes as escapes."""
    model = load_model(saved, torch.device("cpu"))
    codec = model.codec
    assert isinstance(codec, PieceCodec)
    if isinstance(codec, FewShotCodec):
        raise InputError("A prompted model is its checkpoint unchanged, so there is nothing to export.")
    module: Any = model.network.module
    tokenizer, causal = codec.tokenizer, not module.config.is_encoder_decoder
    (row,) = codec.encode([Example("a", "", language=languages[0] if languages else "")])
    code = tokenizer.convert_ids_to_tokens(row.labels[0] if codec.forced else row.start)
    if mbart := isinstance(codec, MBartCodec):
        tokenizer.src_lang = tokenizer.tgt_lang = code

    # Nothing is inherited: a checkpoint's own beams and banned trigrams would change the outputs.
    search = {"num_beams": model.settings.beam_size, "length_penalty": 0.0, "early_stopping": "never"}
    module.generation_config = GenerationConfig(
        max_new_tokens=model.limit + codec.forced,
        eos_token_id=codec.end,
        pad_token_id=codec.end if tokenizer.pad_token_id is None else tokenizer.pad_token_id,
        decoder_start_token_id=None if causal else row.start,
        forced_bos_token_id=row.labels[0] if codec.forced else None,
        **(search if model.settings.beam_size > 1 else {}),
    )
    spelling = json.loads((saved / SPELLING).read_text(encoding="utf-8"))
    templates = Environment(
        loader=PackageLoader(__package__, ""), undefined=StrictUndefined, trim_blocks=True
    )
    readme = templates.get_template("export.md.jinja").render(
        causal=causal, arrow=ARROW, language=code if mbart else None, forced=codec.forced, **spelling
    )

    with replacing(out) as staged, quietly():
        module.save_pretrained(staged)
        tokenizer.save_pretrained(staged)
        shutil.copy(saved / SPELLING, staged)
        (staged / "README.md").write_text(readme + "\n", encoding="utf-8")
    return list(spelling["escaped"])
