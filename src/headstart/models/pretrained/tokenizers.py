"""The special tokens that each family of checkpoints puts around a prompt and a target."""

import os
import re
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

from headstart.infra.errors import InputError, suggest
from headstart.infra.storage import write_json
from headstart.models.batch import Encoded
from headstart.models.pretrained.escaping import Escaper
from headstart.models.pretrained.prompts import ARROW, SOURCE, Prompt, gap_after
from headstart.models.pretrained.respelling import Respelling
from headstart.models.pretrained.sentences import Splitter
from headstart.models.pretrained.text import text_format
from headstart.models.scoring.splitting import SentenceFormat
from headstart.models.tokenizer import BannedTokens
from headstart.tasks.example import Example

ESCAPES_FILE = "spelling.json"
_LANGUAGE_CODE = re.compile(r"[a-z]{2}_[A-Z]{2}")


def special_tokens(tokenizer: Any, side: str = "text") -> tuple[list[int], list[int]]:
    """Return the ids that a tokenizer puts before a `text` or a `text_target`, and those that it puts after it."""
    ids = tokenizer(**{side: "a"})["input_ids"]
    bare = tokenizer(**{side: "a"}, add_special_tokens=False)["input_ids"]
    first = next(at for at in range(len(ids) + 1) if ids[at : at + len(bare)] == bare)
    return ids[:first], ids[first + len(bare) :]


class SubwordTokenizer:
    """Wraps a checkpoint's own tokenizer, `inner`. Subclasses add the special tokens of a family.

    Attributes:
        markers: Those of the rows that `longest` has measured.
        respelling: Makes each target word one token. Only encoder-decoders have one.
    """

    end_ids: frozenset[int]
    last_ids: frozenset[int] = frozenset()
    forced = 0
    respelling: Respelling | None = None

    def __init__(self, tokenizer: Any, prompt: Prompt) -> None:
        self.inner, self.escaper, self.prompt = tokenizer, Escaper(tokenizer), prompt
        # Scoring needs no end token, and a model without one is refused any other task.
        ends = tokenizer.eos_token_id, tokenizer.sep_token_id, tokenizer.bos_token_id, 0
        self.end: int = next(token for token in ends if token is not None)
        self.end_ids = frozenset({self.end})
        self.markers: set[str] = set()
        self._lines = prompt.lines(self.escaper.escape)

    def text(self, marker: str, source: str) -> str:
        """Return all the text that the model reads before its answer. `source` is already escaped."""
        raise NotImplementedError

    def encode(self, examples: Sequence[Example]) -> list[Encoded]:
        """Return the token ids of each example."""
        raise NotImplementedError

    def sentence_format(self) -> SentenceFormat:
        """Return what scoring needs."""
        raise NotImplementedError

    @cached_property
    def splitter(self) -> Splitter:
        """Splits the sentences that are scored."""
        return Splitter(self.inner)

    def decode(self, ids: Sequence[int]) -> str:
        """Return the text of an output."""
        text = " ".join(self.escaper.decode(ids).split())
        return self.respelling.read(text) if self.respelling else text

    def spell(self, ids: Sequence[int], *, target: bool = False) -> list[str]:
        """Return each token as the vocabulary spells it."""
        return list(self.inner.convert_ids_to_tokens(list(ids)))

    def word_spans(self, example: Example) -> list[slice]:
        """Return where each word of the source is among the ids that the model reads.

        Not every tokenizer gives offsets, so a word ends where the ids of the text up to it do.
        """
        (row,), (written,) = self.encode([example]), self._respelled([example])
        source = self.escaper.escape(self._source_of(written))
        before = self.text(example.marker, SOURCE).rpartition(SOURCE)[0]
        starts = [before + source[: word.end()] for word in re.finditer(r"\S+", source)]
        ids, *parts = self.escaper.encode_raw(
            [self.text(example.marker, source), before.rstrip(" "), *starts]
        )
        shared = [len(os.path.commonprefix([ids, part])) for part in parts]  # noqa: RUF071  # it takes any sequences
        # A word's last token may also hold what the template has after it.
        bounds = [
            shared[0],
            *(min(len(part), same + 1) for part, same in zip(parts[1:], shared[1:], strict=True)),
        ]
        read = [*row.source, row.start]
        shift = next(at for at in range(len(read)) if read[at : at + len(ids)] == ids)
        return [slice(shift + min(start, end - 1), shift + end) for start, end in pairwise(bounds)]

    def exact_prompts(self) -> dict[str, str]:
        """Return by marker the text that the model reads, with `{source}` in the place of the row's source."""
        return {marker: self.text(marker, SOURCE) for marker in sorted(self.markers)}

    def banned_tokens(self, examples: Sequence[Example]) -> BannedTokens | None:
        """Return the constraints on these examples' outputs, if there are any."""
        return self.respelling.banned_tokens(examples, self.end) if self.respelling else None

    def longest(self, examples: Sequence[Example]) -> tuple[int, int]:
        """Return the most tokens in a source with its prompt, and in a target."""
        # An empty row of each marker and language shows how many tokens are added, and that both are known.
        groups = sorted({(row.marker, row.language) for row in examples})
        blanks = self.encode([Example("", "", marker, language) for marker, language in groups])
        self.markers |= {marker for marker, _ in groups}
        examples = self._respelled(examples)
        return (
            self.escaper.longest(row.source for row in examples) + max(len(row.source) for row in blanks),
            self.escaper.longest((row.target for row in examples), target=True)
            + max(len(row.labels) for row in blanks),
        )

    def unknown_words(self, examples: Sequence[Example]) -> list[str]:
        """Return no words, since escapes let it read them all."""
        return []

    unwritable_words = unknown_words

    def foreign_share(self, examples: Sequence[Example]) -> float:
        """Return the share of the source words that the checkpoint's own vocabulary cannot spell."""
        words = self.escaper.encode_raw([word for row in examples for word in row.source.split()])
        return sum(self.inner.unk_token_id in ids for ids in words) / len(words)

    def save(self, folder: Path) -> None:
        """Write the escapes, the demonstrations and the respelling."""
        write_json(folder / ESCAPES_FILE, self.escaper.describe())
        self.prompt.save(folder)
        if self.respelling:
            self.respelling.save(folder)

    def _respelled(self, examples: Sequence[Example]) -> Sequence[Example]:
        return list(map(self.respelling.write, examples)) if self.respelling else examples

    def _source_of(self, example: Example) -> str:
        return example.source

    def _texts(self, examples: Sequence[Example]) -> list[str]:
        return [self.text(row.marker, self.escaper.escape(self._source_of(row))) for row in examples]


