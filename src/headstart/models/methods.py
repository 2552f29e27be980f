"""Phrases with which kinds describe their models to a reader, in Markdown. `[@key]` cites report/references.bib."""

import re

from headstart.infra.text import code_span
from headstart.models.settings import TransformerShape

_PAPERS = {
    r"(google-t5/)?t5-(small|base|large|3b|11b)|google/t5-v1_1-\w+": "raffel2020",
    r"google/mt5-\w+": "xue2021",
    r"facebook/bart-(base|large)": "lewis2020",
    r"facebook/mbart-large-cc25": "liu2020",
    r"(openai-community/)?openai-gpt": "radford2018",
    r"(openai-community/)?gpt2(-\w+)?": "radford2019",
    r"(google-bert/)?bert-(base|large)-[\w-]+": "devlin2019",
    r"(FacebookAI/)?roberta-(base|large)": "liu2019",
    r"EleutherAI/pythia-[\w.-]+": "biderman2023",
}
_COMMIT = re.compile(r"[0-9a-f]{40}")


def checkpoint_in_words(name: str, origin: str | None) -> str:
    """Name a checkpoint with its commit. A local folder may hold anything, so no paper is cited for one."""
    if not origin:
        return code_span(name)
    if not _COMMIT.fullmatch(origin):
        folder = re.split(r"[/\\]", name.rstrip("/\\"))[-1]
        return f"{code_span(folder)} (a local folder with the hash {code_span(origin)})"
    cited = "".join(f" [@{key}]" for pattern, key in _PAPERS.items() if re.fullmatch(pattern, name))
    return f"{code_span(name)}{cited} (commit {code_span(origin)})"


def shape_in_words(shape: TransformerShape) -> str:
    """Give the sizes of a Transformer from scratch."""
    return (
        f"a depth of {shape.layers}, a width of {shape.hidden_size}, {shape.heads}-head attention, a feed-forward "
        f"width of {shape.feedforward_size or 4 * shape.hidden_size}, {shape.positions} positions, "
        f"{shape.norm}-normalisation{', Xavier weights' * (shape.weight_init == 'xavier')} and dropout of "
        f"{shape.dropout:g}"
    )
