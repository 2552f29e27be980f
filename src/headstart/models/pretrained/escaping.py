"""Text as a tokenizer's pieces, with a reversible escape for what the tokenizer cannot spell.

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
    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer = tokenizer
        self.escaped: set[str] = set()
        """The characters escaped so far."""
        self._size = len(tokenizer)
        self._spellable = {" ": True}
        self._lengths: dict[str, int] = {}
        self.mark = next((mark for mark in _MARKS if self._survives(f"{mark}0123456789{mark}")), _MARKS[0])
        mark = re.escape(self.mark)
        self._code = re.compile(rf"{mark}([0-9]{{1,7}}){mark}")
        # Text that reads like an escape, or like a special token, must itself be escaped to stay text.
        specials = sorted(map(re.escape, tokenizer.all_special_tokens))
        self._reserved = re.compile(f"(?=(?:{'|'.join([rf'{mark}[0-9]', *specials])})).")

    def escape(self, text: str) -> str:
        for character in set(text) - self._spellable.keys():
            self._spellable[character] = self._survives(f"a{character}a")
        reserved = {match.start() for match in self._reserved.finditer(text)}
        if not reserved and all(map(self._spellable.__getitem__, text)):
            return text
        return "".join(
            self._code_for(character) if at in reserved or not self._spellable[character] else character
            for at, character in enumerate(text)
        )

    def pieces(self, texts: Sequence[str]) -> list[list[int]]:
        """The ids of each text, without special tokens."""
        return self.raw_pieces([self.escape(text) for text in texts])

    def raw_pieces(self, texts: Sequence[str]) -> list[list[int]]:
        """The ids of texts that are already escaped, and in which special tokens are meant as such."""
        options = {"add_special_tokens": False, "return_attention_mask": False, "verbose": False}
        ids: list[list[int]] = []
        for at in range(0, len(texts), _TEXTS_AT_ONCE):
            ids += self.tokenizer(list(texts[at : at + _TEXTS_AT_ONCE]), **options)["input_ids"]
        return ids

    def text(self, ids: Sequence[int]) -> str:
        return self._code.sub(_character, self._raw_text(ids))

    def longest(self, texts: Iterable[str]) -> int:
        """The most pieces in any of the texts, counted word by word. Every new word must read back."""
        lines = [text.split() for text in set(texts)]
        if words := sorted({word for line in lines for word in line} - self._lengths.keys()):
            # A word stands after another, as in running text.
            (context,) = self.pieces(["a"])
            for word, ids in zip(words, self.pieces([f"a {word}" for word in words]), strict=True):
                if (read := self.text(ids).strip()) != f"a {word}":
                    raise InputError(
                        f"The tokenizer cannot spell {word!r}, even with escapes: it reads back as "
                        f"{read.removeprefix('a ')!r}. Respell the word, or choose another checkpoint."
                    )
                self._lengths[word] = len(ids) - len(context)
        return max(sum(map(self._lengths.__getitem__, line)) for line in lines)

    def describe(self) -> dict[str, object]:
        """The mark, the characters escaped so far, and those of them that are escaped wherever they stand."""
        always = sorted(character for character in self.escaped if not self._spellable[character])
        return {"mark": self.mark, "escaped": sorted(self.escaped), "always": always}

    def _code_for(self, character: str) -> str:
        self.escaped.add(character)
        return f"{self.mark}{ord(character)}{self.mark}"

    def _survives(self, text: str) -> bool:
        return self._raw_text(self.raw_pieces([text])[0]).strip() == text

    def _raw_text(self, ids: Sequence[int]) -> str:
        # T5 has more output rows than pieces. The tokenizer would drop those ids without a trace.
        unknown = self.tokenizer.unk_token_id or self.tokenizer.eos_token_id
        known = [token if token < self._size else unknown for token in ids]
        return str(
            self.tokenizer.decode(known, skip_special_tokens=False, clean_up_tokenization_spaces=False)
        )


def _character(match: re.Match[str]) -> str:
    code = int(match[1])
    return chr(code) if code < 0xD800 or 0xDFFF < code <= 0x10FFFF else match[0]
