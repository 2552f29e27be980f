"""A weighted feature grammar with its lexicon, which both generates and parses."""

import difflib
from functools import cached_property
from os import PathLike
from pathlib import Path
from random import Random

from headstart.infra.errors import InputError
from headstart.infra.text import tokens
from headstart.tasks.syntax.grounding import ground
from headstart.tasks.syntax.lexicon import read_lexicon
from headstart.tasks.syntax.mistakes import check_depth, check_names, check_use
from headstart.tasks.syntax.notation import Symbol, compatible
from headstart.tasks.syntax.parser import Parser
from headstart.tasks.syntax.productions import read_grammar
from headstart.tasks.syntax.sampler import Sampler
from headstart.tasks.syntax.tree import MAX_WORDS, Tree

GEN = Symbol("Gen")
"""The optional category from which generalisation sentences are drawn."""


class Grammar:
    """A grammar that generates and parses sentences.

    It is read from a grammar file and any number of lexicon files. A mistake in one raises `InputError`.
    """

    def __init__(self, rules: str | PathLike[str], *lexicons: str | PathLike[str]) -> None:
        self.files = [Path(each).absolute() for each in (rules, *lexicons)]
        self._start, productions = read_grammar(Path(rules))
        self._entries = [entry for path in lexicons for entry in read_lexicon(Path(path))]
        self._gen = GEN if any(p.parent.label == GEN.label for p in productions) else self._start
        roots = [self._start, self._gen]
        check_names(productions, self._entries)
        self._ground = ground(productions, self._entries, roots)
        check_depth(self._ground, roots)
        check_use(productions, self._ground, roots)
        self._parser = Parser(self._ground, self._start)
        self._samplers: dict[bool, Sampler] = {}

    def sample(self, random: Random, *, gen: bool = False) -> Tree:
        """Draw a sentence. With `gen`, start from the category `Gen` if the grammar has one."""
        if gen not in self._samplers:
            self._samplers[gen] = Sampler(self._ground, self._gen if gen else self._start)
        return Tree(self._samplers[gen].draw(random.random))

    def words(self, label: str | None = None, /, **features: str) -> list[str]:
        """Return the lexicon's words in order: all, or those of a category that fit the given features."""
        fitting = (e for e in self._entries if label in (None, e.label) and compatible(e.features, features))
        return list(dict.fromkeys(entry.word for entry in fitting))

    def parse(self, sentence: str) -> Tree:
        """Return the tree of a sentence, tokenised or as people type it, or raise `InputError`.

        An ambiguous sentence gets one of its trees.
        """
        if tree := self.try_parse(sentence):
            return tree
        words = self._tokenise(sentence)
        raise InputError(f"{' '.join(words)!r} is outside the grammar: {self._fault(words)}")

    def try_parse(self, sentence: str) -> Tree | None:
        """Return the tree of a sentence as `parse` does, or None if it is outside the grammar."""
        words = self._tokenise(sentence)
        node = self._parser.parse(words)
        if node is None and words[-1] != ".":
            node = self._parser.parse((*words, "."))
        return None if node is None else Tree(node)

    def same_words(self, first: str, second: str) -> bool:
        """Return whether two texts differ only in capitals, punctuation or the lexicon's spelling variants."""
        left, right = (
            [word.casefold() for word in tokens(text) if any(map(str.isalnum, word))]
            for text in (first, second)
        )
        return len(left) == len(right) and all(
            a == b or (a, b) in self._spellings for a, b in zip(left, right, strict=True)
        )

    @cached_property
    def _spellings(self) -> set[tuple[str, str]]:
        """The pairs of words that share a cell of the lexicon."""
        return {
            (entry.word.casefold(), other.word.casefold())
            for entry in self._entries
            for other in entry.paradigm
            if other.features == entry.features
        }

    def _tokenise(self, sentence: str) -> tuple[str, ...]:
        words = tuple(tokens(sentence))
        if not words:
            raise InputError("The sentence is empty.")
        if len(words) > MAX_WORDS:
            raise InputError(f"The sentence has {len(words):,} words, and the limit is {MAX_WORDS}.")
        known = self._parser.vocabulary
        if words[0] not in known and uncapitalised(words[0]) in known:
            return (uncapitalised(words[0]), *words[1:])
        return words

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
    """Return the word with its first letter in lower case."""
    return word[:1].lower() + word[1:]
