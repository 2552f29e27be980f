"""Finding, identifying and loading a Hugging Face checkpoint, for fine-tuning and for frozen features alike.

transformers takes seconds to import, and neither planning a study nor reading cached features needs it.
So it is imported where it is used.
"""

import copy
import hashlib
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from headstart.infra.downloads import file_sha256
from headstart.infra.errors import InputError
from headstart.models.hub_files import ONLY_ADAPTERS, Files, hub_bytes

_COMMIT = re.compile("[0-9a-f]{40}")
_HASHED_SUFFIXES = {".json", ".safetensors", ".bin", ".model", ".txt", ".jinja"}
_SAFETENSORS = ("model.safetensors", "model.safetensors.index.json")
_CACHE_ONLY = {"local_files_only": True}
_NO_CONVERSION = "DISABLE_SAFETENSORS_CONVERSION"


class HubCheckpoint:
    """A folder written by `save_pretrained`, or one commit of a hub repository. Its own code is never run.

    Args:
        name: The folder, or the repository's name.
        revision: A branch, tag or commit of the repository. By default, `main`.
        recorded: The `origin` that a run has recorded. If it is a commit, that commit is what loads.
    """

    def __init__(self, name: str | Path, revision: str | None = None, recorded: str | None = None) -> None:
        folder = Path(name).expanduser()
        self.folder = folder.absolute() if folder.is_dir() else None
        self.name = str(self.folder or name)
        if self.folder and revision:
            raise InputError(f"revision is for a name on the hub, and {self.name} is a folder. Remove it.")
        self._revision = recorded if recorded and _COMMIT.fullmatch(recorded) else revision

    @cached_property
    def commit(self) -> str | None:
        """The hub commit, or None for a folder. A branch means the commit on this machine, if there is one."""
        if self.folder:
            return None
        from huggingface_hub import hf_hub_download

        files = Files(self.name, self._revision)
        try:
            config = files.local("config.json") or hf_hub_download(
                self.name, "config.json", revision=self._revision
            )
        except Exception as error:  # The hub's client raises its own errors and those of its HTTP library.
            version = f" at revision {self._revision!r}" if self._revision else ""
            raise InputError(
                f"Cannot load the checkpoint {self.name!r}{version}: {files.explain(error)}"
            ) from error
        return Path(config).parent.name  # .../snapshots/COMMIT/config.json

    @cached_property
    def _files(self) -> Files:
        return Files(self.name, self.commit)

    @cached_property
    def origin(self) -> str:
        """What identifies the checkpoint in a run's record: its commit, or a hash of its folder."""
        if not self.folder:
            return str(self.commit)
        files = [path for path in sorted(self.folder.iterdir()) if path.suffix in _HASHED_SUFFIXES]
        return hashlib.sha256("".join(map(file_sha256, files)).encode()).hexdigest()[:16]

    @cached_property
    def config(self) -> Any:
        """The model's configuration."""
        if self.folder and not (self.folder / "config.json").is_file():
            adapters = self._files.local("adapter_config.json")
            fix = ONLY_ADAPTERS if adapters else "Give a folder written by save_pretrained."
            raise InputError(f"{self.folder} has no config.json. {fix}")
        return self._load("AutoConfig")

    @cached_property
    def tokenizer(self) -> Any:
        """The checkpoint's own tokenizer."""
        tokenizer = self._load("AutoTokenizer", _has_vocabulary, config=self.config)
        if not _has_vocabulary(tokenizer):
            raise InputError(
                f"The checkpoint {self.name!r} has no tokenizer. Add it with tokenizer.save_pretrained."
            )
        return tokenizer

    def end_ids(self) -> set[int]:
        """Return the end tokens that the model's configuration and its generation settings name."""
        import transformers

        configs = [self.config, self.config.get_text_config()]
        if not self._files.local_weights() or self._files.size("generation_config.json"):
            with suppress(OSError), quietly():  # some checkpoints have no generation settings
                configs.append(transformers.GenerationConfig.from_pretrained(self.name, revision=self.commit))
        named = (getattr(config, "eos_token_id", None) for config in configs)
        return {
            token
            for each in named
            if each is not None
            for token in (each if isinstance(each, list) else [each])
        }

    def load_model(self, auto_class: str, *, unused: str | None = None, **options: Any) -> Any:
        """Return the model, by default with its weights in float32, and refuse a checkpoint that lacks some of them.

        Args:
            auto_class: The name of a class of transformers, such as `AutoModel`.
            unused: Weights with this in their name may be absent.
            options: Passed to `from_pretrained`.
        """
        import torch

        with torch.random.fork_rng(devices=[]):
            model, report = self._load(auto_class, output_loading_info=True, **PLAIN_MODULES | options)
        absent = set(report["missing_keys"]) & set(dict(model.named_parameters()))
        if missing := sorted(name for name in absent if not (unused and unused in name)):
            raise InputError(
                f"The checkpoint {self.name!r} lacks {len(missing)} of the model's weights, such as {missing[0]}, "
                "so they would be random. Use a complete checkpoint."
            )
        return model

    def random_model(self, auto_class: str, **changes: int) -> Any:
        """Return the model with these changes to its configuration, and weights from torch's global generator."""
        import torch
        import transformers

        config = copy.deepcopy(self.config)
        config.update(changes)
        with self._reading():
            return getattr(transformers, auto_class).from_config(
                config, dtype=torch.float32, trust_remote_code=False
            )

    def has_safetensors(self) -> bool:
        """Return whether the weights are in the safetensors format, without downloading them."""
        from huggingface_hub import file_exists

        if (found := any(map(self._files.local, _SAFETENSORS))) or self.folder:
            return found
        with self._reading():
            return any(file_exists(self.name, file, revision=self.commit) for file in _SAFETENSORS)

    def weight_bytes(self) -> int | None:
        """Return the size of the weights in float32 without downloading them, or None if it cannot be learned."""
        files = Files(self.name, self._revision)
        return files.float32_bytes() if self.folder else hub_bytes(files)

    def _load(
        self, class_name: str, usable: Callable[[Any], bool] = lambda _: True, /, **options: Any
    ) -> Any:
        """Try the cache first. Weights are fetched last, so without them it may lack optional files too."""
        import transformers

        load = partial(
            getattr(transformers, class_name).from_pretrained,
            self.name,
            revision=self.commit,
            trust_remote_code=False,
            **options,
        )
        with self._reading():
            if not self.folder and self._files.local_weights():
                # A model's class looks for adapters with options of its own.
                more = {"adapter_kwargs": _CACHE_ONLY} if class_name.startswith("AutoModel") else {}
                with suppress(Exception):
                    if usable(found := load(**_CACHE_ONLY, **more)):
                        return found
            return load()

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """Turn the many unrelated errors of transformers and the hub's client into one message."""
        files = self._files
        try:
            with quietly(), _without_conversion():
                yield
        except Exception as error:
            raise InputError(f"Cannot load the checkpoint {self.name!r}: {files.explain(error)}") from error


