"""Tensors on disk, as safetensors with a checksum, so that damage is found rather than trained on."""

import errno
import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from headstart.infra.errors import HeadstartError
from headstart.infra.storage import replacing
from headstart.models.network import Network


def _checksum(tensors: Mapping[str, Tensor], state: str) -> str:
    value = zlib.crc32(state.encode())
    for name in sorted(tensors):
        value = zlib.crc32(name.encode(), value)
        value = zlib.crc32(tensors[name].reshape(-1).view(torch.uint8).numpy().data, value)
    return f"{value:08x}"


def write_tensors(path: Path, tensors: Mapping[str, Tensor], state: object = None) -> None:
    """Write the tensors, and in the same file any `state` that JSON holds, so that the two never disagree."""
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    text = json.dumps(state)
    with replacing(path) as temporary:
        try:
            save_file(plain, temporary, {"state": text, "crc32": _checksum(plain, text)})
        except SafetensorError as error:
            raise OSError(
                errno.ENOSPC if "No space" in str(error) else errno.EIO, str(error), str(path)
            ) from error
        _sort_metadata(temporary)


def _sort_metadata(path: Path) -> None:
    """safetensors writes its metadata in a random order, which would give equal weights different hashes."""
    with path.open("rb+") as file:
        header = json.loads(file.read(size := int.from_bytes(file.read(8), "little")))
        header["__metadata__"] = dict(sorted(header["__metadata__"].items()))
        file.seek(8)
        file.write(json.dumps(header, separators=(",", ":"), ensure_ascii=False).encode().ljust(size))


def read_tensors(path: Path) -> tuple[dict[str, Tensor], Any]:
    """Return the tensors, on the CPU, and the state."""
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if metadata.get("crc32") == _checksum(tensors, metadata.get("state", "")):
            return tensors, json.loads(metadata["state"])
        problem = "its checksum does not match"
    except (SafetensorError, FileNotFoundError) as error:
        problem = str(error)
    raise HeadstartError(
        f"{path} is damaged: {problem}. Restore it from a backup, or delete its run's folder to train that run again."
    )


def assign(network: Network, tensors: Mapping[str, Tensor]) -> None:
    """Copy the saved tensors into the network's own."""
    own = network.tensors()
    if odd := sorted(
        name
        for name in own.keys() | tensors.keys()
        if name not in own or name not in tensors or own[name].shape != tensors[name].shape
    ):
        raise HeadstartError(
            f"The saved weights do not fit the model, for instance at {odd[0]}. Has its checkpoint changed?"
        )
    for name, tensor in own.items():
        tensor.copy_(tensors[name])
