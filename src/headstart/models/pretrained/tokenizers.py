"""The special tokens that each family of checkpoints puts around a source and a target.

The marker is a prefix: `quest: ...`.
"""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from headstart.infra.errors import InputError, suggest
from headstart.infra.storage import write_json
from headstart.models.batch import Encoded
from headstart.models.pretrained.escaping import Escaper
from headstart.tasks.example import Example

ARROW = " =>"
ESCAPES_FILE = "spelling.json"
_LANGUAGE_CODE = re.compile(r"[a-z]{2}_[A-Z]{2}")


def prefixed(example: Example) -> str:
    """Return the source with its marker as a prefix."""
    return f"{example.marker}: {example.source}" if example.marker else example.source


class SubwordTokenizer:
    """Wraps a checkpoint's own tokenizer, `inner`. Subclasses add the special tokens of a family."""

    end_ids: frozenset[int]
    forced = 0

    def __init__(self, tokenizer: Any) -> None:
        self.inner, self.escaper = tokenizer, Escaper(tokenizer)
        self.end: int = tokenizer.eos_token_id
        self.end_ids = frozenset({self.end})

    def encode(self, examples: Sequence[Example]) -> list[Encoded]:
        """Return the token ids of each example."""
        raise NotImplementedError

    def decode(self, ids: Sequence[int]) -> str:
        """Return the text of an output."""
        return " ".join(self.escaper.decode(ids).split())

    def banned_tokens(self, examples: Sequence[Example]) -> None:
        """Return None, since any token may be written."""
        return

    def longest(self, examples: Sequence[Example]) -> tuple[int, int]:
        """Return the most tokens in a source, and in a target."""
        # One row of each language shows how many special tokens there are, and that the language is known.
        blanks = [
            Example("", "", language=language) for language in sorted({row.language for row in examples})
        ]
        frames = self.encode(blanks)
        return (
            self.escaper.longest(map(prefixed, examples)) + max(len(row.source) for row in frames),
            self.escaper.longest(example.target for example in examples)
            + max(len(row.labels) for row in frames),
        )

    def unknown_words(self, examples: Sequence[Example]) -> list[str]:
        """Return no words, since escapes let it read them all."""
        return []

    def save(self, folder: Path) -> None:
        """Write the tokenizer's files and its escapes."""
        self.inner.save_pretrained(folder)
        write_json(folder / ESCAPES_FILE, self.escaper.describe())


class Seq2SeqTokenizer(SubwordTokenizer):
    """Adds the special tokens that the checkpoint's tokenizer adds: `X </s>` for T5, `<s> X </s>` for BART."""

    def __init__(self, tokenizer: Any, config: Any) -> None:
        super().__init__(tokenizer)
        self._source = self._frame(tokenizer("a")["input_ids"])
        self._target = self._frame(tokenizer(text_target="a")["input_ids"])
        self.forced = len(self._target[0])
        start = getattr(config, "decoder_start_token_id", None)
        self._start: int = tokenizer.pad_token_id if start is None else start
        if self.end not in self._target[1]:
            self._target[1].append(self.end)

    def _frame(self, ids: list[int]) -> tuple[list[int], list[int]]:
        text = [at for at, token in enumerate(ids) if token not in self.inner.all_special_ids]
        return ids[: text[0]], ids[text[-1] + 1 :]

    def encode(self, examples: Sequence[Example]) -> list[Encoded]:
        """Return the token ids of each example."""
        sources = self.escaper.encode([prefixed(example) for example in examples])
        targets = self.escaper.encode([example.target for example in examples])
        return list(map(self._row, examples, sources, targets))

    def _row(self, example: Example, source: list[int], target: list[int]) -> Encoded:
        return Encoded(
            self._source[0] + source + self._source[1],
            self._start,
            self._target[0] + target + self._target[1],
        )


class MBartTokenizer(Seq2SeqTokenizer):
    """Adds each row's language code: last in mBART-cc25, whose decoder starts from it, and first in mBART-50."""

    def __init__(self, tokenizer: Any, config: Any, language: str | None) -> None:
        super().__init__(tokenizer, config)
        self._language = language
        self.forced = int("MBart50" in type(tokenizer).__name__)
        codes = {token: at for token, at in tokenizer.get_vocab().items() if _LANGUAGE_CODE.fullmatch(token)}
        self._codes = codes | {token[:2]: at for token, at in codes.items()}

    def _row(self, example: Example, source: list[int], target: list[int]) -> Encoded:
        language = example.language or self._language
        if not language:
            raise InputError(
                'mBART needs a language, and these rows have none. Give the model language = "en".'
            )
        if language not in self._codes:
            raise InputError(f"This mBART has no language {language!r}. {suggest(language, self._codes)}")
        code = self._codes[language]
        if self.forced:
            return Encoded([code, *source, self.end], self.end, [code, *target, self.end])
        return Encoded([*source, self.end, code], code, [*target, self.end, code])


class CausalTokenizer(SubwordTokenizer):
    """Writes a row for a decoder-only model, as `quest: SOURCE => TARGET<end>`."""

    def __init__(self, tokenizer: Any) -> None:
        super().__init__(tokenizer)
        begin = tokenizer.bos_token_id
        self._begin = [begin] if tokenizer("a")["input_ids"][0] == begin else []

    def prompts(self, examples: Sequence[Example]) -> list[list[int]]:
        """Return the ids of all that comes before each target."""
        return [
            self._begin + ids
            for ids in self.escaper.encode([prefixed(example) + ARROW for example in examples])
        ]

    def answers(self, examples: Sequence[Example]) -> list[list[int]]:
        """Return the ids of each target as it stands after the arrow, with the end token."""
        (arrow,) = self.escaper.encode([ARROW])
        texts = [f"{ARROW} {example.target}".rstrip() for example in examples]
        return [[*ids[len(arrow) :], self.end] for ids in self.escaper.encode(texts)]

    def encode(self, examples: Sequence[Example]) -> list[Encoded]:
        """Return the token ids of each example."""
        pairs = zip(self.prompts(examples), self.answers(examples), strict=True)
        return [Encoded(prompt[:-1], prompt[-1], labels) for prompt, labels in pairs]