class Seq2SeqTokenizer(SubwordTokenizer):
    """Adds the special tokens that the checkpoint's tokenizer adds: `X </s>` for T5, `<s> X </s>` for BART."""

    def __init__(self, tokenizer: Any, prompt: Prompt, config: Any) -> None:
        super().__init__(tokenizer, prompt)
        self._source = special_tokens(tokenizer)
        self._target = special_tokens(tokenizer, "text_target")
        start = getattr(config, "decoder_start_token_id", None)
        if (
            start is None
            and (start := getattr(getattr(config, "decoder", None), "bos_token_id", None)) is not None
        ):
            # T5Gemma's decoder starts from the token that its tokenizer puts first, and does not write it again.
            self._target = [token for token in self._target[0] if token != start], self._target[1]
        self._start: int = tokenizer.pad_token_id if start is None else start
        self.forced = len(self._target[0])
        if self.end not in self._target[1]:
            self._target[1].append(self.end)

    def text(self, marker: str, source: str) -> str:
        """Return the demonstrations and the filled template. `source` is already escaped."""
        return self._lines + self.prompt.question(
            marker, source, self.escaper.escape, arrow=bool(self._lines)
        )

    def encode(self, examples: Sequence[Example]) -> list[Encoded]:
        """Return the token ids of each example."""
        examples = self._respelled(examples)
        sources = self.escaper.encode_raw(self._texts(examples))
        targets = self.escaper.encode([example.target for example in examples], target=True)
        return list(map(self._row, examples, sources, targets))

    def frame(self, source: list[int], target: list[int]) -> Encoded:
        """Add the special tokens to plain text."""
        return self._row(Example("", ""), source, target)

    def sentence_format(self) -> SentenceFormat:
        """Return what scoring needs: the tokens that hid text in its pre-training."""
        text = text_format(self, "")
        if text.mask < 0:
            raise InputError(
                "This encoder-decoder has neither a mask token nor sentinels, so it cannot score a sentence on its "
                "own. Choose one that was pre-trained to fill in text, such as T5 or BART."
            )
        return SentenceFormat("infill", self.splitter, self.spell, self.frame, text.mask, text.sentinels)

    def _row(self, example: Example, source: list[int], target: list[int]) -> Encoded:
        return Encoded(
            self._source[0] + source + self._source[1],
            self._start,
            self._target[0] + target + self._target[1],
        )


