"""How a checkpoint reads running text, for continued pre-training."""

import re
from collections.abc import Sequence
from functools import partial
from typing import Any

from transformers import ByT5Tokenizer

from headstart.infra.errors import InputError
from headstart.models.batch import Encoded
from headstart.models.text import TextFormat

_SENTINEL = re.compile(r"▁?<extra_id_(\d+)>")  # mT5's begin with its mark for a space
# ByT5 was trained with its last bytes as sentinels, and never met the tokens that are named as such.
_BYTE_SENTINELS = range(258, 158, -1)


def text_format(tokenizer: Any, origin: str) -> TextFormat:
    """Return the format of a checkpoint with this commit or hash. One without a mask uses its first sentinel."""
    inner, escaper = tokenizer.inner, tokenizer.escaper
    numbered = {
        int(match[1]): at for token, at in inner.get_vocab().items() if (match := _SENTINEL.fullmatch(token))
    }
    named = [numbered[number] for number in sorted(numbered)]

    causal, encode = hasattr(tokenizer, "start_ids"), partial(escaper.encode_raw, split_special_tokens=True)

    def as_scored(sentences: Sequence[str]) -> list[list[int]]:
        """A sentence that follows another is split after a word. An encoder-decoder is used with escapes."""
        texts = sentences if causal else list(map(escaper.escape, sentences))
        word, *found = encode(["a", *("a" * text.startswith(" ") + text for text in texts)])
        for at, text in enumerate(texts):
            if text.startswith(" "):
                found[at] = found[at][len(word) :] if found[at][: len(word)] == word else encode([text])[0]
        return list(found)

    def after_a_space(sentences: Sequence[str]) -> list[list[int]]:
        return list(escaper.encode([f" {sentence.lstrip(' ')}" for sentence in sentences]))

    def after_bos(source: list[int], target: list[int]) -> Encoded:
        begin = tokenizer.end if inner.bos_token_id is None else inner.bos_token_id
        return Encoded([], begin, [*target, tokenizer.end])

    def mask(sentinels: Sequence[int]) -> int:
        return next(iter(sentinels), -1) if inner.mask_token_id is None else inner.mask_token_id

    frame = after_bos if causal else tokenizer.frame
    earlier = TextFormat(origin, after_a_space, frame, mask(named), named)
    sentinels = _BYTE_SENTINELS if isinstance(inner, ByT5Tokenizer) else named
    return TextFormat(origin, as_scored, tokenizer.frame, mask(sentinels), sentinels, earlier)


def check_objective(objective: str, text: TextFormat) -> None:
    """Raise `InputError` if the tokenizer lacks the special tokens of an objective."""
    text.frame([], [])  # mBART must have been given a language
    if objective == "span" and len(text.sentinels) < 2:
        raise InputError(
            'objective = "span" needs sentinel tokens such as T5\'s <extra_id_0>, and this checkpoint has none. '
            'Use "denoise".'
        )
    if objective == "denoise" and text.mask < 0:
        raise InputError(
            "This checkpoint has neither a mask token nor sentinels. Choose one that has, such as BART."
        )
