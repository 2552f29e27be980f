"""What every neural architecture provides. Training, search and scoring are written once, on top of it."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cached_property

import torch
from torch import Tensor, nn

from headstart.infra.errors import InputError
from headstart.models.batch import Batch, Sequences
from headstart.models.hooks import is_hooked
from headstart.models.kernels import deterministic, full_float32, without_cudnn_attention
from headstart.models.narrow import Widened
from headstart.tasks.example import Example

_DEVICE_FAULT = re.compile("memory|CUDA error|CU[A-Z]+_STATUS")


def is_machine_fault(error: Exception) -> bool:
    """Return whether an error in a self-check says nothing of the model."""
    return isinstance(error, ImportError | MemoryError | OSError) or bool(_DEVICE_FAULT.search(str(error)))


class Decoder(ABC):
    """The state of a batch of outputs that are being written. Its tensors are on the network's device."""

    reads_drafts = False
    """Whether `choose` takes several tokens of a row at once."""

    @abstractmethod
    def step(self, tokens: Tensor) -> Tensor:
        """Read one more token of each row, and return the next token's logits: (rows,) -> (rows, vocabulary)."""

    @abstractmethod
    def keep(self, rows: Tensor) -> None:
        """Go on with these rows only, in this order. A row may be named twice."""

    def choose(
        self, chunks: Sequence[Sequence[int]], positions: Sequence[int], device: torch.device
    ) -> list[list[int]]:
        """Return the likeliest token after each token of `chunks`, which begin at `positions`."""
        tokens = torch.tensor([chunk[0] for chunk in chunks], device=device)
        return self.step(tokens).argmax(-1, keepdim=True).tolist()


class Rereading(Decoder):
    """A decoder without a cache. `last_logits` takes all the tokens so far, (rows, steps), and then `state`."""

    def __init__(self, last_logits: Callable[..., Tensor], *state: Tensor) -> None:
        self._last_logits = last_logits
        self._ids, self._state = state[0].new_zeros(len(state[0]), 0, dtype=torch.int64), state

    def step(self, tokens: Tensor) -> Tensor:
        """Read each row again, with one more token."""
        self._ids = torch.cat([self._ids, tokens[:, None]], 1)
        return self._last_logits(self._ids, *self._state)

    def keep(self, rows: Tensor) -> None:
        """Go on with these rows."""
        self._ids, self._state = self._ids[rows], tuple(each[rows] for each in self._state)


