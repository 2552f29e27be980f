"""The vocabulary of a model that is pre-trained from scratch: byte-level BPE (Radford et al. 2019).

It can spell any text, so it covers every task, and one pre-training serves them all.
"""

import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Self

from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers

from headstart.infra.storage import reading, write_json
from headstart.models.batch import Encoded
from headstart.models.scoring.splitting import SentenceFormat, Shape, Split
from headstart.models.text import TextFormat
from headstart.models.words.tokenizer import Vocabulary, WordTokenizer, source_words
from headstart.tasks.example import Example

FILE = "subwords.json"
_MASK, _SENTINELS = "<mask>", [f"<extra_id_{number}>" for number in range(100)]
# No piece has both letters and brackets, so no text can become a special token. "hasn't" is one word.
_WORD = r" ?[\p{L}\p{M}\p{N}'’]+| ?[^ \p{L}\p{M}\p{N}'’]+"


def _splitting(model: models.BPE) -> Tokenizer:
    tokenizer = Tokenizer(model)
    as_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Split(Regex(_WORD), "isolated"), as_bytes]
    )
    return tokenizer


def _ids(tokenizer: Tokenizer, texts: Sequence[str]) -> list[list[int]]:
    spaced = [text and f" {text.removeprefix(' ')}" for text in texts]
    return [each.ids for each in tokenizer.encode_batch_fast(spaced)]


class BPETokenizer(WordTokenizer):
    """One vocabulary of subwords for the source and the target. `pairs` are its merges, in order."""

    def __init__(self, pairs: Sequence[Sequence[str]], decoder_only: bool = False) -> None:
        self.pairs = [(first, second) for first, second in pairs]
        pieces = [*pre_tokenizers.ByteLevel.alphabet(), *map("".join, self.pairs)]
        vocabulary = Vocabulary([*pieces, _MASK, *_SENTINELS])
        super().__init__(vocabulary, vocabulary, decoder_only=decoder_only)
        self._model = models.BPE(dict(zip(pieces, vocabulary.ids(pieces), strict=True)), self.pairs)
        self.inner = _splitting(self._model)
        # Its corpus was cleaned so, and text that is scored as written would have tokens that it never met.
        straight = normalizers.Replace(Regex(r"(?<=\w)’(?=\w)"), "'")
        self.inner.normalizer = normalizers.Sequence([normalizers.NFC(), straight])

    @classmethod
    def learn(cls, sentences: Iterable[str], size: int) -> Self:
        """Learn at most `size` pieces, of which 256 are the bytes. The special tokens come on top."""
        tokenizer, alphabet = _splitting(models.BPE()), pre_tokenizers.ByteLevel.alphabet()
        trainer = trainers.BpeTrainer(vocab_size=size, initial_alphabet=alphabet, show_progress=False)
        tokenizer.train_from_iterator((f" {sentence}" for sentence in sentences), trainer)
        return cls(json.loads(tokenizer.to_str())["model"]["merges"])

    def tokenize(self, texts: Sequence[str]) -> list[list[int]]:
        """Return each text's ids as they are after a space."""
        return _ids(self.inner, texts)

    def text_format(self) -> TextFormat:
        """Return what pre-training needs."""
        (mask,), sentinels = self.target.ids([_MASK]), self.target.ids(_SENTINELS)
        today = TextFormat(json.dumps(self.pairs), self.tokenize, self.frame, mask, sentinels)
        return replace(today, earlier=replace(today, tokenize=partial(_ids, _splitting(self._model))))

    def encode(self, examples: Sequence[Example]) -> list[Encoded]:
        """Return each example's ids."""
        sources = self.tokenize([" ".join(source_words(example, False)) for example in examples])
        targets = self.tokenize([example.target for example in examples])
        return list(map(self.frame, sources, targets, [bool(example.marker) for example in examples]))

    def sentence_format(self) -> SentenceFormat:
        """Return what scoring needs."""
        text = self.text_format()
        starts = frozenset(at for at, piece in enumerate(self.target.words) if piece[0] == "Ġ")
        shape: Shape = "causal" if self.decoder_only else "infill"
        return SentenceFormat(shape, self._split, self.spell, self.frame, text.mask, text.sentinels, starts)

    def _split(self, sentences: Sequence[str]) -> list[Split]:
        found = self.inner.encode_batch([f" {text}" for text in sentences])
        return [
            Split(
                text, each.ids, [(max(start - 1, 0), end - 1) for start, end in each.offsets], each.word_ids
            )
            for text, each in zip(sentences, found, strict=True)
        ]

    def decode(self, ids: Sequence[int]) -> str:
        """Return the text of an output."""
        return " ".join(decoders.ByteLevel().decode([self.target.words[at] for at in ids]).split())

    def _token_counts(self, words: Sequence[str]) -> list[int]:
        return list(map(len, self.tokenize(words)))

    def longest(self, examples: Sequence[Example]) -> tuple[int, int]:
        """Return the most source pieces, and the most target pieces with the end token."""
        sources, targets = ([*map(str.split, side)] for side in zip(*map(_texts, examples), strict=True))
        words = list({word for text in (*sources, *targets) for word in text})
        pieces = dict(zip(words, self._token_counts(words), strict=True))
        source, target = (
            max(sum(map(pieces.__getitem__, text)) for text in side) for side in (sources, targets)
        )
        return source, target + 1

    def unknown_words(self, examples: Sequence[Example]) -> list[str]:
        """Return no words, since any can be spelt."""
        return []

    def unwritable_words(self, examples: Sequence[Example]) -> list[str]:
        """Return no words, since any can be spelt."""
        return []

    def save(self, folder: Path) -> None:
        """Write `subwords.json`."""
        write_json(folder / FILE, {"pairs": self.pairs, "decoder_only": self.decoder_only})

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read `subwords.json`."""
        with reading(folder / FILE):
            return cls(**json.loads((folder / FILE).read_bytes()))


def _texts(example: Example) -> tuple[str, str]:
    return f"{example.source} {example.marker}", example.target
