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
        self._two_sided = hasattr(tokenizer, "spm_target")  # Marian splits targets by rules of their own
        self._lengths: dict[bool, dict[str, int]] = {False: {}, True: {}}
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

    def encode(self, texts: Sequence[str], *, target: bool = False) -> list[list[int]]:
        """Return the ids of each text, without special tokens. `target` says that the decoder writes them."""
        return self.encode_raw([self.escape(text) for text in texts], target=target)

    def encode_raw(self, texts: Sequence[str], *, target: bool = False, **options: bool) -> list[list[int]]:
        """Return the ids of texts that are already escaped, and in which special tokens are meant as such."""
        options |= {"add_special_tokens": False, "return_attention_mask": False, "verbose": False}
        side = "text_target" if target and self._two_sided else "text"
        ids: list[list[int]] = []
        for at in range(0, len(texts), _TEXTS_AT_ONCE):
            ids += self.tokenizer(**{side: list(texts[at : at + _TEXTS_AT_ONCE])}, **options)["input_ids"]
        return ids

    def encode_after(self, context: str, texts: Sequence[str]) -> list[list[int]]:
        """Return the ids of escaped texts as they stand after `context`, or alone if the two share a token."""
        before, *joined = self.encode_raw([context, *(context + text for text in texts)])
        return [
            ids[len(before) :] if ids[: len(before)] == before else self.encode_raw([text])[0]
            for text, ids in zip(texts, joined, strict=True)
        ]

    def decode(self, ids: Sequence[int]) -> str:
        """Return the text of the ids, with its escapes undone. Special tokens stay in it."""
        return self._code.sub(_character, self._decode_raw(ids))

    def longest(self, texts: Iterable[str], *, target: bool = False) -> int:
        """Return the most tokens in any of the texts, counted word by word. Refuse a word that does not read back."""
        lines, lengths = [text.split() for text in set(texts)], self._lengths[target and self._two_sided]
        if words := sorted({word for line in lines for word in line} - lengths.keys()):
            # A word stands after another, as in running text.
            (context,) = self.encode(["a"], target=target)
            for word, ids in zip(
                words, self.encode([f"a {word}" for word in words], target=target), strict=True
            ):
                if (read := self.decode(ids).strip()) != f"a {word}":
                    raise InputError(
                        f"The tokenizer cannot spell {word!r}, even with escapes: it reads back as "
                        f"{read.removeprefix('a ')!r}. Respell the word, or choose another checkpoint."
                    )
                lengths[word] = len(ids) - len(context)
        return max(sum(map(lengths.__getitem__, line)) for line in lines)

    def describe(self) -> dict[str, object]:
        """Return the mark, the characters escaped so far, and those of them that are always escaped."""
        always = sorted(character for character in self.escaped if not self._representable[character])
        return {"mark": self.mark, "escaped": sorted(self.escaped), "always": always}

    def _code_for(self, character: str) -> str:
        self.escaped.add(character)
        return f"{self.mark}{ord(character)}{self.mark}"

    def _round_trips(self, text: str) -> bool:
        sides = {False, self._two_sided}
        return all(
            self._decode_raw(self.encode_raw([text], target=side)[0]).strip() == text for side in sides
        )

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
