"""Words split at chosen characters, such as `state:t` at `:`. Each such character is a token of its own."""

from collections.abc import Iterable

_JOINER = "\N{HALFWIDTH BLACK SQUARE}"  # begins a piece that has no space before it


def split(text: str, characters: str) -> list[str]:
    """Return the text's tokens."""
    for character in characters:
        text = text.replace(character, f" {character} ")
    return text.split()


def split_reversibly(text: str, characters: str) -> list[str]:
    """Return the text's tokens, marked so that `joined` gives it back."""
    if not characters:
        return text.split()
    return [
        _JOINER * bool(at) + piece
        for word in text.split()
        for at, piece in enumerate(split(word, characters))
    ]


def joined(tokens: Iterable[str]) -> str:
    """Return the text that `split_reversibly` split."""
    return f" {' '.join(tokens)}".replace(f" {_JOINER}", "").lstrip()
