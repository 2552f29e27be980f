"""How a checkpoint reads running text, for continued pre-training."""

import re
from collections.abc import Sequence
from typing import Any

from headstart.infra.errors import InputError
from headstart.models.text import TextFormat

_SENTINEL = re.compile(r"▁?<extra_id_(\d+)>")  # mT5's begin with its mark for a space


def text_format(tokenizer: Any, origin: str) -> TextFormat:
    """Return the format of a checkpoint with this commit or hash. One without a mask uses its first sentinel."""
    inner = tokenizer.inner
    numbered = {
        int(match[1]): at for token, at in inner.get_vocab().items() if (match := _SENTINEL.fullmatch(token))
    }
    sentinels = [numbered[number] for number in sorted(numbered)]

    def tokenize(sentences: Sequence[str]) -> list[list[int]]:
        return list(tokenizer.escaper.encode([f" {sentence}" for sentence in sentences]))

    mask = next(iter(sentinels), -1) if inner.mask_token_id is None else inner.mask_token_id
    return TextFormat(origin, tokenize, tokenizer.frame, mask, sentinels)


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
