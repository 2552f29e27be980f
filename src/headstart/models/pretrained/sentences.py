"""How a checkpoint's tokenizer reads a sentence that is scored. Nothing is escaped: the text is scored as written."""

import os
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from headstart.models.scoring.scores import word_spans
from headstart.models.scoring.splitting import Split, unreadable

_AS_TEXT = {"add_special_tokens": False, "split_special_tokens": True, "verbose": False}


class Splitter:
    """Splits sentences with a Hugging Face tokenizer, and refuses text that it would lose."""

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer, self._special = tokenizer, frozenset(tokenizer.all_special_ids)
        self._kept = {" "}

    def __call__(self, sentences: Sequence[str]) -> list[Split]:
        """Return each sentence's tokens."""
        splits = (
            self._with_offsets(sentences) if self._tokenizer.is_fast else list(map(self._by_word, sentences))
        )
        for text, ids, spans, _ in splits:
            for character in sorted(set(text) - self._kept):
                if self._drops(character):
                    raise unreadable(character, text, "drops")
                self._kept.add(character)
            for token, (start, end) in zip(ids, spans, strict=True):
                if token in self._special:
                    raise unreadable(text[start:end].strip(), text, "does not know")
        return splits

    @cached_property
    def word_starts(self) -> frozenset[int]:
        """The ids that begin with a space, as minicons counts them. WordPiece has none."""
        vocabulary, spelt = self._tokenizer.get_vocab(), self._tokenizer.tokenize("a b")
        mark = next((mark for mark in "Ġ▁ " if any(token.startswith(mark) for token in spelt[1:])), None)
        return frozenset(at for token, at in vocabulary.items() if mark and token.startswith(mark))

    def _ids(self, text: str) -> list[int]:
        return list(self._tokenizer(text, **_AS_TEXT)["input_ids"])

    def _with_offsets(self, sentences: Sequence[str]) -> list[Split]:
        found = self._tokenizer(list(sentences), return_attention_mask=False, **_AS_TEXT)
        return [
            Split(text, each.ids, each.offsets, each.word_ids)
            for text, each in zip(sentences, found.encodings, strict=True)
        ]

    def _by_word(self, text: str) -> Split:
        """Without offsets, a word ends where the ids of the text up to it do. Each token has its word's span."""
        ids, words, spans = self._ids(text), word_spans(text), list[tuple[int, int]]()
        for span in words:
            upto = ids if span == words[-1] else self._ids(text[: span[1]])
            spans += [span] * (len(os.path.commonprefix([ids, upto])) - len(spans))  # noqa: RUF071  # of any sequences
        return Split(text, ids[: len(spans)], spans, [None] * len(spans))

    def _drops(self, character: str) -> bool:
        """Return whether a character, or some of its bytes, get no token. What a normaliser removes is no loss."""
        normaliser = self._tokenizer.is_fast and self._tokenizer.backend_tokenizer.normalizer
        ids = self._ids(f"a{character}a")
        if self._special.intersection(ids) or (
            normaliser and not normaliser.normalize_str(character).strip()
        ):
            return False
        return ids == self._ids("aa") or ("\ufffd" in self._tokenizer.decode(ids) and character != "\ufffd")
