"""A recurrent model as a paper describes it."""

from collections.abc import Mapping

from headstart.infra.text import code_span, listed
from headstart.models.features.settings import ELMO, FeatureSettings
from headstart.models.methods import checkpoint_in_words
from headstart.models.recurrent.settings import RecurrentSettings

_CELLS = {"lstm": "an LSTM encoder-decoder [@hochreiter1997]", "gru": "a GRU encoder-decoder [@cho2014]"}
_ATTENTION = {
    "none": "no attention",
    "content": "additive attention [@bahdanau2015]",
    "bilinear": "bilinear attention [@luong2015]",
    "location": "location-based attention [@luong2015]",
}


def recurrent_in_words(settings: RecurrentSettings, origins: Mapping[str, str]) -> str:
    """Return what follows "The model is"."""
    parts = [
        f"a depth of {settings.layers}",
        f"{settings.hidden_size} hidden units{' in each direction of the encoder' * settings.bidirectional}",
        settings.decoder_size and f"{settings.decoder_size} in the decoder",
        f"embeddings of width {settings.embedding_size}",
        _ATTENTION[settings.attention],
        settings.glove and "GloVe vectors [@pennington2014] as the first source embeddings",
        settings.copying and "copying [@jia2016]",
        settings.constrained and "a search that keeps to constraints found in the training rows",
        settings.source_split_at and f"source words split at {code_span(settings.source_split_at)}",
        settings.target_split_at and f"target words split at {code_span(settings.target_split_at)}",
        settings.target_merges and f"{settings.target_merges} merges of target words",
        settings.teacher_forcing < 1 and f"teacher forcing at a rate of {settings.teacher_forcing:g}",
        settings.ensemble > 1 and f"the mean prediction of {settings.ensemble} such networks",
        settings.features and _features(settings.features, origins),
    ]
    return f"{_CELLS[settings.kind]} with {listed((each for each in parts if isinstance(each, str)), most=len(parts))}"


def _features(features: FeatureSettings, origins: Mapping[str, str]) -> str:
    name = (
        "ELMo"
        if features.checkpoint == ELMO
        else checkpoint_in_words(features.checkpoint, origins.get("features"))
    )
    random = "a randomly initialised " * (features.weights == "random")
    noise = f" (in training, one of {features.dropout_draws} draws with its dropout on)" * bool(
        features.dropout_draws
    )
    return f"a learned mix [@peters2018; @koch2018] of the frozen layers of {random}{name} as further input{noise}"
