"""A decoder from scratch as transformers' OPT, which has the same layers, with the norm before or after each."""

from pathlib import Path
from typing import Any

import tokenizers
import torch
import transformers
from tokenizers import decoders, models, normalizers, pre_tokenizers, processors
from torch import Tensor

from headstart.infra.storage import replacing
from headstart.models.hub import quietly
from headstart.models.neural import NeuralModel
from headstart.models.saving import generation_config
from headstart.models.words.subwords import BPETokenizer
from headstart.models.words.tokenizer import END, WordTokenizer

_LEAST_POSITIONS, _UNUSED_POSITIONS = 1024, 2  # OPT's table begins with two rows that it never reads
_SPECIAL = ("pad_token", "unk_token", "bos_token", "eos_token")
_LAYERS = {
    "attention.query": "self_attn.q_proj",
    "attention.key": "self_attn.k_proj",
    "attention.value": "self_attn.v_proj",
    "attention.output": "self_attn.out_proj",
    "attention.norm": "self_attn_layer_norm",
    "norm": "final_layer_norm",
    "up": "fc1",
    "down": "fc2",
}
_README = """# A decoder trained from scratch with headstart

The model reads a source and then its marker. In a task without markers, a second start token takes the
marker's place. `generation_config.json` holds the search that headstart used.

```python
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer


def predict(folder, source, marker=""):
    tokenizer, model = AutoTokenizer.from_pretrained(folder), AutoModelForCausalLM.from_pretrained(folder)
    ids = tokenizer(f"{source} {marker}".strip())["input_ids"] + ([] if marker else [tokenizer.bos_token_id])
    written = model.generate(torch.tensor([ids]))[0, len(ids) :].tolist()
    return " ".join(tokenizer.decode([each for each in written if each != tokenizer.eos_token_id]).split())
```
"""


def write_export(model: NeuralModel, out: Path) -> None:
    """Write the model to the new folder `out`."""
    settings: Any = model.settings
    own: Any = model.network.module
    assert isinstance(model.tokenizer, WordTokenizer)
    positions = max(_LEAST_POSITIONS, 2 * (model.positions or 0))
    tokenizer = _tokenizer(model.tokenizer, positions)
    config: Any = transformers.AutoConfig.for_model(
        "opt",
        vocab_size=own.head.out_features,
        hidden_size=settings.hidden_size,
        num_hidden_layers=settings.layers,
        num_attention_heads=settings.heads,
        ffn_dim=own.decoder.blocks[0].up.out_features,
        max_position_embeddings=positions,
        do_layer_norm_before=settings.norm == "pre",
        dropout=settings.dropout,
        attention_dropout=settings.dropout,
        tie_word_embeddings=False,
        pad_token_id=tokenizer.pad_token_id,
        bos_token_id=tokenizer.bos_token_id,
        eos_token_id=END,
    )
    with quietly(), torch.device("meta"):
        module = transformers.OPTForCausalLM(config)
    module.load_state_dict(_weights(own, positions), assign=True)
    module.generation_config = generation_config(model, eos_token_id=END, pad_token_id=config.pad_token_id)
    with replacing(out) as staged, quietly():
        module.save_pretrained(staged)
        tokenizer.save_pretrained(staged)
        (staged / "README.md").write_text(_README, encoding="utf-8")


@torch.no_grad()
def _weights(own: Any, positions: int) -> dict[str, Tensor]:
    stack, places = own.decoder, torch.arange(-_UNUSED_POSITIONS, positions).clamp(min=0)
    found = {
        "embed_tokens.weight": stack.words.weight * stack.word_scale,
        "embed_positions.weight": stack.places(places).contiguous(),
    }
    for at, block in enumerate(stack.blocks):
        for ours, theirs in _LAYERS.items():
            found |= block.get_submodule(ours).state_dict(prefix=f"layers.{at}.{theirs}.")
    # OPT's output layer has no bias. But a normalised state z sums to 0, so if the last norm gives z + 1, then
    # W z + c = (W - its rows' means + c / width) (z + 1).
    norm = stack.norm or stack.blocks[-1].norm
    name = "final_layer_norm" if stack.norm else f"layers.{len(stack.blocks) - 1}.final_layer_norm"
    found |= {f"{name}.{part}": torch.ones_like(norm.weight) for part in ("weight", "bias")}
    scaled, constant = own.head.weight * norm.weight, own.head(norm.bias)
    head = scaled - scaled.mean(1, keepdim=True) + constant[:, None] / len(norm.weight)
    return {f"model.decoder.{key}": each for key, each in found.items()} | {"lm_head.weight": head}


def _tokenizer(ours: WordTokenizer, positions: int) -> Any:
    """It puts the start token first, and takes no text for a special token."""
    vocabulary, special = ours.target, {}
    for role, name in zip(_SPECIAL, vocabulary.words, strict=False):
        while name in vocabulary.known:  # the data's own `<unk>` has another id
            name = f"<{name}>"
        special[role] = name
    ids = {word: at for at, word in enumerate([*special.values(), *vocabulary.known])}
    if isinstance(ours, BPETokenizer):
        inner = tokenizers.Tokenizer(models.BPE(ids, ours.pairs))
        inner.normalizer = normalizers.Sequence([ours.inner.normalizer, normalizers.Prepend(" ")])
        inner.pre_tokenizer, inner.decoder = ours.inner.pre_tokenizer, decoders.ByteLevel()
    else:
        inner = tokenizers.Tokenizer(models.WordLevel(ids, special["unk_token"]))
        inner.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    start = special["bos_token"]
    inner.post_processor = processors.TemplateProcessing(
        f"{start} $A", f"{start} $A $B", [(start, ids[start])]
    )
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=inner,
        model_max_length=positions,
        split_special_tokens=True,
        ends_sentences=True,
        **special,
    )
