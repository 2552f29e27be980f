"""The three ways to score sentences with a network: causal, masked, and by filling in."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import torch

from headstart.infra.errors import HeadstartError
from headstart.models.batch import Batch, Encoded
from headstart.models.network import Network
from headstart.models.scoring.prefix_tree import ask_next_tokens
from headstart.models.scoring.questions import TOKENS_AT_ONCE, Answer, Questions, Row
from headstart.models.scoring.scores import ScoredSentence, Token, method_name
from headstart.models.scoring.splitting import SentenceFormat, Split
from headstart.models.settings import ModelSettings
from headstart.tasks.example import Example

Scores = list[list[tuple[float, float]]]
"""The `log_prob` and `word_end` of each token of each sentence."""
Advance = Callable[[float], None]

# What is held at once, so that memory does not grow with the input. Hiding copies a sentence for each token.
_CHARACTERS = {"causal": 200_000, "masked": 40_000, "infill": 40_000}


@dataclass(frozen=True)
class Scorer:
    """Scores sentences in the way that suits the model. `Model.score_sentences` describes the options."""

    network: Network
    form: SentenceFormat
    settings: ModelSettings
    spaces: bool
    start: bool

    @property
    def method(self) -> str:
        """Its key in `METHODS`."""
        return method_name(self.form.shape, self.settings)

    def __call__(self, sentences: Iterable[str], done: Callable[[int], None]) -> Iterator[ScoredSentence]:
        """Yield the scores in order."""
        compute = {"causal": self._causal, "masked": self._masked, "infill": self._infill}[self.form.shape]
        for texts in _windows(sentences, _CHARACTERS[self.form.shape]):
            splits = self.form.read(texts, self.network.max_positions, self.spaces)
            with torch.no_grad(), self.network.eval().computing():
                scores = compute(splits, _counting(len(texts), done))
            yield from map(self._scored, splits, scores)

    def _causal(self, splits: Sequence[Split], advance: Advance) -> Scores:
        start = self.form.start() if self.start or self.form.adds_start or self.settings.pretrain else []
        word_starts = self.form.word_starts if self.spaces else frozenset()
        if word_starts and self.settings.pretrain:  # it has learned that the end token follows a sentence
            word_starts |= {self.form.frame([], []).labels[-1]}
        # Any token that begins a word will do to ask whether the last word ends.
        after = [min(word_starts)] if word_starts else []
        rows, questions = [(*start, *split.ids, *after) for split in splits], Questions()
        asked = ask_next_tokens(questions, self.network, rows, max(len(start), 1))
        answers, scores = questions.answer(self.network, word_starts, advance), []
        for split, row in zip(splits, rows, strict=True):
            own = [Answer(0.0, 0.0)] * (not start) + [answers[at] for at in asked[row]]
            ends = [
                answer.word_start if token in word_starts else 0.0
                for token, answer in zip(row[len(start) + 1 :], own[1:], strict=True)
            ]
            scores.append(
                [(answer.log_prob, end) for answer, end, _ in zip(own, [*ends, 0.0], split.ids, strict=False)]
            )
        return scores

    def _masked(self, splits: Sequence[Split], advance: Advance) -> Scores:
        questions, asked, mask = Questions(), [], self.form.mask
        shift = self.form.frame([-1], []).source.index(-1)
        for split in splits:
            ids, own = self.form.frame(list(split.ids), []).source, []
            for word in self._hidden_together(split):
                for at in range(shift + word.start, stop := shift + word.stop):
                    row = Row((*ids[:at], *[mask] * (stop - at), *ids[stop:]))
                    own.append(questions.about(row)(at, ids[at]))
            asked.append(own)
        answers = questions.answer(self.network, advance=advance)
        return [[(answers[at].log_prob, 0.0) for at in own] for own in asked]

    def _infill(self, splits: Sequence[Split], advance: Advance) -> Scores:
        """Hide tokens as the model's pre-training did. Its decoder writes them alone, or the whole sentence."""
        form, pretrain = self.form, self.settings.pretrain
        alone = pretrain["objective"] == "span" if pretrain else bool(form.sentinels)
        mask, shift = form.sentinels[0] if alone else form.mask, form.frame([], [-1]).labels.index(-1)
        rows: list[Encoded] = []
        words = [self._hidden_together(split) for split in splits]
        for split, own in zip(splits, words, strict=True):
            for word in own:
                before, hidden = split.ids[: word.start], split.ids[word.start : word.stop]
                target = [*([mask] if alone else before), *hidden]
                row = form.frame([*before, mask, *split.ids[word.stop :]], target)
                rows.append(row._replace(labels=row.labels[: shift + len(target)]))
        found = iter(_label_log_probs(self.network, rows, advance))
        return [[(each, 0.0) for word in own for each in next(found)[-len(word) :]] for own in words]

    def _hidden_together(self, split: Split) -> list[range]:
        if self.method.endswith("within-word"):
            return split.word_ranges()
        return [range(at, at + 1) for at in range(len(split.ids))]

    def _scored(self, split: Split, scores: Sequence[tuple[float, float]]) -> ScoredSentence:
        text, spans, tokens = split.text, split.spans, []
        if not math.isfinite(sum(map(sum, scores))):
            raise HeadstartError(f"The model gives {text[:60]!r} a log-probability that is not finite.")
        for at, ((start, end), score) in enumerate(zip(spans, scores, strict=True)):
            # A space or a byte of a character has no text of its own.
            shares = (at and spans[at - 1][1] > start) or (at + 1 < len(spans) and spans[at + 1][0] < end)
            shown = "" if shares else text[start:end].strip()
            tokens.append(Token(shown or self.form.spell([split.ids[at]])[0], start, end, *score))
        return ScoredSentence(text, self.method, tokens)


def _label_log_probs(network: Network, rows: Sequence[Encoded], advance: Advance) -> list[list[float]]:
    """Return the log-probabilities of each row's labels. Equal rows are computed once, so that they tie."""
    keys = [(tuple(row.source), tuple(row.labels)) for row in rows]
    distinct = dict(zip(keys, rows, strict=True))
    left = sorted(distinct, key=lambda key: (len(key[0]), len(key[1])))
    found: dict[object, list[float]] = {}
    tokens = network.tokens_at_once(TOKENS_AT_ONCE[network.device.type])
    while left:
        count = max(1, tokens // (len(left[-1][0]) + len(left[-1][1])))
        part = [key for key in left[-count:] if len(key[0]) == len(left[-1][0])]
        batch = Batch.of([Example("", "")] * len(part), [distinct[key] for key in part])
        log_probs = Network.forward(network, batch).cpu().split(batch.labels.lengths.tolist())
        found.update(zip(part, (each.tolist() for each in log_probs), strict=True))
        del left[-len(part) :]
        advance(len(found) / len(distinct))
    return [found[key] for key in keys]


def _windows(sentences: Iterable[str], characters: int) -> Iterator[list[str]]:
    window, size = [], 0
    for sentence in sentences:
        window.append(sentence)
        if (size := size + len(sentence)) >= characters:
            yield window
            window, size = [], 0
    if window:
        yield window


def _counting(sentences: int, done: Callable[[int], None]) -> Advance:
    """Turn shares of the work into numbers of sentences."""
    reported = 0

    def advance(share: float) -> None:
        nonlocal reported
        done(int(share * sentences) - reported)
        reported = int(share * sentences)

    return advance
