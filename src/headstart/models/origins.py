"""What stands behind the names in a model's settings. A folder can be saved over, and a hub name moves on."""

import hashlib
from pathlib import Path

from huggingface_hub import try_to_load_from_cache

from headstart.infra.downloads import file_sha256

_READ = {".json", ".safetensors", ".bin", ".model", ".txt", ".jinja"}


def checkpoint_origin(name: str) -> str:
    """Return a hash of a checkpoint's folder, or its hub commit."""
    if Path(name).is_dir():
        hashes = [file_sha256(path) for path in sorted(Path(name).iterdir()) if path.suffix in _READ]
        return hashlib.sha256("".join(hashes).encode()).hexdigest()[:16]
    cached = try_to_load_from_cache(name, "config.json")
    return Path(cached).parent.name if isinstance(cached, str) else name
