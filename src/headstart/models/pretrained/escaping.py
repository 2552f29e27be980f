"""Tokenizing text, with a reversible escape for characters outside the tokenizer's vocabulary.

T5 has no `<`, `\\` or `Ä`. Such a character is written as its code point between two escape marks, `%60%`,
and read back after decoding. The vocabulary and the weights stay as they are, and the rule depends on
the tokenizer alone, not on any data.
"""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from headstart.infra.errors import InputError

_MARKS = "%#@=+*z"
_TEXTS_AT_ONCE = 4096  # the tokenizer keeps far more than the ids of each


class Escaper:
    """Turns text into a Hugging Face tokenizer's ids and back, so that no character is lost."""

    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer = tokenizer
        self.escaped: set[str] = set()
        """The characters escaped so far."""
        self._size = len(tokenizer)
        self._representable = {" ": True}
        self._lengths: dict[str, int] = {}
        self.mark = next((mark for mark in _MARKS if self._round_trips(f"{mark}0123456789{mark}")), _MARKS[0])
        mark = re.escape(self.mark)
        self._code = re.compile(rf"{mark}([0-9]{{1,7}}){mark}")
        # Text that reads like an escape, or like a special token, must itself be escaped to stay text.
        specials = sorted(map(re.escape, tokenizer.all_special_tokens))
        self._reserved = re.compile(f"(?=(?:{'|'.join([rf'{mark}[0-9]', *specials])})).")

    def escape(self, text: str) -> str:
        """Return the text with an escape for each character that the tokenizer would lose or misread."""
        for character in set(text) - self._representable.keys():
            self._representable[character] = self._round_trips(f"a{character}a")
        reserved = {match.start() for match in self._reserved.finditer(text)}
        if not reserved and all(map(self._representable.__getitem__, text)):
            return text
        return "".join(
            self._code_for(character) if at in reserved or not self._representable[character] else character
            for at, character in enumerate(text)
        )

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        """Return the ids of each text, without special tokens."""
        return self.encode_raw([self.escape(text) for text in texts])

    def encode_raw(self, texts: Sequence[str]) -> list[list[int]]:
        """Return the ids of texts that are already escaped, and in which special tokens are meant as such."""
        options = {"add_special_tokens": False, "return_attention_mask": False, "verbose": False}
        ids: list[list[int]] = []
        for at in range(0, len(texts), _TEXTS_AT_ONCE):
            ids += self.tokenizer(list(texts[at : at + _TEXTS_AT_ONCE]), **options)["input_ids"]
        return ids

    def decode(self, ids: Sequence[int]) -> str:
        """Return the text of the ids, with its escapes undone. Special tokens stay in it."""
        return self._code.sub(_character, self._decode_raw(ids))

    def longest(self, texts: Iterable[str]) -> int:
        """Return the most tokens in any of the texts, counted word by word. Refuse a word that does not read back."""
        lines = [text.split() for text in set(texts)]
        if words := sorted({word for line in lines for word in line} - self._lengths.keys()):
            # A word stands after another, as in running text.
            (context,) = self.encode(["a"])
            for word, ids in zip(words, self.encode([f"a {word}" for word in words]), strict=True):
                if (read := self.decode(ids).strip()) != f"a {word}":
                    raise InputError(
                        f"The tokenizer cannot spell {word!r}, even with escapes: it reads back as "
                        f"{read.removeprefix('a ')!r}. Respell the word, or choose another checkpoint."
                    )
                self._lengths[word] = len(ids) - len(context)
        return max(sum(map(self._lengths.__getitem__, line)) for line in lines)

    def describe(self) -> dict[str, object]:
        """Return the mark, the characters escaped so far, and those of them that are always escaped."""
        always = sorted(character for character in self.escaped if not self._representable[character])
        return {"mark": self.mark, "escaped": sorted(self.escaped), "always": always}

    def _code_for(self, character: str) -> str:
        self.escaped.add(character)
        return f"{self.mark}{ord(character)}{self.mark}"

    def _round_trips(self, text: str) -> bool:
        return self._decode_raw(self.encode_raw([text])[0]).strip() == text

    def _decode_raw(self, ids: Sequence[int]) -> str:
        # T5 has more output rows than pieces. The tokenizer would drop those ids without a trace.
        unknown = self.tokenizer.unk_token_id or self.tokenizer.eos_token_id
        known = [token if token < self._size else unknown for token in ids]
        return str(
            self.tokenizer.decode(known, skip_special_tokens=False, clean_up_tokenization_spaces=False)
        )


def _character(match: re.Match[str]) -> str:
    code = int(match[1])
    return chr(code) if code < 0xD800 or 0xDFFF < code <= 0x10FFFF else match[0]
