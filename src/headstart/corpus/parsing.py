"""The two questions that need spaCy: relative clauses on subjects, and which words are auxiliaries."""

import importlib.metadata
import sys
from collections.abc import Sequence
from functools import cache
from typing import Any

from headstart.infra.errors import InputError

MODEL = "en_core_web_sm"
LONGEST_SENTENCE = 5000  # characters; a longer one is a list or a table, and would swell the parser
PARTICIPLES = (
    "arisen begun blown drunk eaten flown lain ridden rung shrunk slept sprung stung sung sunk swum swung"
)
"""Irregular forms that are never nouns, though the model can tag them so."""

_participles = frozenset(PARTICIPLES.split())


def model_version() -> str:
    """Return the name and version of the installed spaCy model, without the cost of importing it."""
    try:
        importlib.metadata.version("spacy")
        return f"{MODEL} {importlib.metadata.version(MODEL)}"
    except importlib.metadata.PackageNotFoundError as error:
        raise InputError(
            f"The corpus search needs spaCy and its model {MODEL}. Install them with: "
            f"pip install 'headstart[corpus]' && python -m spacy download {MODEL}"
        ) from error


def subject_relatives(sentences: Sequence[str]) -> list[bool]:
    """Test each sentence as the paper does: a relative clause on a subject, and an auxiliary anywhere."""
    if not sentences:
        return []
    pipeline = _pipeline()
    with pipeline.memory_zone():  # or the vocabulary would grow with the corpus
        return [
            any(token.dep_ == "relcl" and token.head.dep_ in ("nsubj", "nsubjpass") for token in parse)
            and any(token.pos_ == "AUX" for token in parse)
            for parse in pipeline.pipe(map(_prepared, sentences), batch_size=64)
        ]


def auxiliary_offsets(sentence: str) -> set[int]:
    """Return the character offsets of the words that spaCy takes for auxiliaries."""
    pipeline = _pipeline()
    with pipeline.memory_zone():
        parse = pipeline(_prepared(sentence))
        return {token.idx for token in parse if _is_auxiliary(token)}


def _is_auxiliary(token: Any) -> bool:
    if token.pos_ == "AUX" or token.dep_ in ("aux", "auxpass"):
        return True
    # Inside a relative clause the model often takes an auxiliary for the main verb or the possessive.
    verb = next((later for later in token.doc[token.i + 1 :] if later.tag_ != "RB"), None)
    if verb is None or verb.dep_ == "amod":
        return False
    if token.lower_ in ("have", "has", "had", "'s"):
        return bool(verb.tag_ == "VBN" or verb.lower_ in _participles)
    return bool(token.lower_ in ("do", "does", "did") and verb.tag_ == "VB")


def _prepared(sentence: str) -> str:
    return sentence[:LONGEST_SENTENCE].replace("’", "'")


@cache
def _pipeline() -> Any:
    # spaCy imports torch wherever it finds it, which costs seconds, and this model does not use it.
    hide_torch = "torch" not in sys.modules
    if hide_torch:
        sys.modules["torch"] = None  # type: ignore[assignment]
    try:
        import spacy

        return spacy.load(MODEL, exclude=["lemmatizer", "ner", "senter"])
    finally:
        if hide_torch:
            del sys.modules["torch"]
