"""Finding, checking and reading ELMo's options and weights."""

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from pydantic import ValidationError
from torch import Tensor

from headstart.infra.downloads import Remote, check_location, file_sha256, is_url, locate
from headstart.infra.errors import InputError
from headstart.models.features.elmo import Elmo, ElmoOptions, character_ids, weight_shapes
from headstart.models.features.encoder import Encoder, merged
from headstart.models.features.settings import FeatureSettings

BASE_URL = "https://s3-us-west-2.amazonaws.com/allennlp/models/elmo"
_ORIGINAL = "2x4096_512_2048cnn_2xhighway"


def _official(part: str) -> Remote:
    file = f"elmo_{_ORIGINAL}_{part}"
    return Remote(f"{BASE_URL}/{_ORIGINAL}/{file}", f"elmo/{file}")


class ElmoFiles:
    """ELMo as a frozen encoder: the files that the settings name, or else those of the original model."""

    def __init__(self, settings: FeatureSettings) -> None:
        self._options_file = settings.elmo_options or _official("options.json")
        self._weights_file = settings.elmo_weights or _official("weights.hdf5")
        self._pretrained = settings.weights == "pretrained"
        self._first_layer = 1 if settings.embedding_layer is False else 0

    @cached_property
    def _options(self) -> ElmoOptions:
        return read_options(locate(self._options_file))

    def check(self) -> None:
        """Refuse files that are missing or do not fit each other, without downloading weights."""
        check_location(self._options_file)
        options = self._options
        if self._pretrained:
            _h5py()
            check_location(self._weights_file)
            if isinstance(self._weights_file, str) and not is_url(self._weights_file):
                with _open_weights(locate(self._weights_file), options):
                    pass

    def merged_words(self, words: Iterable[str]) -> list[list[str]]:
        """Return the groups of words that differ only after the last character that ELMo reads."""
        return merged(words, lambda word: character_ids(word, self._options.characters))

    def identity(self) -> Mapping[str, str]:
        """Return the options and the hash of the weights."""
        identity = {"options": self._options.model_dump_json()}
        if self._pretrained:
            identity["weights"] = file_sha256(locate(self._weights_file))
        return identity

    def shape(self) -> tuple[int, int]:
        """Return the number of layers that are mixed, and their width."""
        return self._options.layers + 1 - self._first_layer, 2 * self._options.projection

    def load(self, device: torch.device, dropout: bool = False) -> Encoder:
        """Load the weights, or draw random ones, and return the encoder, which has no dropout."""
        options = self._options
        weights = (
            read_weights(locate(self._weights_file), options) if self._pretrained else random_weights(options)
        )
        elmo = Elmo(options, {name: array.to(device) for name, array in weights.items()})
        return lambda sentences: [features[:, self._first_layer :] for features in elmo(sentences)[0]]


def read_options(path: Path) -> ElmoOptions:
    """Read ELMo's `options.json`."""
    try:
        return ElmoOptions.model_validate_json(path.read_bytes())
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"])) or "content"
        raise InputError(f"{path} is not an ELMo options file ({place}: {fault['msg']}).") from error


def read_weights(path: Path, options: ElmoOptions) -> dict[str, Tensor]:
    """Read ELMo's HDF5 file, and return its arrays by name."""
    with _open_weights(path, options) as file:
        return {name: torch.from_numpy(file[name][...]).float() for name in weight_shapes(options)}


def random_weights(options: ElmoOptions) -> dict[str, Tensor]:
    """Draw random weights: zero biases, and matrices of variance 1 / inputs, which keep their input's scale."""
    weights = {}
    for name, shape in weight_shapes(options).items():
        inputs = 1 if name == "char_embed" else math.prod(shape[:-1])
        weights[name] = torch.zeros(shape) if len(shape) == 1 else torch.randn(shape) / math.sqrt(inputs)
    return weights


@contextmanager
def _open_weights(path: Path, options: ElmoOptions) -> Iterator[Any]:
    """Open the HDF5 file, and check that it holds exactly the network that the options describe."""
    h5py = _h5py()
    expected = weight_shapes(options)
    try:
        with h5py.File(path, "r", locking=False) as file:
            names: list[str] = []
            file.visit(names.append)
            found = {name: file[name].shape for name in names if isinstance(file[name], h5py.Dataset)}
            for name in [*expected, *(name for name in found if name.startswith(("CNN", "RNN")))]:
                if found.get(name) != expected.get(name):
                    raise InputError(
                        f"{path} does not fit the ELMo options: {name} is {found.get(name, 'absent')}, and "
                        f"should be {expected.get(name, 'absent')}. Give the two files of one model."
                    )
            yield file
    except OSError as error:
        raise InputError(f"{path} is not a readable HDF5 file of ELMo weights: {error}") from error


def _h5py() -> ModuleType:
    try:
        import h5py
    except ImportError as error:
        raise InputError("Reading ELMo's weights needs h5py: pip install 'headstart[elmo]'") from error
    module: ModuleType = h5py
    return module
