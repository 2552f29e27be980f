"""Reading a treebank in CoNLL-U."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from headstart.files.faults import fault
from headstart.files.lines import read_lines


class Word(NamedTuple):
    """`head` is a position from 0, or -1 for the root."""

    form: str
    is_punctuation: bool
    head: int


def read_conllu(path: Path, encoding: str | None = None) -> Iterator[list[Word]]:
    """Yield each sentence's words, without multiword tokens and empty nodes."""
    numbered = enumerate(read_lines(path, encoding), 1)
    for _, block in groupby(numbered, lambda each: bool(each[1].strip())):
        words: list[Word] = []
        for number, line in block:
            if not line.strip() or line.startswith("#"):
                continue
            if len(cells := line.strip().split("\t")) < 7:
                raise fault(
                    path, number, "CoNLL-U has ten columns, with tabs between them. This line has fewer."
                )
            if "-" in cells[0] or "." in cells[0]:
                continue
            if cells[0] != str(len(words) + 1):
                fix = "Put an empty line between sentences"
                raise fault(path, number, f"this word needs the ID {len(words) + 1}. {fix}.")
            if not cells[6].isdecimal() or not cells[1].strip():
                raise fault(
                    path, number, "this word needs a FORM, and a number as its HEAD. Use a parsed file."
                )
            is_punctuation = cells[3] == "PUNCT" or (cells[3] == "_" and cells[7:8] == ["punct"])
            words.append(Word("".join(cells[1].split()), is_punctuation, int(cells[6]) - 1))
        if words and not _is_tree([word.head for word in words]):
            raise fault(path, number, "the heads of the sentence that ends here form no tree. Correct them.")
        yield from [words] if words else []


def _is_tree(heads: list[int]) -> bool:
    reached = [-1]
    for head in reached:
        reached += [at for at, each in enumerate(heads) if each == head]
    return heads.count(-1) == 1 and len(reached) > len(heads)