def most_positions(module: Any) -> int | None:
    """Return how many tokens the model reads at most. RoBERTa counts its positions from after the padding's."""
    table = getattr(getattr(module.base_model, "embeddings", None), "position_embeddings", None)
    most = getattr(module.config, "max_position_embeddings", None)
    padding = getattr(table, "padding_idx", None)
    return most if most is None or padding is None else int(most - padding - 1)


def _has_vocabulary(tokenizer: Any) -> bool:
    """Without tokenizer files, transformers makes one that reads every word as unknown."""
    return len(tokenizer) > len(tokenizer.added_tokens_decoder) + 1


PLAIN_MODULES = {"dtype": "float32", "use_kernels": False}
"""Options for `from_pretrained`. By default it would download kernels from the hub and run them on a GPU."""


@contextmanager
def quietly() -> Iterator[None]:
    """Hide the notices and progress bars of transformers. Downloads still show theirs."""
    from transformers.utils import logging

    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    hook = logging.set_tqdm_hook(lambda make, args, kwargs: make(*args, **kwargs | {"disable": True}))
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        logging.set_tqdm_hook(hook)


@contextmanager
def _without_conversion() -> Iterator[None]:
    """Keep transformers from converting `.bin` weights, which downloads them again and may open a pull request."""
    before = os.environ.get(_NO_CONVERSION)
    os.environ[_NO_CONVERSION] = "1"
    try:
        yield
    finally:
        del os.environ[_NO_CONVERSION]
        if before is not None:
            os.environ[_NO_CONVERSION] = before
