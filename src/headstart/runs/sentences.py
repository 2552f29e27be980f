"""A corpus's sentences, as streams: read from files or drawn from a grammar, with the controls applied."""

import logging
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from itertools import islice
from random import Random

from headstart.corpus.pairs import judge
from headstart.corpus.parsing import auxiliary_offsets, model_version
from headstart.corpus.sentences import split_sentences
from headstart.corpus.words import opens_with_auxiliary
from headstart.files.corpus import CorpusFile
from headstart.files.lines import clean
from headstart.infra.decoding import report_encoding
from headstart.infra.errors import InputError, suggest
from headstart.infra.progress import say
from headstart.infra.seals import digest
from headstart.infra.text import APOSTROPHES
from headstart.study.pretraining import Corpus
from headstart.tasks.example import Example
from headstart.tasks.loading import open_task
from headstart.tasks.syntax.splits import PATIENCE, RowKind
from headstart.tasks.syntax.task import GrammarTask

_QUOTES = "\"'“”„«»"
_GRAMMAR_SIZE = 100_000
_VOCABULARY_SENTENCES = 200_000
# Of files, the first 8 sentences of every 200 are held out, until there are 512.
_HELD_OUT, _BLOCK, _PERIOD = 512, 8, 200
_HELD_OUT_END = _HELD_OUT // _BLOCK * _PERIOD
_DRAWS_TO_SEE_ALL = 2000  # enough to meet a grammar's tags, and the words that are not in its lexicon
_log = logging.getLogger(__name__)


def sentence_key(sentence: str) -> str:
    """Return what two spellings of a sentence share, whatever their case, spaces, quotation marks and final stop."""
    plain = sentence if sentence.isascii() else sentence.translate(APOSTROPHES)
    return "".join(plain.split()).casefold().lstrip(_QUOTES).rstrip(f".?!{_QUOTES}")


def corpus_text(corpus: Corpus, evaluated: Collection[str] = (), *, earlier: bool = False) -> "CorpusText":
    """Return a corpus's text. Nothing that is generated for it has its `sentence_key` in `evaluated`."""
    return (FileText if corpus.files else GrammarText)(corpus, evaluated, earlier)


class CorpusText:
    """The text of a corpus. Each method gives the same sentences every time.

    With `earlier`, files are read as release 0.2 read them: with their markup, and not cleaned as a task's rows are.
    """

    def __init__(self, corpus: Corpus, evaluated: Collection[str], earlier: bool) -> None:
        self._corpus, self._settings, self._evaluated = corpus, corpus.settings, evaluated
        self.earlier = earlier

    def training(self, *, warn: bool = False) -> Iterator[str]:
        """Yield the sentences to train on, but no disambiguating example. With `warn`, say what was left out."""
        raise NotImplementedError

    def held_out(self) -> Iterator[str]:
        """Yield the sentences on which the loss is measured."""
        raise NotImplementedError

    def for_vocabulary(self) -> Iterator[str]:
        """Yield the text to learn a vocabulary from. No control changes it, so all share that vocabulary."""
        raise NotImplementedError

    def count(self) -> int:
        """Return the number of sentences to train on, with the disambiguating examples."""
        size = self._settings.size or (
            sum(1 for _ in self.training()) if self._corpus.files else _GRAMMAR_SIZE
        )
        return size + self._settings.disambiguating

    def disambiguating(self) -> list[str]:
        """Return the disambiguating examples, each a sentence and then its transformation."""
        if not self._settings.disambiguating:
            return []
        sources: set[str] = set()
        stream = "dose"  # it seeds the draws, so another name would change every corpus
        rows = self._draw(self._task().design().disambiguating, stream, lambda row: row.source not in sources)
        texts = []
        for row in islice(rows, self._settings.disambiguating):
            sources.add(row.source)
            texts += [row.source, row.target]
        shuffled = list(self._shuffled(texts, stream))
        return [" ".join(pair) for pair in zip(shuffled[::2], shuffled[1::2], strict=True)]

    def grammar_hash(self) -> str:
        """Return a hash of its grammar's words and of many draws. No control or evaluated row changes it."""
        task, random = self._task(), Random(0)
        kinds = *task.design().identity, task.design().disambiguating
        rows = (row for kind in kinds for _ in range(_DRAWS_TO_SEE_ALL) if (row := kind.draw(random)))
        return digest([task.grammar.words(), *((row.source, row.target) for row in rows)])

    def _task(self) -> GrammarTask:
        task = open_task(self._corpus.use)
        if not isinstance(task, GrammarTask):
            raise InputError(f"{task.name} has no grammar of its own. Use a task such as question-en.")
        return task

    def _draw(self, kind: RowKind, stream: str, wanted: Callable[[Example], bool]) -> Iterator[Example]:
        random, failures = Random(f"{self._settings.seed}/corpus/{stream}"), 0
        while failures < PATIENCE:
            row, failures = kind.draw(random), failures + 1
            if row and wanted(row) and not any(map(self._is_evaluated, {row.source, row.target})):
                failures = 0
                yield row
        raise InputError(
            f"{PATIENCE:,} draws gave no more {kind.meaning} that fit its settings and are in no evaluated "
            "split. Ask for fewer, allow more structures, or make those splits smaller."
        )

    def _is_evaluated(self, sentence: str) -> bool:
        return sentence_key(sentence) in self._evaluated

    def _shuffled(self, sentences: Iterable[str], stream: str, *, generated: bool = True) -> Iterator[str]:
        if not self._settings.shuffle:
            yield from sentences
            return
        draw = Random(f"{self._settings.seed}/shuffle/{stream}").random
        for sentence in sentences:
            while True:  # by chance, the words can fall into the order of an evaluated sentence
                shuffled = " ".join(sorted(sentence.split(), key=lambda _: draw()))
                if not (generated and self._is_evaluated(shuffled)):
                    break
            yield shuffled


