"""A kind of model: its settings, and how it is checked, built, saved and loaded.

Built-in kinds and users' own are subclasses of the same class. A study is planned without torch, so a
built-in kind imports it only in the methods that need it.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, NamedTuple, Self, TypeVar

from headstart.infra.errors import InputError
from headstart.infra.validation import Table
from headstart.models.controls import stage_controls
from headstart.models.model import Model
from headstart.models.scoring.scores import method_name
from headstart.models.settings import ModelSettings
from headstart.tasks.example import Example

if TYPE_CHECKING:
    import torch

    from headstart.models.network import Network
    from headstart.models.neural import NeuralModel
    from headstart.models.text import TextFormat
    from headstart.models.words.subwords import BPETokenizer
    from headstart.models.words.tokenizer import WordTokenizer

S = TypeVar("S", bound=ModelSettings)
Splits = Mapping[str, Sequence[Example]]


class Note(NamedTuple):
    """The result of one check of a model against its data."""

    check: str
    status: Literal["pass", "warn", "fail"]
    message: str


class ModelKind(Generic[S]):
    """A kind of model, with one set of its settings in `self.settings`.

    A kind that is trained from scratch on whole words needs only `network`, and a `Settings` class if it
    has settings of its own.
    """

    Settings: ClassVar[type[ModelSettings]] = ModelSettings
    description: ClassVar[str] = ""
    """One line for `headstart list`."""
    caveat: ClassVar[str] = ""
    """What every table must say of the model, after its name: "is given the target's tree shape"."""
    neural: ClassVar[bool] = True
    """Whether it is a torch model, with a seed and weights. Any other kind runs once, untrained."""
    reads_target: ClassVar[bool] = False
    """Whether it is given part of the target, so that it cannot answer a bare source."""
    needs_trees: bool = False
    """Whether its examples must carry the task's trees."""
    needs_training_rows: bool = True
    """Whether its task must have the splits `train` and `dev`."""
    starts_at_random: bool = True
    """Whether the seed decides its weights before any training."""
    path_settings: ClassVar[frozenset[str]] = frozenset()
    """The settings that may name a file or folder, relative to the study file."""
    code_setting: ClassVar[str | None] = None
    """The setting that names a user's code, if one does."""
    init_may_change: ClassVar[frozenset[str]] = frozenset({"dropout"})
    """Its own settings that may differ from those of the run that `init` names."""
    unused_in_pretraining: ClassVar[frozenset[str]] = frozenset({"beam_size", "max_output_tokens"})
    """The settings that have no effect on pre-training. Models that differ only in these share one."""
    recorded: Mapping[str, str] = MappingProxyType({})
    """The origins that `pinned_to` was given."""

    def __init__(self, settings: S) -> None:
        self.settings = settings

    def pinned_to(self, origins: Mapping[str, str]) -> Self:
        """Return this kind, set to load the hub commits that a run has recorded. `origins` are the run's."""
        pinned = type(self)(self.settings)
        pinned.recorded = origins
        return pinned

    def network(self, source_size: int, target_size: int) -> "Network":
        """Return a new network for source and target vocabularies of these sizes."""
        raise InputError(f"{type(self).__name__} needs a method network(self, source_size, target_size).")

    @property
    def decoder_only(self) -> bool:
        """Whether it reads the source and the target as one sequence, and so can be trained to predict both."""
        return False

    @property
    def scoring_method(self) -> str:
        """How its models score a sentence on its own: a key of `METHODS`, or nothing if they cannot."""
        shape = "causal" if self.decoder_only else "infill"
        return method_name(shape, self.settings) if self.settings.pretrain else ""

    def check_scoring(self) -> None:
        """Raise `InputError` unless it has a `scoring_method`."""
        if not self.scoring_method:
            raise InputError(
                "This model only answers a source, and gives a sentence on its own no score. Use a language model: "
                'a checkpoint such as "EleutherAI/pythia-70m", or a model with pretrain.'
            )

    def training_settings(self, given: Table) -> Table:
        """Return the study's `[train]` settings with this kind's defaults and requirements."""
        return given

    def controls(self) -> dict[str, S]:
        """Return by role the settings of the models that it is compared with, where a study has them."""
        return stage_controls(self.settings)

    def in_words(self, origins: Mapping[str, str]) -> str:
        """Return what follows "The model is" in a paper, from the settings and a run's `origins` alone.

        Only built-in kinds are asked, since a report runs no user's code. See models/methods.py.
        """
        return f"a model of the kind {self.settings.kind}"

    def check_pretraining(self, pretrain: Table) -> None:
        """Raise `InputError` if the model cannot be pre-trained with these settings."""
        if not self.neural or self.reads_target:
            raise InputError(
                f"A model of kind {self.settings.kind!r} cannot learn from plain text. Remove pretrain."
            )
        if self.decoder_only != (pretrain["objective"] == "causal"):
            shape, fix = (
                ("a decoder-only model", '"causal"')
                if self.decoder_only
                else ("an encoder-decoder", '"span" or "denoise"')
            )
            raise InputError(f'objective = "{pretrain["objective"]}" is not for {shape}. Use {fix}.')

    def check(self, splits: Splits) -> Iterator[Note]:
        """Check the model against its data without loading weights. Raise `InputError` for a missing file."""
        yield from ()

    def origins(self) -> dict[str, str]:
        """Return the hub commit or hash behind each setting that names weights. Called after `check`."""
        return {}

    def weight_bytes(self) -> int | None:
        """Estimate the size of its saved weights, or return None if that is unknown."""
        return None

    def frozen_bytes(self) -> int | None:
        """Estimate the size of the weights that a run loads besides. With None, its runs go one at a time."""
        return 0

    def open(self) -> Model:
        """Return the model of a kind that is not `neural`."""
        raise NotImplementedError

    def build(self, splits: Splits, seed: int, device: "torch.device") -> "NeuralModel":
        """Return the model before training. Of the splits after `train` and `dev`, only lengths are used."""
        from headstart.models.hardware import seeded
        from headstart.models.neural import NeuralModel, with_slack

        tokenizer = self.fit_tokenizer(splits)
        lengths = tokenizer.longest([row for rows in splits.values() for row in rows])
        positions, limit = with_slack(max(lengths)), self.settings.max_output_tokens or with_slack(lengths[1])
        with seeded(seed):
            network = self.new_network(tokenizer, positions, seed, device)
            self.initialise(network, tokenizer, splits)
        return NeuralModel(self.settings, tokenizer, network.to(device), limit, seed, positions)

    def build_for_text(
        self, vocabulary: Callable[[], "BPETokenizer"], positions: int, seed: int, device: "torch.device"
    ) -> tuple["NeuralModel", "TextFormat"]:
        """Return the model before pre-training, and how it reads text. `vocabulary` learns one from the corpus."""
        from headstart.models.hardware import seeded
        from headstart.models.neural import NeuralModel

        tokenizer = vocabulary()
        tokenizer.decoder_only = self.decoder_only
        with seeded(seed):
            network = self.new_network(tokenizer, positions, seed, device)
        model = NeuralModel(self.settings, tokenizer, network.to(device), positions, seed, positions)
        return model, tokenizer.text_format()

    def fit_tokenizer(self, splits: Splits) -> "WordTokenizer":
        """Build the vocabularies."""
        from headstart.models.words.tokenizer import WordTokenizer

        return WordTokenizer.fit(splits["train"])

    def new_network(
        self, tokenizer: "WordTokenizer", positions: int, seed: int, device: "torch.device"
    ) -> "Network":
        """Return a network with random weights. `positions` is the size for a table of positions."""
        from headstart.models.network import Network
        from headstart.models.seq2seq import Seq2Seq, check_shapes

        network: Any = self.network(len(tokenizer.source), len(tokenizer.target))
        if not isinstance(network, Network):
            raise InputError(
                f"{type(self).__name__}.network returned {type(network).__name__}. "
                "It must return an instance of a subclass of headstart.Seq2Seq."
            )
        if isinstance(network, Seq2Seq):
            check_shapes(network, len(tokenizer.target))
        return network

    def initialise(self, network: "Network", tokenizer: "WordTokenizer", splits: Splits) -> None:
        """Give a new network any first weights that come from outside. Loading does not call this."""

    def prompts(self, model: "NeuralModel") -> dict[str, str]:
        """Return by marker the exact prompt of a model that has one, for the run's record."""
        return {}

    def save(self, model: "NeuralModel", folder: Path) -> None:
        """Write the model to a folder."""
        from headstart.models.saving import write_model

        write_model(model, folder)

    def load(self, folder: Path, device: "torch.device") -> "NeuralModel":
        """Return the model that `save` wrote."""
        from headstart.models.hardware import seeded
        from headstart.models.saving import SavedModel
        from headstart.models.words.subwords import FILE, BPETokenizer
        from headstart.models.words.tokenizer import WordTokenizer

        saved = SavedModel(folder)
        tokenizer = (BPETokenizer if (folder / FILE).exists() else WordTokenizer).load(folder)
        with seeded(saved.seed):
            network = self.new_network(tokenizer, saved.positions or 0, saved.seed, device)
        return saved.restore(self.settings, tokenizer, network, device)

    def export(self, folder: Path, out: Path, languages: Sequence[str], device: str = "cpu") -> None:
        """Write the model saved in `folder` for plain transformers."""
        raise InputError(
            f"transformers has no class for a model of kind {self.settings.kind!r}. Use it with `headstart predict`."
        )
