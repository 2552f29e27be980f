"""Tiny checkpoints of the real classes. Their weights are arbitrary but fixed."""

import string
from functools import cache

import pytest
import torch
import transformers
from tokenizers.pre_tokenizers import ByteLevel

LETTERS = string.ascii_lowercase + string.digits + "@'"


def numbered(tokens):
    return {token: number for number, token in enumerate(tokens)}


def byte_level(kind, special):
    merges = [("Ġ", "s"), ("Ġs", "t"), ("Ġ", "b"), ("w", "h")]
    vocabulary = numbered([*special, *sorted(ByteLevel.alphabet()), *map("".join, merges)])
    return kind(vocab=vocabulary, merges=merges)


def parts(family):
    size = {
        "num_hidden_layers": 2,
        "hidden_size": 16,
        "num_attention_heads": 2,
        "max_position_embeddings": 64,
    }
    if family == "bert":
        special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
        vocabulary = numbered([*special, "which", "state", *LETTERS, *(f"##{letter}" for letter in LETTERS)])
        size["intermediate_size"] = 32
        return transformers.BertTokenizer(vocab=vocabulary), transformers.BertForMaskedLM, size
    if family == "roberta":
        tokenizer = byte_level(transformers.RobertaTokenizer, ["<s>", "<pad>", "</s>", "<unk>", "<mask>"])
        return tokenizer, transformers.RobertaForMaskedLM, {**size, "intermediate_size": 32}
    if family == "gpt2":
        tokenizer = byte_level(transformers.GPT2Tokenizer, ["<|endoftext|>"])
        return tokenizer, transformers.GPT2LMHeadModel, {**size, "bos_token_id": 0, "eos_token_id": 0}
    vocabulary = numbered(["<unk>", *LETTERS, *(f"{letter}</w>" for letter in LETTERS), "st"])
    tokenizer = transformers.OpenAIGPTTokenizer(vocab=vocabulary, merges=[("s", "t")])
    return tokenizer, transformers.OpenAIGPTLMHeadModel, size


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """Family (`bert`, `roberta`, `gpt`, `gpt2`) -> the folder of a checkpoint."""

    @cache
    def build(family):
        folder = tmp_path_factory.mktemp(family)
        tokenizer, kind, size = parts(family)
        torch.manual_seed(123)
        kind(kind.config_class(vocab_size=len(tokenizer), **size)).save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        return folder

    return build


@pytest.fixture(autouse=True)
def cache_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HEADSTART_DATA", str(tmp_path / "cache"))
    return tmp_path / "cache"
