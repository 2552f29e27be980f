"""A checkpoint's files in a folder, in the cache or on the hub, and why the hub may not supply them."""

import json
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from headstart.infra.errors import first_line

_WEIGHTS = ("model.safetensors", "pytorch_model.bin")
_INDEX = ".index.json"
ONLY_ADAPTERS = (
    "It holds only adapters. Merge them into their base model with peft's merge_and_unload, and give the "
    "folder that save_pretrained writes."
)


@dataclass(frozen=True)
class Files:
    """The files of a folder, or of one revision of a repository. Nothing here adds to the cache or waits long."""

    name: str
    revision: str | None

    def local(self, file: str) -> Path | None:
        """Return the file's path, if it is on this machine."""
        if Path(self.name).is_dir():
            return path if (path := Path(self.name, file)).is_file() else None
        from huggingface_hub import try_to_load_from_cache

        cached = try_to_load_from_cache(self.name, file, revision=self.revision)
        return Path(cached) if isinstance(cached, str) else None

    def size(self, file: str) -> int | None:
        """Return the file's size. None if there is no such file, or the hub does not answer at once."""
        with suppress(Exception):
            return self._size(file)
        return None

    def local_weights(self) -> Path | None:
        """Return the file of weights, or the index of their shards, if it is on this machine."""
        paths = (self.local(file + ending) for file in _WEIGHTS for ending in ("", _INDEX))
        return next(filter(None, paths), None)

    def float32_bytes(self) -> int | None:
        """Return the size that the weights have in float32, or None if it cannot be learned."""
        with suppress(Exception):  # no such model, no network, or damaged files
            config = self._json("config.json")
            widening = (
                2 if (config.get("dtype") or config.get("torch_dtype")) in ("bfloat16", "float16") else 1
            )
            for file in sorted(
                _WEIGHTS, key=lambda each: not (self.local(each) or self.local(each + _INDEX))
            ):
                if not self.local(file + _INDEX) and (size := self.size(file)):
                    return widening * size
                if self.size(file + _INDEX):
                    return widening * int(self._json(file + _INDEX)["metadata"]["total_size"])
        return None

    def explain(self, error: Exception) -> str:
        """Return the cause of a failure to load, with its fix."""
        from huggingface_hub import errors

        if cause := _refusal(error):
            return cause
        try:  # transformers reports weights that the hub refuses as absent
            self._size(_WEIGHTS[0])
        except Exception as refused:
            if cause := _refusal(refused):
                return cause
        if self.size("adapter_config.json") and not self.size("config.json"):
            return ONLY_ADAPTERS
        if any(isinstance(each, errors.LocalEntryNotFoundError) for each in (error, error.__cause__)):
            return (
                "It is not a folder or in the cache, and the Hugging Face hub cannot be reached. Check your network "
                "and HF_HUB_OFFLINE, or give the path of a folder written by save_pretrained."
            )
        return first_line(error)

    def _size(self, file: str) -> int | None:
        from huggingface_hub import get_hf_file_metadata, hf_hub_url, try_to_load_from_cache

        if path := self.local(file):
            return path.stat().st_size
        # The cache also knows of files that the repository lacks.
        if Path(self.name).is_dir() or try_to_load_from_cache(self.name, file, revision=self.revision):
            return None
        return get_hf_file_metadata(hf_hub_url(self.name, file, revision=self.revision), timeout=2).size

    def _json(self, file: str) -> Any:
        from huggingface_hub import hf_hub_download

        if not self.size(file):
            raise FileNotFoundError(file)
        with TemporaryDirectory() as scratch:  # a configuration in the cache would fix the branch's commit
            path = self.local(file) or hf_hub_download(
                self.name, file, revision=self.revision, cache_dir=scratch
            )
            return json.loads(Path(path).read_bytes())


def _refusal(error: BaseException) -> str:
    """Return what the hub answered, if that caused the error."""
    from huggingface_hub import errors

    status = getattr(getattr(error, "response", None), "status_code", 0)
    if isinstance(error, errors.GatedRepoError):
        return "It is gated. Accept its terms on its page of the hub, and log in with `hf auth login`."
    if isinstance(error, errors.RepositoryNotFoundError | errors.HFValidationError) or status == 401:
        return (
            "It is not a folder, and the Hugging Face hub shows no such model. Check its spelling. "
            "If it is private, log in with `hf auth login`."
        )
    if isinstance(error, errors.RevisionNotFoundError):
        return "The repository has no such branch, tag or commit. Correct revision."
    if status == 429:
        return "The hub's rate limit was reached. Try again later, or log in with `hf auth login`."
    if status >= 500:
        return f"The hub answered with the error {status}. Try again later."
    return _refusal(error.__cause__) if error.__cause__ else ""


hub_bytes = cache(Files.float32_bytes)
"""Asks the hub once for all the runs of a model."""
