"""An encoder-decoder that has no fast path, run through its own modules."""

from typing import Any

from torch import Tensor

from headstart.models.batch import Batch
from headstart.models.network import Decoder
from headstart.models.pretrained.wrapping import TransformersNetwork


class Seq2SeqNetwork(TransformersNetwork):
    """An encoder-decoder of transformers."""

    def label_logits(self, batch: Batch) -> Tensor:
        """Return the logits at each label."""
        return batch.inputs.unpad(self._call(batch).logits)

    def read_states(self, batch: Batch) -> list[Tensor]:
        """Return the encoder's states."""
        source, seen = batch.source.padded(self.device)
        encoder = self.module.get_encoder()
        return list(
            encoder(input_ids=source, attention_mask=seen.long(), output_hidden_states=True).hidden_states
        )

    def _call(self, batch: Batch, **options: bool) -> Any:
        source, seen = batch.source.padded(self.device)
        inputs, _ = batch.inputs.padded(self.device)
        return self.module(
            input_ids=source, attention_mask=seen.long(), decoder_input_ids=inputs, use_cache=False, **options
        )

    def start(self, batch: Batch) -> Decoder:
        """Encode the sources, and return a decoder for them."""
        return _Seq2SeqDecoder(self.module, *batch.source.padded(self.device))


class _Seq2SeqDecoder(Decoder):
    def __init__(self, module: Any, source: Tensor, seen: Tensor) -> None:
        self._module, self._seen = module, seen.long()
        encoded = module.get_encoder()(input_ids=source, attention_mask=self._seen)
        self._states, self._encoder_output = (
            encoded[0],
            type(encoded),
        )  # a mixture of experts has its own type
        self._cache: Any = None

    def step(self, tokens: Tensor) -> Tensor:
        output = self._module(
            encoder_outputs=self._encoder_output(last_hidden_state=self._states),
            attention_mask=self._seen,
            decoder_input_ids=tokens[:, None],
            use_cache=True,
            cache=self._cache,
        )
        self._cache = output.cache
        logits: Tensor = output.logits[:, -1]
        return logits

    def keep(self, rows: Tensor) -> None:
        self._states, self._seen = self._states[rows], self._seen[rows]
        self._cache.reorder_cache(rows)
