"""Masked language models, such as BERT. They score sentences and show their states, and write nothing."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NoReturn

import torch
from torch import Tensor

from headstart.infra.errors import InputError
from headstart.models.batch import Batch, Encoded
from headstart.models.pretrained.prompts import Prompt
from headstart.models.pretrained.tokenizers import SubwordTokenizer, special_tokens
from headstart.models.pretrained.wrapping import TransformersNetwork
from headstart.models.scoring.splitting import SentenceFormat
from headstart.tasks.example import Example

CANNOT_WRITE = (
    "is a masked language model, which cannot write text. It can score minimal pairs and suites, or give the "
    '`features` of a model of kind "lstm". To train or decode, use an encoder-decoder or a decoder.'
)


class MaskedTokenizer(SubwordTokenizer):
    """Reads a source as it stands, between the checkpoint's special tokens."""

    def __init__(self, tokenizer: Any) -> None:
        super().__init__(tokenizer, Prompt())
        self._before, self._after = special_tokens(tokenizer)

    def encode(self, examples: Sequence[Example]) -> list[Encoded]:
        """Return the token ids of each source. A mask in it is meant as such."""
        return [self.frame(ids, []) for ids in self.escaper.encode_raw([row.source for row in examples])]

    def word_spans(self, example: Example) -> list[slice]:
        """Return where each word of the source is among the ids that the model reads."""
        words, spans = example.source.split(), []
        start = len(self._before)
        parts = self.escaper.encode_raw([" ".join(words[: at + 1]) for at in range(len(words))])
        for word, ids in zip(words, parts, strict=True):
            if (stop := len(self._before) + len(ids)) <= start:
                raise InputError(f"The model's tokenizer drops {word!r}, so it has no state. Remove it.")
            spans.append(slice(start, stop))
            start = stop
        return spans

    def sentence_format(self) -> SentenceFormat:
        """Return what scoring needs."""
        return SentenceFormat("masked", self.splitter, self.spell, self.frame, self.inner.mask_token_id)

    def frame(self, source: list[int], target: list[int]) -> Encoded:
        """Add the special tokens to a source. The one label is never used."""
        return Encoded([*self._before, *source, *self._after], self.end, [self.end])


class MaskedNetwork(TransformersNetwork):
    """An encoder of transformers, with its output layer."""

    writes = scores_any_target = supports_bf16 = False
    _attention = "encoder"

    def label_logits(self, batch: Batch) -> NoReturn:
        """Refuse."""
        raise InputError(f"This {CANNOT_WRITE}")

    start = label_logits

    def read_states(self, batch: Batch) -> list[Tensor]:
        """Return the encoder's states."""
        return list(self._call(batch, output_hidden_states=True).hidden_states)

    def _call(self, batch: Batch, **options: bool) -> Any:
        ids, seen = batch.source.padded(self.device)
        return self.module.base_model(input_ids=ids, attention_mask=seen.long(), **options)

    def logits_at(self, ids: Tensor, cells: Tensor, depths: Tensor | None = None) -> Iterable[Tensor]:
        """Return the logits at the cells. Only they pass the last layer, if that is known to change nothing."""
        ids, cells = ids.to(self.device), cells.to(self.device)
        if not self.allows("last layer at the masks", self._last_layer_may_skip):
            return self._scored_logits({"input_ids": ids}, cells)
        kept = torch.arange(len(cells), device=self.device)
        return self._scored_logits({"input_ids": ids}, kept, partial(self._only, cells))

    @contextmanager
    def _only(self, cells: Tensor) -> Iterator[None]:
        """After its last attention, a model like BERT treats each token on its own."""

        def select(_: object, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
            return tuple(each.flatten(0, 1)[cells][None] for each in inputs)

        with self.module.base_model.encoder.layer[-1].attention.output.register_forward_pre_hook(select):
            yield

    def _last_layer_may_skip(self) -> bool:
        ids = torch.arange(10, 22, device=self.device).view(2, 6)
        cells = torch.tensor([1, 4, 8], device=self.device)
        expected = self.module(input_ids=ids).logits.flatten(0, 1)[cells]
        with self._only(cells):
            found = self.module(input_ids=ids).logits.flatten(0, 1)
        return found.shape == expected.shape and bool((found - expected).abs().max() <= 1e-3 * expected.std())
