"""What stands behind the names in a model's settings. A folder can be saved over, and a hub name moves on."""

import hashlib
from pathlib import Path

from huggingface_hub import try_to_load_from_cache

from headstart.infra.downloads import file_sha256
from headstart.models.features.settings import ELMO
from headstart.models.settings import ModelSettings, PretrainedSettings, RecurrentSettings

_READ = {".json", ".safetensors", ".bin", ".model", ".txt", ".jinja"}


def origins(settings: ModelSettings) -> dict[str, str]:
    """Setting -> a hash of its files, or its hub commit. Call it once the checkpoint has been checked."""
    checkpoints: dict[str, str] = {}
    files: dict[str, str | None] = {}
    if isinstance(settings, PretrainedSettings):
        checkpoints["checkpoint"] = settings.checkpoint
    elif isinstance(settings, RecurrentSettings):
        files["glove"] = settings.glove
        if (features := settings.features) and features.checkpoint != ELMO:
            checkpoints["features"] = features.checkpoint
        elif features:
            files |= {"elmo_options": features.elmo_options, "elmo_weights": features.elmo_weights}
    found = {
        key: file_sha256(Path(name))[:16] for key, name in files.items() if name and Path(name).is_file()
    }
    return found | {key: _checkpoint(name) for key, name in checkpoints.items()}


def _checkpoint(name: str) -> str:
    if Path(name).is_dir():
        hashes = [file_sha256(path) for path in sorted(Path(name).iterdir()) if path.suffix in _READ]
        return hashlib.sha256("".join(hashes).encode()).hexdigest()[:16]
    cached = try_to_load_from_cache(name, "config.json")
    return Path(cached).parent.name if isinstance(cached, str) else name
