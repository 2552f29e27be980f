"""`surprisal`: a tidy table of a model's surprisal at each word, token or region."""

import logging
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from headstart.api.loading import open_scorer
from headstart.files.sheets import Sheet, distinct
from headstart.files.stimuli import numbered, read_stimuli, stimuli_in
from headstart.files.suites import Sentence
from headstart.infra.errors import InputError, suggest
from headstart.infra.progress import progress
from headstart.models.hardware import choose_device, tuned
from headstart.models.scoring.scores import METHODS, Piece, ScoredSentence
from headstart.tasks.loading import check_columns
from headstart.tasks.suites import region_spans

_UNITS = ("word", "token", "region", "sentence")
_ADDED = ("position", "text", "surprisal")
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?")
_log = logging.getLogger(__name__)


class SurprisalTable:
    """Yields the rows of the table as the sentences are scored. `surprisal` describes the arguments.

    Attributes:
        method: The name of the way in which the model scores, once it has scored a sentence.
    """

    def __init__(
        self,
        model: Any,
        given: Any,
        by: str,
        columns: Mapping[str, str | int] | None,
        encoding: str | None,
        **how: Any,
    ) -> None:
        if by not in _UNITS:
            raise InputError(f"Surprisal cannot be given by {by!r}. {suggest(by, _UNITS)}")
        self._by, self._sentences = by, _sentences(given, check_columns(columns or {}), encoding)
        if by == "region" and not self._sentences[0].regions[0].name:
            raise InputError(
                "These sentences have no regions. Give a suite, such as a table with the columns item and "
                "condition and then a column for each region. For whole sentences, use by sentence."
            )
        self._own = list(self._sentences[0].regions[0].cells)
        if by == "sentence":  # a column that differs between regions has no one value
            self._own = [
                name
                for name in self._own
                if all(
                    cells[name] == each.regions[0].cells[name]
                    for each in self._sentences
                    for region in each.regions
                    for cells in (region.cells, *region.repeats)
                )
            ]
        self.header = [*distinct(self._own, _ADDED), *_ADDED]
        self._model, self.method = open_scorer(model, **how), ""
        self._device = choose_device(how["device"])

    def __iter__(self) -> Iterator[list[Any]]:
        texts = (" ".join(region.text for region in each.regions if region.text) for each in self._sentences)
        with tuned(self._device), progress("sentences", len(self._sentences)) as done:
            scored = self._model.score_sentences(texts, done, spaces=self._by == "word")
            for sentence, scores in zip(self._sentences, scored, strict=True):
                if not self.method:
                    self.method = scores.method
                    _log.info("Method: %s. %s", scores.method, METHODS[scores.method])
                for at, position, piece in self._pieces(sentence, scores):
                    region = sentence.regions[at]
                    for cells in (region.cells, *(region.repeats if self._by != "sentence" else ())):
                        yield [*(cells[name] for name in self._own), position, piece.text, piece.surprisal]

    def _pieces(self, sentence: Sentence, scores: ScoredSentence) -> Iterator[tuple[int, int, Piece]]:
        """Each piece, after the index of its region and its own position."""
        spans = region_spans([region.text for region in sentence.regions])
        if self._by == "sentence":
            yield 0, 1, Piece(scores.text, 0, len(scores.text), scores.log_prob)
        elif self._by == "region":
            for at, piece in enumerate(scores.by_region(spans)):
                yield at, sentence.regions[at].number, piece
        else:
            filled = [at for at, (start, end) in enumerate(spans) if end > start]
            ends = [spans[at][1] for at in filled[:-1]]
            for position, piece in enumerate(
                scores.by_word() if self._by == "word" else scores.by_token(), 1
            ):
                yield filled[bisect_left(ends, piece.end)], position, piece


def _sentences(given: Any, columns: Mapping[str, str | int], encoding: str | None) -> list[Sentence]:
    if isinstance(given, str | Path):
        if isinstance(given, str) and " " in given and not re.search(r"\.\w+$|/", given):
            raise InputError(
                f"A string is taken for a file's name. For one sentence, give a list: {[given]!r}."
            )
        return read_stimuli(Path(given).expanduser(), columns, encoding)
    if isinstance(given, pd.DataFrame) and len(given):
        cells = _as_text(given).to_numpy().tolist()
        return stimuli_in(
            Sheet(Path("DataFrame"), list(map(str, given.columns)), list(enumerate(cells, 1)), columns)
        )
    texts = [] if isinstance(given, pd.DataFrame) or not isinstance(given, Iterable) else list(given)
    if not texts or not all(isinstance(text, str) for text in texts):
        raise InputError("surprisal needs a file, a DataFrame with rows, or a list of one or more sentences.")
    if empty := [at for at, text in enumerate(texts, 1) if not text.strip()]:
        raise InputError(f"Sentence {empty[0]} has no words. Leave it out.")
    return numbered(enumerate(texts, 1))


def _as_text(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.astype(object).where(frame.notna(), "").map(str)


def _typed(cells: Sequence[Any], name: str, given: object) -> Any:
    """A DataFrame's column keeps its type.

    Elsewhere numbers become numbers, unless that would lose something, as of `007`, or of `1.1` beside `1.10`.
    """
    if isinstance(given, pd.DataFrame) and name in (names := distinct([*map(str, given.columns)], _ADDED)):
        column = given.iloc[:, [names.index(name)]]
        places = {text: at for at, text in enumerate(_as_text(column).iloc[:, 0])}
        if places.keys() >= set(cells):
            return column.iloc[[places[cell] for cell in cells], 0].reset_index(drop=True)
    values = set(cells) - {""}
    if (
        values
        and all(isinstance(each, str) and _NUMBER.fullmatch(each) for each in values)
        and len(set(map(float, values))) == len(values)
    ):
        return pd.to_numeric(pd.Series(cells))
    return cells


def surprisal(
    model: object,
    file_or_sentences: str | Path | Iterable[str] | pd.DataFrame,
    by: str = "word",
    *,
    columns: Mapping[str, str | int] | None = None,
    encoding: str | None = None,
    masking: str | None = None,
    step: int | None = None,
    code: object = None,
    device: str = "auto",
) -> pd.DataFrame:
    """Return your own columns, then `position`, `text` and `surprisal` in bits. `attrs["method"]` names the method.

    Args:
        model: A checkpoint's name or folder, a run's folder, or a function that scores sentences.
        file_or_sentences: A file of plain sentences, a table or a suite; a list of sentences; or a DataFrame.
        by: `word`, `token`, `region` or `sentence`. Only words have the correction for spaces.
        columns: Role -> a column's name, or its number from 1, such as `{"sentence": "stimulus"}`.
        encoding: Of the file. It is detected if left out.
        masking: For a masked model or an encoder-decoder: `within-word`, the default, or `token`.
        step: For a run, a step whose weights it kept. By default, the selected one.
        code: For a run of your own kind or function: its `file.py:name`, or the class or function itself.
        device: `cpu`, `cuda` or `mps`. `auto` is CUDA, else the CPU.
    """
    table = SurprisalTable(
        model, file_or_sentences, by, columns, encoding, masking=masking, step=step, code=code, device=device
    )
    found = zip(table.header, zip(*table, strict=True), strict=True)
    frame = pd.DataFrame(
        {name: cells if name in _ADDED else _typed(cells, name, file_or_sentences) for name, cells in found}
    )
    frame.attrs["method"] = table.method
    return frame