class MBartTokenizer(Seq2SeqTokenizer):
    """Adds each row's language code: last in mBART-cc25, whose decoder starts from it, and first in mBART-50."""

    def __init__(self, tokenizer: Any, prompt: Prompt, config: Any, language: str | None) -> None:
        super().__init__(tokenizer, prompt, config)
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
    """Writes a row for a decoder-only model, by default as `quest: SOURCE => TARGET<end>`."""

    def __init__(self, tokenizer: Any, prompt: Prompt) -> None:
        super().__init__(tokenizer, prompt)
        self._begin, _ = special_tokens(tokenizer)
        named = [token for token in (tokenizer.bos_token_id, tokenizer.eos_token_id) if token is not None]
        self.start_ids: list[int] = self._begin or named[:1]
        """What a text begins with: the tokens that the tokenizer puts there, or else its start or end token."""

    def text(self, marker: str, source: str) -> str:
        """Return the demonstrations and the filled template. A space at the end is left to the answer."""
        return self._lines + self.prompt.question(marker, source, self.escaper.escape, arrow=True).rstrip(" ")

    def encode(self, examples: Sequence[Example]) -> list[Encoded]:
        """Return the token ids of each example."""
        texts = self._texts(examples)
        prompts = [self._begin + ids or self.start_ids for ids in self.escaper.encode_raw(texts)]
        pairs = zip(prompts, self.answers(examples, texts), strict=True)
        return [Encoded(prompt[:-1], prompt[-1], labels) for prompt, labels in pairs]

    def _source_of(self, example: Example) -> str:
        """Line ends stay, unless the tokenizer would lose them."""
        text = example.prompted
        kept = text == example.source or len(self.escaper.escape(text).split()) == len(text.split())
        return text if kept else example.source

    def answers(self, examples: Sequence[Example], prompts: Sequence[str]) -> list[list[int]]:
        """Return the ids of each target as it stands after its prompt, with the end token."""
        targets = [self.escaper.escape(row.target) for row in examples]
        return [[*ids, self.end] for ids in self.in_running_text(prompts, targets)]

    def in_running_text(self, prompts: Sequence[str], answers: Sequence[str]) -> list[list[int]]:
        """Return the ids of each escaped answer as it stands after its prompt: after a space, or on a new line."""
        found: dict[int, list[int]] = {}
        for gap, context in ((" ", self.escaper.escape(ARROW)), ("", "a\n")):
            rows = [at for at, prompt in enumerate(prompts) if gap_after(prompt) == gap]
            texts = [gap + answers[at] if answers[at].strip() else answers[at] for at in rows]
            found.update(zip(rows, self.escaper.encode_after(context, texts), strict=True))
        return [found[at] for at in range(len(prompts))]

    def frame(self, source: list[int], target: list[int]) -> Encoded:
        """Add the special tokens to plain text, which is the target."""
        return Encoded(self.start_ids[:-1], self.start_ids[-1], [*target, self.end])

    def sentence_format(self) -> SentenceFormat:
        """Return what scoring needs."""
        starts, own = self.splitter.word_starts, bool(special_tokens(self.inner)[0])
        # `export` marks a model that was pre-trained here.
        if starts and self.inner.init_kwargs.get("ends_sentences"):
            starts |= {self.end}
        return SentenceFormat(
            "causal", self.splitter, self.spell, self.frame, word_starts=starts, adds_start=own
        )
