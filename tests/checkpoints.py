"""Tiny checkpoints of the real model and tokenizer classes, built offline."""

import json
import string
from functools import partial

import torch
import transformers as hf
from sentencepiece import SentencePieceProcessor, SentencePieceTrainer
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


def byte_tokenizer(tokenizer_class, *special):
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
        tokenizer = byte_tokenizer(hf.BartTokenizer, *special, "<mask>")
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
    tokenizer = byte_tokenizer(hf.GPT2Tokenizer, "<|endoftext|>")
    if name == "gpt2-chat":
        tokenizer.chat_template = CHAT
    sizes = {"n_embd": 32, "n_layer": 2, "n_head": 4, "n_positions": 256, "initializer_range": 0.1}
    return tokenizer, hf.GPT2LMHeadModel(
        hf.GPT2Config(vocab_size=len(tokenizer), bos_token_id=0, eos_token_id=0, **sizes)
    )


_SIZES = {"hidden_size": 32, "num_hidden_layers": 2, "initializer_range": 0.2}
_ATTENTION = {"num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 8, "intermediate_size": 32}
_CAUSAL = {
    "llama": _ATTENTION,
    "gpt_neox": {"num_attention_heads": 4, "intermediate_size": 32},
    "mistral": _ATTENTION | {"sliding_window": 6},
    "gpt_neo": {"num_heads": 4, "attention_types": [[["global", "local"], 1]], "window_size": 6},
    "mamba": {"state_size": 4, "use_bias": True},
    "jamba": _ATTENTION | {"num_experts": 2, "attn_layer_period": 2, "attn_layer_offset": 1},
    "rwkv": {"rescale_every": 1},
    "recurrent_gemma": _ATTENTION | {"lru_width": 32, "block_types": ["recurrent", "attention"]},
    "xlstm": {"hidden_size": 128, "num_heads": 2, "num_blocks": 2, "chunk_size": 16},
}


def _causal(name):
    """A decoder-only model, named by its `model_type`."""
    tokenizer = byte_tokenizer(hf.GPT2Tokenizer, "<|endoftext|>")
    ids = {"vocab_size": len(tokenizer), "bos_token_id": 0, "eos_token_id": 0, "pad_token_id": None}
    model = hf.AutoModelForCausalLM.from_config(hf.AutoConfig.for_model(name, **ids | _SIZES | _CAUSAL[name]))
    for parameter in model.parameters():  # some families begin with matrices of zeros
        parameter.data += 0.1 * torch.randn_like(parameter)
    return tokenizer, model


def _t5gemma(name):
    tokenizer = byte_tokenizer(
        partial(hf.GPT2Tokenizer, add_bos_token=True, bos_token="<bos>", pad_token="<pad>"),
        "<pad>",
        "<|endoftext|>",
        "<bos>",
    )
    ids = {"vocab_size": len(tokenizer), "pad_token_id": 0, "eos_token_id": 1, "bos_token_id": 2}
    side = ids | _SIZES | _ATTENTION
    return tokenizer, hf.T5GemmaForConditionalGeneration(
        hf.T5GemmaConfig(encoder=dict(side), decoder=dict(side), vocab_size=len(tokenizer))
    )


def _switch(name):
    tokenizer, t5 = _t5("t5")
    sizes = {
        key: getattr(t5.config, key)
        for key in ("vocab_size", "d_model", "d_kv", "d_ff", "num_layers", "num_heads")
    }
    experts = {
        "num_experts": 2,
        "num_decoder_layers": 2,
        "num_sparse_encoder_layers": 1,
        "num_sparse_decoder_layers": 1,
    }
    config = hf.SwitchTransformersConfig(decoder_start_token_id=0, **sizes, **experts)
    return tokenizer, hf.SwitchTransformersForConditionalGeneration(config)


def train_pieces(path, words):
    """Write a SentencePiece model with T5's special ids, in which each of the words is one piece."""
    with path.open("wb") as file:
        SentencePieceTrainer.train(
            sentence_iterator=iter([" ".join(CHARACTERS), *(f"{word} {word}" for word in words * 20)]),
            model_writer=file,
            vocab_size=200,
            hard_vocab_limit=False,
            character_coverage=1.0,
            pad_id=0,
            eos_id=1,
            unk_id=2,
            bos_id=-1,
            num_threads=1,
            minloglevel=2,
        )
    model = SentencePieceProcessor(model_file=str(path))
    return [model.id_to_piece(at) for at in range(len(model))]


def _marian(name, folder):
    """Sources and targets are split by different rules."""
    pieces = train_pieces(folder / "source.spm", WORDS[:5]) + train_pieces(folder / "target.spm", WORDS[5:])
    (folder / "vocab.json").write_text(
        json.dumps({piece: at for at, piece in enumerate(dict.fromkeys(pieces))})
    )
    tokenizer = hf.MarianTokenizer(
        *(str(folder / file) for file in ("source.spm", "target.spm", "vocab.json"))
    )
    sizes = {
        "d_model": 32,
        "init_std": 0.2,
        "pad_token_id": 0,
        "decoder_start_token_id": 0,
        "eos_token_id": 1,
    }
    for side in ("encoder", "decoder"):
        sizes |= {f"{side}_layers": 1, f"{side}_attention_heads": 4, f"{side}_ffn_dim": 32}
    return tokenizer, hf.MarianMTModel(
        hf.MarianConfig(vocab_size=len(tokenizer), forced_eos_token_id=None, **sizes)
    )


def write_checkpoint(name, folder):
    others = dict.fromkeys(_CAUSAL, _causal) | {
        "t5gemma": _t5gemma,
        "switch": _switch,
        "marian": partial(_marian, folder=folder),
    }
    with torch.random.fork_rng():
        torch.manual_seed(0)
        tokenizer, model = others.get(name, _t5 if "t5" in name else _gpt2 if "gpt2" in name else _bart)(name)
        for parameter in model.parameters():  # so that no bias is 0 and no gain 1
            if parameter.ndim == 1:
                parameter.data += 0.1 * torch.randn_like(parameter)
    tokenizer.save_pretrained(folder)
    model.save_pretrained(folder)
    return str(folder)
