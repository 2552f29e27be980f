"""The kinds `lstm` and `gru`."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from headstart.infra.downloads import file_sha256
from headstart.infra.errors import InputError
from headstart.infra.validation import Table
from headstart.models.features.settings import ELMO
from headstart.models.hub import HubCheckpoint
from headstart.models.kind import ModelKind, Note, Splits
from headstart.models.recurrent.methods import recurrent_in_words
from headstart.models.recurrent.settings import RecurrentSettings
from headstart.models.words.splitting import split

if TYPE_CHECKING:
    import torch

    from headstart.models.network import Network
    from headstart.models.words.tokenizer import WordTokenizer

_WORDS, _FEATURE_WIDTH, _ENCODER_BYTES = 1000, 1024, 1 << 30  # guesses, for the estimates of disk and memory
_WHOLE_WORDS = (
    "glove",
    "features",
    "copying",
    "constrained",
    "target_merges",
    "source_boundaries",
    "source_split_at",
    "target_split_at",
)


class LSTMKind(ModelKind[RecurrentSettings]):
    """An LSTM encoder-decoder, with or without frozen features."""

    Settings = RecurrentSettings
    description = "An LSTM encoder-decoder from scratch, with or without frozen features"
    path_settings = frozenset({"checkpoint", "glove", "elmo_options", "elmo_weights"})
    init_may_change = frozenset(
        {"source_dropout", "encoder_dropout", "target_dropout", "decoder_dropout", "teacher_forcing"}
    )

    def controls(self) -> dict[str, RecurrentSettings]:
        """Return the twin whose frozen encoder has random weights."""
        features = self.settings.features
        if not features or features.weights == "random":
            return super().controls()
        untrained = features.model_copy(update={"weights": "random"})
        return {"random twin": self.settings.model_copy(update={"features": untrained})} | super().controls()

    def in_words(self, origins: Mapping[str, str]) -> str:
        """Describe it for a paper."""
        return recurrent_in_words(self.settings, origins)

    def check_pretraining(self, pretrain: Table) -> None:
        """Also refuse the settings that work on a task's whole words."""
        super().check_pretraining(pretrain)
        if used := [key for key in _WHOLE_WORDS if getattr(self.settings, key)]:
            raise InputError(
                f"{used[0]} needs whole words, and a pre-trained model reads subwords. Remove one."
            )

    def check(self, splits: Splits) -> Iterator[Note]:
        """Check that the frozen encoder exists, and count the source words that GloVe has."""
        settings = self.settings
        if settings.features:
            from headstart.models.features.cache import check_features

            words = {
                word
                for rows in splits.values()
                for row in rows
                for word in split(row.source, settings.source_split_at)
            }
            yield from check_features(settings.features, self.recorded.get("features"), words)
        if settings.glove:
            from headstart.models.features.glove import read_glove

            words = {word for row in splits["train"] for word in split(row.source, settings.source_split_at)}
            found = len(read_glove(settings.glove, words, settings.embedding_size))
            message = f"GloVe has {found:,} of the {len(words):,} source words."
            yield Note("glove", "pass" if found else "fail", message)

    def origins(self) -> dict[str, str]:
        """Return the hashes of the GloVe and ELMo files, and the frozen checkpoint's commit."""
        features, found = self.settings.features, {}
        files = {"glove": self.settings.glove}
        if features and features.checkpoint == ELMO:
            files |= {"elmo_options": features.elmo_options, "elmo_weights": features.elmo_weights}
        elif features:
            found["features"] = HubCheckpoint(
                features.checkpoint, features.revision, self.recorded.get("features")
            ).origin
        local = {key: Path(name) for key, name in files.items() if name and Path(name).is_file()}
        return {key: file_sha256(path)[:16] for key, path in local.items()} | found

    def weight_bytes(self) -> int:
        """Estimate the size of the weights from the settings."""
        settings = self.settings
        size, embedding = settings.hidden_size, settings.embedding_size
        width = size * (1 + settings.bidirectional)
        decoder = settings.decoder_size or width
        encoder = 4 * width * (embedding + size + (_FEATURE_WIDTH if settings.features else 0))
        layer = encoder + 4 * decoder * (embedding + width + decoder)
        return 4 * settings.ensemble * (settings.layers * layer + _WORDS * (2 * embedding + decoder))

    def frozen_bytes(self) -> int:
        """Return the size of the frozen encoder."""
        if not (features := self.settings.features):
            return 0
        files = HubCheckpoint(features.checkpoint, features.revision, self.recorded.get("features"))
        return (features.checkpoint != ELMO and files.weight_bytes()) or _ENCODER_BYTES

    def fit_tokenizer(self, splits: Splits) -> "WordTokenizer":
        """Build the vocabularies. A word of dev is worth an entry only if it comes with a GloVe vector."""
        from headstart.models.words.tokenizer import WordTokenizer

        settings = self.settings
        return WordTokenizer.fit(
            splits["train"],
            more_sources=splits.get("dev", ()) if settings.glove else (),
            boundaries=settings.source_boundaries,
            merges=settings.target_merges,
            constrained=settings.constrained,
            source_split_at=settings.source_split_at,
            target_split_at=settings.target_split_at,
        )

    def new_network(
        self, tokenizer: "WordTokenizer", positions: int, seed: int, device: "torch.device"
    ) -> "Network":
        """Return one network, or an ensemble whose members share their frozen features."""
        from headstart.models.features.cache import FeatureCache
        from headstart.models.recurrent.ensemble import Ensemble
        from headstart.models.recurrent.network import RecurrentNetwork

        settings = self.settings
        commit = self.recorded.get("features")
        features = FeatureCache(settings.features, seed, device, commit) if settings.features else None
        members = [
            RecurrentNetwork(settings, tokenizer, positions, features) for _ in range(settings.ensemble)
        ]
        return Ensemble(members) if settings.ensemble > 1 else members[0]

    def initialise(self, network: "Network", tokenizer: "WordTokenizer", splits: Splits) -> None:
        """Copy GloVe's vectors into the embeddings, and compute the frozen features of all splits at once."""
        from headstart.models.features.glove import glove_table
        from headstart.models.recurrent.encoder import Encoder

        encoders = [module for module in network.modules() if isinstance(module, Encoder)]
        if self.settings.glove:
            table = glove_table(self.settings.glove, tokenizer.source.words, self.settings.embedding_size)
            for encoder in encoders:
                encoder.embedding.weight.data.copy_(table)
        encoders[0].prepare([row for rows in splits.values() for row in rows], splits["train"])


class GRUKind(LSTMKind):
    """The same model with GRU cells."""

    description = "The same with GRU cells"
