"""A weighted feature grammar with its lexicon, which both generates and parses."""

import difflib
from os import PathLike
from pathlib import Path
from random import Random

from headstart.infra.errors import InputError
from headstart.tasks.syntax.grounding import ground
from headstart.tasks.syntax.lexicon import read_lexicon
from headstart.tasks.syntax.notation import Symbol, compatible, read_productions
from headstart.tasks.syntax.parser import MAX_WORDS, Parser
from headstart.tasks.syntax.sampler import Sampler
from headstart.tasks.syntax.tree import Tree
from headstart.tasks.text import tokens

GEN = Symbol("Gen")
"""The optional category from which generalisation sentences are drawn."""


class Grammar:
    """Read from a grammar file and any number of lexicon files. Raises `InputError` at a mistake."""

    def __init__(self, rules: str | PathLike[str], *lexicons: str | PathLike[str]) -> None:
        productions = read_productions(Path(rules))
        self._entries = [entry for path in lexicons for entry in read_lexicon(Path(path))]
        self._start = Symbol(productions[0].parent.label)
        self._gen = GEN if any(p.parent.label == GEN.label for p in productions) else self._start
        self._ground = ground(productions, self._entries, [self._start, self._gen])
        self._parser = Parser(self._ground, self._start)
        self._samplers: dict[bool, Sampler] = {}

    def sample(self, random: Random, *, gen: bool = False) -> Tree:
        """Draw a sentence. With `gen`, start from the category `Gen` if the grammar has one."""
        if gen not in self._samplers:
            self._samplers[gen] = Sampler(self._ground, self._gen if gen else self._start)
        return Tree(self._samplers[gen].draw(random.random))

    def words(self, label: str | None = None, /, **features: str) -> list[str]:
        """The lexicon's words in its order: all, or those of a category that fit the given features."""
        fitting = (e for e in self._entries if label in (None, e.label) and compatible(e.features, features))
        return list(dict.fromkeys(entry.word for entry in fitting))

    def parse(self, sentence: str) -> Tree:
        """The tree of a sentence, tokenised or as people type it. An ambiguous one gets one of its trees."""
        words = tuple(tokens(sentence))
        if not words:
            raise InputError("The sentence is empty.")
        if len(words) > MAX_WORDS:
            raise InputError(f"The sentence has {len(words):,} words, and the limit is {MAX_WORDS}.")
        known = self._parser.vocabulary
        if words[0] not in known and uncapitalised(words[0]) in known:
            words = (uncapitalised(words[0]), *words[1:])
        node = self._parser.parse(words)
        if node is None and words[-1] != ".":
            node = self._parser.parse((*words, "."))
        if node is None:
            raise InputError(f"{' '.join(words)!r} is outside the grammar: {self._fault(words)}")
        return Tree(node)

    def _fault(self, words: tuple[str, ...]) -> str:
        known = self._parser.vocabulary
        for position, word in enumerate(words, 1):
            if word not in known:
                nearest = difflib.get_close_matches(word, sorted(known), n=1)
                hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
                return f"word {position}, {word!r}, is not one that its sentences use.{hint}"
        position, fitting = self._parser.first_fault(words)
        if position == len(words):
            return f"it ends too early, after word {position}. Expected {' or '.join(fitting)}."
        return f"word {position + 1}, {words[position]!r}, does not fit. Expected {' or '.join(fitting)}."


def uncapitalised(word: str) -> str:
    return word[:1].lower() + word[1:]
