"""The one normalisation under which outputs are compared."""

import re
import unicodedata

NORMALISATION = "nfc+punct+cased"

APOSTROPHES = str.maketrans("’‘ʼ", "'''")
_PUNCTUATION = re.compile(r"([.,?!;:$])")


def tokens(text: str) -> list[str]:
    """Words and punctuation marks, the same whether or not the text was tokenised. Case is kept."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).translate(APOSTROPHES)
    return _PUNCTUATION.sub(r" \1 ", text).split()