class Network(nn.Module, ABC):
    """A torch module that gives each label of a batch a log-probability, and a decoder for it.

    `forward` is the definition, and calls every module. `losses`, `backward` and `start` may take a tuned path,
    which must give the same numbers, and must stand aside while the network `is_hooked`.
    """

    precision = torch.float32
    """The type of matrix products in training. Weights that are trained always stay in float32."""
    has_narrow_weights = False
    """Whether the others are kept in a checkpoint's 16-bit type."""
    label_cost = 1
    """How many tokens a label counts for when rows are grouped. Logits over a large vocabulary fill the memory."""
    stored_in_bf16 = False
    """Whether it runs on a checkpoint of that type, and so may predict in `precision` too."""
    supports_bf16 = True
    """Whether `precision` may be lowered."""
    has_deterministic_kernels = True
    """Whether each of its operations is known to have one. If so, an exception is an error, not a warning."""
    scores_any_target = True
    """Whether `losses` can score a target other than the example's own."""
    writes = True
    """Whether it can `start` an output. A masked language model cannot."""
    takes_trees = False
    """Whether `logits_at` can be tried with `depths`."""
    max_positions: int | None = None
    """The most tokens on either side, if there is a limit."""
    unsaved: frozenset[str] = frozenset()
    """The names of the weights that training leaves alone and that the model's kind can find again."""
    bf16_fault: Callable[["Network"], str] | None = None
    """Tries the network in bf16, and says what went wrong if anything did."""
    _is_computing = False

    @property
    def device(self) -> torch.device:
        """The device that holds the weights."""
        return next(self.parameters()).device

    def forward(self, batch: Batch) -> Tensor:
        """Return each label's log-probability after the labels before it, row after row: (tokens,)."""
        with nullcontext() if self._is_computing else self.computing():
            return batch.log_probs(self.label_logits(batch))

    @abstractmethod
    def label_logits(self, batch: Batch) -> Tensor:
        """Return the logits at each label, through the modules: (tokens, vocabulary)."""

    def losses(self, batch: Batch) -> Tensor:
        """Return each row's negative log-likelihood, summed over its labels: (rows,)."""
        return batch.losses(self(batch))

    @abstractmethod
    def start(self, batch: Batch) -> Decoder:
        """Read the sources, and return a decoder that has written nothing yet. The labels play no part."""

    def backward(self, batch: Batch, weights: Tensor) -> Tensor:
        """Add the gradient of the weighted sum of the rows' losses, and return that sum."""
        loss = (self.losses(batch) * weights).sum()
        with self._autocast(enabled=False):
            loss.backward()
        return loss.detach()

    def logits_at(self, ids: Tensor, cells: Tensor, depths: Tensor | None = None) -> Iterable[Tensor]:
        """Read rows without a source, and return the logits at some cells, in slices of the vocabulary.

        Args:
            ids: (rows, length), on the CPU like the others.
            cells: Indices into the flattened `ids`.
            depths: Each token's depth, if the rows are trees laid out depth first.
        """
        lengths = torch.full((len(ids),), ids.shape[1])
        rows, empty = Sequences(ids.flatten(), lengths), Sequences(ids.new_zeros(0), 0 * lengths)
        return [self.label_logits(Batch([Example("", "")] * len(ids), empty, rows, rows))[cells]]

    def tokens_at_once(self, usual: int) -> int:
        """Return how many tokens to score in one pass."""
        return usual // self.label_cost

    def allows(self, shortcut: str, check: Callable[[], bool]) -> bool:
        """Return whether a quicker way to score may be taken: if nothing is hooked, and its check has passed once."""
        if is_hooked(self):
            return False
        if shortcut not in self.shortcuts:
            with ExitStack() as stack:
                if self.precision != torch.float32:
                    stack.enter_context(self._autocast(enabled=False))
                    stack.enter_context(self.computing(torch.float32))
                try:
                    self.shortcuts[shortcut] = check()
                except Exception as error:  # an unknown architecture can fail in any way
                    if is_machine_fault(error):
                        raise
                    self.shortcuts[shortcut] = False
        return self.shortcuts[shortcut]

    @cached_property
    def shortcuts(self) -> dict[str, bool]:
        """The results of the checks that `allows` has run."""
        return {}

    def read_states(self, batch: Batch) -> list[Tensor]:
        """Return the embeddings and each layer's states at the sources, which are of one length: (rows, length, any).

        A decoder-only model reads the inputs after the source.
        """
        raise InputError("This model has no state for each word.")

    def read_attention(self, batch: Batch) -> dict[str, list[Tensor]]:
        """Return each layer's weights of `encoder`, `decoder` or `cross` attention: (rows, heads, queries, keys).

        The sources are of one length, and so are the labels.
        """
        raise InputError("This model has no attention that headstart knows of. Put a hook on its `module`.")

    def own_module(self) -> nn.Module:
        """Return the module that a user looks into: the network, or the one that it wraps."""
        return self

    def prepare(self, batch: Batch) -> None:
        """Do once, for a whole split, what would be slow step by step."""

    def decoding_costs(self, batch: Batch) -> list[int]:
        """Return how many tokens each row counts for when rows are grouped for decoding."""
        return batch.source.lengths.tolist()

    def max_labels(self, source_length: int) -> int | None:
        """Return how many labels fit beside a source of this length, or None if there is no limit."""
        return self.max_positions if self.max_positions is None or source_length <= self.max_positions else 0

    @contextmanager
    def computing(self, precision: torch.dtype | None = None) -> Iterator[None]:
        """Enclose work during which the weights stay the same, so that they are cast only once.

        Work without gradients is in float32 unless `precision` is given, since bf16 changes close predictions.
        """
        before, nested = self.precision, self._is_computing
        self._is_computing = True
        self.precision = precision or (
            before if torch.is_grad_enabled() or self.stored_in_bf16 else torch.float32
        )
        try:
            with self._computing():
                yield
        finally:
            self.precision, self._is_computing = before, nested

    @contextmanager
    def _computing(self) -> Iterator[None]:
        with (
            full_float32(),
            without_cudnn_attention(),
            self._deterministic(),
            self._autocast(enabled=True),
            self._widened(),
        ):
            yield

    def _widened(self) -> AbstractContextManager[object]:
        if not self.has_narrow_weights or (self.stored_in_bf16 and self.precision == torch.bfloat16):
            return nullcontext()
        return Widened([*self.parameters(), *self.buffers()])

    def _deterministic(self) -> AbstractContextManager[object]:
        if self.device.type != "cuda":
            return nullcontext()
        return deterministic(warn_only=not self.has_deterministic_kernels)

    def _autocast(self, enabled: bool) -> AbstractContextManager[object]:
        if self.precision == torch.float32:
            return nullcontext()
        return torch.autocast(self.device.type, self.precision, enabled=enabled)

    def tensors(self) -> dict[str, Tensor]:
        """Return the weights to save, by name. A tied matrix appears once."""
        distinct = {name for name, _ in (*self.named_parameters(), *self.named_buffers())} - self.unsaved
        return {name: tensor for name, tensor in self.state_dict().items() if name in distinct}

    def feature_identity(self) -> object:
        """Return all that decides the network's frozen features, as JSON values. None if it has none."""
        return None

    def layer_weights(self) -> list[float] | None:
        """Return the learned share of each frozen layer. None without frozen features."""
        return None
