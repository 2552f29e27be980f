"""Drafts for speculative decoding: guesses at the next tokens, which greedy search verifies in one pass."""

from collections.abc import Sequence

_FIRST_WINDOW = 2
_GROWTH = 4
_CONTEXT = 3
_FREE_TOKENS = 64  # a pass of fewer is no quicker, since it waits for the weights to come from memory


class Draft:
    """Guesses that the output follows `text`: many tokens ahead while the model agrees, and few otherwise.

    A rejected guess is wasted arithmetic, so the window starts small and closes at a disagreement.
    """

    def __init__(self, text: Sequence[int]) -> None:
        self._text = list(text)
        self._window = _FIRST_WINDOW
        self._written = 0
        self._expected: list[int] = []

    def guess(self, output: list[int], rows: int) -> list[int]:
        """Return the tokens expected after `output`. `rows` is how many are being decoded together."""
        if output:
            new = output[self._written :]
            agreed = new == self._expected[: len(new)]
            self._window = max(self._window * _GROWTH, _FIRST_WINDOW) if agreed else 0
        self._written = len(output)
        self._expected = self._continuation(output)
        # The last token of a text is its end token, which is never read.
        return self._expected[:-1][: max(self._window, _FREE_TOKENS // rows)]

    def _continuation(self, output: list[int]) -> list[int]:
        """What follows the output's last few tokens in the text, at the match nearest to its own length."""
        text, written = self._text, len(output)
        if output == text[:written]:
            return text[written:]
        ends = [at + 1 for at, token in enumerate(text) if token == output[-1]]
        for size in range(min(_CONTEXT, written), 0, -1):
            if matches := [end for end in ends if text[max(end - size, 0) : end] == output[-size:]]:
                return text[min(matches, key=lambda end: abs(end - written)) :]
        return []
