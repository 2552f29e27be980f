"""A folder that is written once lists the SHA-256 of its files, so that damage is found before it is used."""

import hashlib
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from headstart.infra.downloads import file_sha256
from headstart.infra.storage import replacing, write_json

SEAL = ".sha256.json"


def digest(value: object) -> str:
    """Return a short hash of a value that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


@contextmanager
def sealing(folder: Path) -> Iterator[Path]:
    """Yield a new folder to fill. Only when it is complete does it take the place of `folder`."""
    with replacing(folder) as new:
        new.mkdir()
        yield new
        files = sorted(path for path in new.rglob("*") if path.is_file())
        write_json(new / SEAL, {path.relative_to(new).as_posix(): file_sha256(path) for path in files})
        shutil.rmtree(folder, ignore_errors=True)


def damaged_file(folder: Path) -> Path | None:
    """Return a file that is not as it was written, or None. Without a readable list, that is the list itself."""
    try:
        listed = {folder / name: sha for name, sha in dict(json.loads((folder / SEAL).read_bytes())).items()}
    except (OSError, ValueError, TypeError):
        return folder / SEAL
    return next((path for path in listed if not path.is_file() or file_sha256(path) != listed[path]), None)
