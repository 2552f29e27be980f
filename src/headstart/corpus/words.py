"""English tokens and auxiliaries, with contractions spelled out so that sentences can be compared."""

import re
from dataclasses import dataclass

BE = "am is are was were"
HAVE_AND_DO = "have has had do does did"
MODALS = "can could may might must shall should will would"
AUXILIARIES = frozenset(f"{BE} {HAVE_AND_DO} {MODALS}".split())
HOMOGRAPHS = frozenset(f"{HAVE_AND_DO} am can may might must will 's".split())
"""These are also main verbs, nouns, names or the possessive."""

CLITICS = {"'m": "am", "'re": "are", "'ve": "have", "'ll": "will", "'s": "is has", "'d": "had would"}
NEGATED_STEMS = {"ca": "can", "wo": "will", "sha": "shall", "ai": "am is are has have"}
NEVER_POSSESSIVE = "he she it that who what there here where"

_never_possessive = frozenset(NEVER_POSSESSIVE.split())
_STRAIGHT = str.maketrans("’‘ʼ`´", "'''''")  # noqa: RUF001
# Contractions split where spaCy splits them (has|n't, ca|n't, can|not, it|'s), as the authors' did.
_TOKEN = re.compile(
    r"\w+?(?=n't\b)|n't\b|can(?=not\b)|'(?:s|d|m|re|ve|ll)\b|\d+(?:[.,:]\d+)+|\w+|\.{2,}|\S", re.IGNORECASE
)
_LABEL = re.compile(r"\d{1,2}[.)]\s|[QA]:")
_OPENING = re.compile(
    rf"(?:{_LABEL.pattern})?[\W_]*+(?:(?:{'|'.join(sorted(AUXILIARIES))})(?:\s?n\W?t)?"
    rf"|(?:{'|'.join(NEGATED_STEMS)})\s?n\Wt|cannot|can\u02bct)(?![\w-])",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Word:
    """A word of a sentence, and what is known of whether it is an auxiliary."""

    form: str
    offset: int  # in the sentence, in characters
    readings: frozenset[str]  # 's may stand for `is` or for `has`
    negated: bool  # by an n't attached to it
    ambiguous: bool  # only a tagger can tell whether it is an auxiliary

    @property
    def may_be_auxiliary(self) -> bool:
        """Whether one of its readings is an auxiliary."""
        return not self.readings.isdisjoint(AUXILIARIES)

    @property
    def listed(self) -> bool:
        """Whether a word list takes it for an auxiliary. After a noun, 's is mostly the possessive."""
        return self.may_be_auxiliary and not (self.form == "'s" and self.ambiguous)


def tokens(sentence: str) -> list[str]:
    """Return the words and punctuation of a sentence, as they are written."""
    return [sentence[slice(*found.span())] for found in _TOKEN.finditer(sentence.translate(_STRAIGHT))]


def opens_with_auxiliary(sentence: str) -> bool:
    """Return whether the first word is an auxiliary, passing over quotes, bullets and labels such as `Q:`."""
    return _OPENING.match(sentence) is not None


def words(sentence: str) -> list[Word]:
    """Return the words without case, punctuation or an opening label."""
    label = _LABEL.match(sentence)
    found = _TOKEN.finditer(sentence.translate(_STRAIGHT), label.end() if label else 0)
    kept = [(token[0].casefold(), token.start()) for token in found if token[0][-1].isalnum()]
    forms = ["", *(form for form, _ in kept), ""]
    return [
        _word(form, offset, before, negated=after == "n't")
        for (form, offset), before, after in zip(kept, forms, forms[2:], strict=False)
    ]


def _word(form: str, offset: int, before: str, negated: bool) -> Word:
    readings = (NEGATED_STEMS if negated else CLITICS).get(form, "not" if form == "n't" else form)
    certain = negated or (form == "'s" and before in _never_possessive)
    return Word(form, offset, frozenset(readings.split()), negated, form in HOMOGRAPHS and not certain)
