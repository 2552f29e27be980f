"""One pass over one file, in constant memory."""

import json
import random
from dataclasses import asdict, dataclass
from typing import TextIO

from pydantic import Field

from headstart.corpus.pairs import Pair, judge
from headstart.corpus.parsing import auxiliary_offsets, subject_relatives
from headstart.corpus.sentences import split_sentences
from headstart.corpus.words import opens_with_auxiliary
from headstart.files.corpus import CorpusFile, Format
from headstart.infra.executors import Stop
from headstart.infra.settings import Settings

PARSE_BATCH = 256


class SearchSettings(Settings):
    """Everything that changes what is counted in a file."""

    format: Format = "auto"
    encoding: str | None = None
    min_jaccard: float = Field(default=0.7, ge=0, le=1)
    sample_rate: float = Field(default=0.01, ge=0, le=1)
    seed: int = 0


@dataclass
class Counts:
    """What a search found in one file or in several."""

    documents: int = 0
    sentences: int = 0
    candidate_pairs: int = 0
    equivalent_pairs: int = 0
    equivalent_candidates: int = 0
    disambiguating_pairs: int = 0
    single_auxiliary_pairs: int = 0
    sampled_sentences: int = 0
    subject_relatives: int = 0
    broken_lines: int = 0

    def add_pair(self, pair: Pair) -> None:
        """Count the verdicts on one pair of adjacent sentences."""
        self.candidate_pairs += pair.candidate
        self.equivalent_pairs += pair.equivalent
        self.equivalent_candidates += pair.equivalent and pair.candidate
        self.disambiguating_pairs += pair.disambiguating
        self.single_auxiliary_pairs += pair.single_auxiliary

    def add_sample(self, sentences: list[str]) -> None:
        """Parse sampled sentences, and count those with a relative clause on the subject."""
        self.sampled_sentences += len(sentences)
        self.subject_relatives += sum(subject_relatives(sentences))


def scan(file: CorpusFile, digest: str, settings: SearchSettings, found: TextIO, stop: Stop) -> Counts:
    """Count what the file holds, and write its candidate and equivalent pairs to `found`."""
    counts = Counts()
    # Seeded by content, the sample is the same whatever the file's name, place in the list or worker.
    draw = random.Random(f"{settings.seed}:{digest}").random
    sample: list[str] = []
    previous, previous_opens, previous_line = "", False, 0
    for passage in file:
        stop.check()
        if passage.opens_document:
            counts.documents += 1
            previous = ""
        for sentence in split_sentences(passage.text):
            counts.sentences += 1
            opens = opens_with_auxiliary(sentence)
            if previous and (opens or previous_opens):
                pair = judge(previous, sentence, auxiliary_offsets, settings.min_jaccard)
                counts.add_pair(pair)
                if pair.candidate or pair.equivalent:
                    row = {"file": str(file.path), "line": previous_line} | asdict(pair)
                    found.write(json.dumps(row, ensure_ascii=False) + "\n")
            previous, previous_opens, previous_line = sentence, opens, passage.line
            if draw() < settings.sample_rate:
                sample.append(sentence)
                if len(sample) == PARSE_BATCH:
                    counts.add_sample(sample)
                    sample = []
    counts.add_sample(sample)
    counts.broken_lines = file.broken_lines
    return counts
