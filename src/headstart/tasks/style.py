"""How a task's sources are written, so that a typed sentence can be written the same way."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from headstart.infra.text import APOSTROPHES, tokens

_ATTACHED = re.compile(r"\S[.,?!;](?:\s|$)")
_MARK = re.compile(r"([.,?!;])(?=\s|$)")


def style_of(sources: Sequence[str]) -> dict[str, Any]:
    """Return the habits that all these sources, or targets, share."""
    text = "\n".join(sources)
    endings = {source[-1:] for source in sources}
    return {
        "straight_apostrophes": text == text.translate(APOSTROPHES),
        "spaced_punctuation": not _ATTACHED.search(text),
        "lower_start": not any(source[:1].isupper() for source in sources),
        "final_stop": endings == {"."},
    }


def in_style(source: str, style: Mapping[str, Any]) -> str:
    """Rewrite a source in a style: `The yak hasn’t eaten.` may become `the yak hasn't eaten .`."""
    if style["straight_apostrophes"]:
        source = source.translate(APOSTROPHES)
    if style["final_stop"] and tokens(source)[-1] not in ".?!":
        source += "."
    if style["spaced_punctuation"]:
        source = " ".join(_MARK.sub(r" \1", source).split())
    return source[0].lower() + source[1:] if style["lower_start"] else source
