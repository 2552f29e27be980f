"""Which of a user's files may be passed on with a study: those inside its folder that hold no secret."""

import os
import re
from collections.abc import Iterable
from importlib.util import source_from_cache
from pathlib import Path

from headstart.infra.reads import cache_folders, installed_folders
from headstart.infra.text import name_parts

MOST_BYTES = 100_000_000
_SECRET_WORDS = {"apikey", "credentials", "key", "keys", "password", "secret", "secrets", "token"}
_KEY = re.compile(rb"\b(hf_|ghp_|sk-)(?=[\w-]*\d)[\w-]{30,}|PRIVATE KEY-----")
_SHORTEST_SECRET = 8


def secrets() -> list[str]:
    """Return the values of the environment's variables that are named like `HF_TOKEN`."""
    return [
        value
        for name, value in os.environ.items()
        if _SECRET_WORDS.intersection(name_parts(name.lower())) and len(value) >= _SHORTEST_SECRET
    ]


class Project:
    """The files chosen from the folder `base`, by relative name, and a sentence for each that was left out."""

    def __init__(self, base: Path) -> None:
        self.base = base.resolve()
        self.files: dict[str, Path] = {}
        self.lacks: set[str] = set()

    def name_of(self, path: Path) -> str | None:
        """Return a path's relative name, or None if it lies or leads outside the project."""
        if not path.resolve().is_relative_to(self.base):
            return None
        plain = Path(os.path.normpath(path))  # a link keeps its own name
        return (
            (plain if plain.is_relative_to(self.base) else path.resolve()).relative_to(self.base).as_posix()
        )

    def add_named(self, path: Path) -> None:
        """Add a file that the study names. Of a folder, such as a checkpoint, add all its files or none."""
        files = [path] if not path.is_dir() else [*filter(Path.is_file, path.glob("[!.]*"))]
        names = [self.name_of(each) for each in files]
        if None in names:
            self.lacks.add(f"{path.name}, which is outside the study's folder.")
        elif sum(each.stat().st_size for each in files) > MOST_BYTES:
            self.lacks.add(f"{self.name_of(path)}, which has more than {MOST_BYTES // 10**6} MB.")
        else:
            self.files |= {str(name): each for name, each in zip(names, files, strict=True)}

    def add_read(self, paths: Iterable[Path]) -> None:
        """Add a user's code and the files that it opened, apart from what is installed and what may be secret."""
        others = [
            each for each in (*installed_folders(), *cache_folders()) if not self.base.is_relative_to(each)
        ]
        for opened in sorted(paths):
            path = Path(source_from_cache(opened)) if opened.match("__pycache__/*.*.pyc") else opened
            if path.is_file() and not any(map(path.resolve().is_relative_to, others)):
                if (name := self.name_of(path)) and name not in self.files and self._may_be_secret(path):
                    self.lacks.add(f"{name}, which may hold a secret.")
                else:
                    self.add_named(path)

    def _may_be_secret(self, path: Path) -> bool:
        names = f"/{self.name_of(path)}/{self.name_of(path.resolve())}".lower()
        if "/." in names or {*_SECRET_WORDS, "env", "pem"}.intersection(name_parts(names)):
            return True
        with path.open("rb") as file:
            data = file.read(MOST_BYTES)
        return bool(_KEY.search(data)) or any(
            os.fsencode(each) in data or each == str(path) for each in secrets()
        )