class GrammarText(CorpusText):
    """Sentences drawn independently from a task's grammar, as its copied rows are. They may repeat."""

    def training(self, *, warn: bool = False) -> Iterator[str]:
        """Yield `size` sentences. A smaller corpus is the start of a larger one."""
        return islice(self._sentences("train"), self._settings.size or _GRAMMAR_SIZE)

    def held_out(self) -> Iterator[str]:
        """Yield further draws."""
        return islice(self._sentences("held-out"), _HELD_OUT)

    def for_vocabulary(self) -> Iterator[str]:
        """Yield every word of the task, so that each becomes one token."""
        task, random = self._task(), Random(0)
        kind = task.design().transformed
        rows = (row for _ in range(_DRAWS_TO_SEE_ALL) if (row := kind.draw(random)))
        drawn = (word for row in rows for word in f"{row.source} {row.target}".split())
        yield from sorted({*task.grammar.words(), *task.markers, *drawn})

    def _sentences(self, stream: str) -> Iterator[str]:
        only, without = set(self._settings.only), set(self._settings.without)
        (kind,) = self._task().design().identity
        if only | without:
            random = Random(0)
            tags = {tag for _ in range(_DRAWS_TO_SEE_ALL) if (row := kind.draw(random)) for tag in row.tags}
            if unknown := (only | without) - tags:
                raise InputError(f"Its grammar has no tag {min(unknown)!r}. {suggest(min(unknown), tags)}")

        def wanted(row: Example) -> bool:
            return without.isdisjoint(row.tags) and not (only and only.isdisjoint(row.tags))

        return self._shuffled((row.source for row in self._draw(kind, stream, wanted)), stream)


class FileText(CorpusText):
    """The sentences of files, split as the corpus search splits them."""

    def training(self, *, warn: bool = False) -> Iterator[str]:
        """Yield the sentences that are not held out, or the first `size` of them."""
        read = self._read(warn)
        if self._settings.remove_disambiguating:
            read = self._without_disambiguating(read, warn)
        sentences = (sentence for number, _, sentence in read if not _is_held_out(number))
        size, count = self._settings.size, 0
        for sentence in self._shuffled(islice(sentences, size), "train", generated=False):
            count += 1
            yield sentence
        if size and count < size:
            raise InputError(f"size is {size:,}, but it has {count:,} sentences besides the held-out ones.")

    def held_out(self) -> Iterator[str]:
        """Yield short runs of sentences from the start of the corpus."""
        start = islice(self._read(), _HELD_OUT_END)
        sentences = (sentence for number, _, sentence in start if _is_held_out(number))
        return self._shuffled(sentences, "held-out", generated=False)

    def for_vocabulary(self) -> Iterator[str]:
        """Yield the first sentences."""
        return (sentence for _, _, sentence in islice(self._read(), _VOCABULARY_SENTENCES))

    def _read(self, warn: bool = False) -> Iterator[tuple[int, bool, str]]:
        """Yield each sentence with its number, and whether it opens a document."""
        number, settings = 0, self._settings
        tidy = partial(unicodedata.normalize, "NFC") if self.earlier else clean
        for path in self._corpus.files:
            file, opens = CorpusFile(path, settings.format, settings.encoding, raw=self.earlier), True
            if warn and not settings.encoding:
                report_encoding(str(path), file.encoding, file.sample)
            try:
                for passage in file:
                    opens = opens or passage.opens_document
                    for sentence in split_sentences("\n".join(map(tidy, passage.text.splitlines()))):
                        yield number, opens, " ".join(sentence.split())
                        number, opens = number + 1, False
            finally:  # also where `size` ends the reading
                if warn and file.broken_lines:
                    _log.warning(
                        "%s: %s broken line(s) were left out. The first is line %s.",
                        path,
                        file.broken_lines,
                        file.first_broken_line,
                    )

    def _without_disambiguating(
        self, read: Iterator[tuple[int, bool, str]], warn: bool
    ) -> Iterator[tuple[int, bool, str]]:
        """Drop both sentences of each pair that the corpus search counts as disambiguating."""
        model_version()  # refuses at once if spaCy is missing
        last, last_goes, pairs = None, False, 0
        try:
            for entry in read:
                _, opens, sentence = entry
                goes = last is not None and not opens and _disambiguates(last[2], sentence)
                pairs += goes
                if last and not (last_goes or goes):
                    yield last
                last, last_goes = entry, goes
            if last and not last_goes:
                yield last
        finally:
            if warn:
                say(f"corpora.{self._corpus.name}: removed {pairs:,} disambiguating pair(s).")


def _is_held_out(number: int) -> bool:
    return number < _HELD_OUT_END and number % _PERIOD < _BLOCK


def _disambiguates(first: str, second: str) -> bool:
    possible = opens_with_auxiliary(first) or opens_with_auxiliary(second)
    return possible and judge(first, second, auxiliary_offsets).disambiguating
