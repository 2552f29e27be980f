"""Tiny checkpoints of the real model and tokenizer classes, built offline."""

import string

import torch
import transformers as hf
from tokenizers.pre_tokenizers import ByteLevel
from transformers.models.mbart.tokenization_mbart import FAIRSEQ_LANGUAGE_CODES as CODES_25
from transformers.models.mbart50.tokenization_mbart50 import FAIRSEQ_LANGUAGE_CODES as CODES_50

WORDS = "the yak newt has eaten der Hund Esel hat copy flip quest decl passiv".split()  # noqa: SIM905
CHARACTERS = string.ascii_letters + string.digits + ".,?:'%-()=>äöü"
PIECES = [("▁", -2.0), *((f"▁{word}", -3.0) for word in WORDS), *((each, -8.0) for each in CHARACTERS)]
CHAT = (
    "{% for m in messages %}[{{ m.role }}]{{ m.content }}<|endoftext|>{% endfor %}"
    "{% if add_generation_prompt %}[assistant]{% endif %}"
)
ENCODER_DECODERS = ("t5", "t5-gated", "mt5", "bart", "mbart-cc25", "mbart-50")


def _special(*tokens):
    return [(token, 0.0) for token in tokens]


def _bytes(tokenizer_class, *special):
    vocabulary, merges = [*special, *sorted(ByteLevel.alphabet())], []
    for word in WORDS:
        for end in range(len(word)):
            if f"Ġ{word[: end + 1]}" not in vocabulary:
                merges.append((f"Ġ{word[:end]}", word[end]))
                vocabulary.append(f"Ġ{word[: end + 1]}")
    return tokenizer_class(vocab={token: at for at, token in enumerate(vocabulary)}, merges=merges)


def _t5(name):
    tokenizer = hf.T5Tokenizer(vocab=_special("<pad>", "</s>", "<unk>") + PIECES, extra_ids=0)
    sizes = {
        "d_model": 32,
        "d_kv": 8,
        "d_ff": 48,
        "num_layers": 2,
        "num_heads": 3,
        "decoder_start_token_id": 0,
    }
    sizes["vocab_size"] = len(tokenizer) + 3  # as in the real T5, more rows than pieces
    if name == "t5":
        return tokenizer, hf.T5ForConditionalGeneration(hf.T5Config(**sizes))
    if name == "mt5":
        model = hf.MT5ForConditionalGeneration(hf.MT5Config(**sizes))
    else:
        config = hf.T5Config(feed_forward_proj="gated-gelu", tie_word_embeddings=False, **sizes)
        model = hf.T5ForConditionalGeneration(config)
    model.lm_head.weight = torch.nn.Parameter(0.2 * torch.randn_like(model.lm_head.weight))
    return tokenizer, model


def _bart(name):
    sizes = {
        "d_model": 32,
        "max_position_embeddings": 256,
        "attention_dropout": 0.05,
        "activation_dropout": 0.02,
    }
    sizes["init_std"] = 0.1
    for side in ("encoder", "decoder"):
        sizes |= {f"{side}_layers": 2, f"{side}_attention_heads": 4, f"{side}_ffn_dim": 48}
    special = "<s>", "<pad>", "</s>", "<unk>"
    if name == "bart":
        tokenizer = _bytes(hf.BartTokenizer, *special, "<mask>")
        model = hf.BartForConditionalGeneration(hf.BartConfig(vocab_size=len(tokenizer), **sizes))
    elif name == "pegasus":  # an architecture without a fast path
        tokenizer, _ = _t5("t5")
        model = hf.PegasusForConditionalGeneration(
            hf.PegasusConfig(vocab_size=len(tokenizer), scale_embedding=True, **sizes)
        )
    else:
        kind, codes = (
            (hf.MBartTokenizer, CODES_25) if name == "mbart-cc25" else (hf.MBart50Tokenizer, CODES_50)
        )
        tokenizer = kind(vocab=_special(*special) + PIECES + _special(*codes, "<mask>"))
        start = {"decoder_start_token_id": 2} if name == "mbart-50" else {}
        config = hf.MBartConfig(vocab_size=len(tokenizer), scale_embedding=True, **start, **sizes)
        model = hf.MBartForConditionalGeneration(config)
    model.final_logits_bias.normal_(std=0.1)
    # Stored settings that would break greedy decoding if anything inherited them.
    model.generation_config.update(num_beams=4, no_repeat_ngram_size=3)
    return tokenizer, model


def _gpt2(name):
    tokenizer = _bytes(hf.GPT2Tokenizer, "<|endoftext|>")
    if name == "gpt2-chat":
        tokenizer.chat_template = CHAT
    sizes = {"n_embd": 32, "n_layer": 2, "n_head": 4, "n_positions": 256, "initializer_range": 0.1}
    return tokenizer, hf.GPT2LMHeadModel(
        hf.GPT2Config(vocab_size=len(tokenizer), bos_token_id=0, eos_token_id=0, **sizes)
    )


def write_checkpoint(name, folder):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        tokenizer, model = (_t5 if "t5" in name else _gpt2 if "gpt2" in name else _bart)(name)
        for parameter in model.parameters():  # so that no bias is 0 and no gain 1
            if parameter.ndim == 1:
                parameter.data += 0.1 * torch.randn_like(parameter)
    tokenizer.save_pretrained(folder)
    model.save_pretrained(folder)
    return str(folder)
