"""`study/`: the study as it was run, with the user's files. It is only ever read as text, and never run."""

import hashlib
import logging
import shlex
import shutil
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import count, takewhile
from pathlib import Path

from headstart.infra.downloads import file_sha256
from headstart.infra.errors import InputError
from headstart.infra.locks import file_lock
from headstart.infra.seals import digest
from headstart.infra.storage import replacing
from headstart.infra.validation import Table
from headstart.store.folder import RunKey, StudyFolder
from headstart.store.job_folder import read_record, write_record
from headstart.store.records import Record
from headstart.training.settings import EXECUTION_SETTINGS

OTHERS = "other-studies"
_RECORD, _README = ".copy.json", "README.txt"
_ABOUT = """\
This is the study as it was run, with every override applied. Opening the results runs nothing in this folder.
Running the study does run its Python files, so read them first. Then, in this folder or in a copy of it:

    headstart run {file} --out NEW-FOLDER

../methods.md names the versions and the commits that were used. Runs that this study does not name have their
studies in ../other-studies/, where those are known.

Never copied: installed packages, environment variables, hidden files that code reads (such as .env), and the
partition, account and options of [slurm].
"""
_log = logging.getLogger(__name__)


class _CopyRecord(Record):
    """`files` has the SHA-256 of each file. While they are being replaced, `before` has those of the old ones."""

    name: str
    runs: list[RunKey]
    lacks: list[str]
    files: dict[str, str]
    before: dict[str, str] = {}  # noqa: RUF012


@dataclass(frozen=True)
class StudyCopy:
    """A study that can be written to any folder.

    Attributes:
        document: Its tables, which TOML can hold.
        files: By name in the copy, where each of the user's files is now.
        lacks: A sentence for each thing that it needs and does not have.
        runs: Those that it names.
    """

    name: str
    document: Table
    files: dict[str, Path]
    lacks: list[str]
    runs: list[RunKey]

    def contents(self) -> dict[str, Path | bytes]:
        """Return all the files of its folder by name."""
        import tomlkit  # slow to import

        lacks = "".join(f"- {line}\n" for line in self.lacks)
        about = _ABOUT.format(file=shlex.quote(file := f"{self.name}.toml"))
        about += f"\nThis copy also lacks:\n{lacks}" if lacks else ""
        return {**self.files, file: tomlkit.dumps(self.document).encode(), _README: about.encode()}

    def joined(self, other: "StudyCopy") -> "StudyCopy | None":
        """Return the study that has exactly the runs of both, if they differ in their seeds, tasks or models alone."""
        default: Table = {"seeds": [0]}
        ours, theirs = default | self.document, default | other.document
        trained = [
            {key: value for key, value in each.get("train", {}).items() if key not in EXECUTION_SETTINGS}
            for each in (ours, theirs)
        ]
        tables = {
            key: (ours.get(key, {}), theirs.get(key, {}))
            for key in ("tasks", "corpora", "models", "published")
            if key in ours | theirs
        }
        shared = self.files.keys() & other.files.keys()
        if (
            sum(ours[key] != theirs[key] for key in ("seeds", "tasks", "models")) > 1
            or trained[0] != trained[1]
            or any(a[name] != b[name] for a, b in tables.values() for name in a.keys() & b.keys())
            or any(_hash(self.files[name]) != _hash(other.files[name]) for name in shared)
        ):
            return None
        seeds = list(dict.fromkeys(ours["seeds"] + theirs["seeds"]))
        return StudyCopy(
            other.name,
            ours | theirs | {"seeds": seeds} | {key: a | b for key, (a, b) in tables.items()},
            self.files | other.files,
            sorted({*self.lacks, *other.lacks}),
            sorted({*self.runs, *other.runs}),
        )


def latest_copy(out: Path) -> StudyCopy | None:
    """Return the copy of an output folder's latest study, unless it has none or that has been edited."""
    return next(filter(None, map(read_copy, takewhile(Path.exists, _places(out)))), None)


def read_copy(folder: Path) -> StudyCopy | None:
    """Return the copy in a folder, if it is whole and as it was written."""
    if not (record := _record(folder)) or (found := _found(folder, record)) != record.files:
        return None
    files = {name: folder / name for name in found if name != _README}
    with suppress(KeyError, ValueError):
        document = tomllib.loads(files.pop(f"{record.name}.toml").read_text(encoding="utf-8"))
        return StudyCopy(record.name, document, files, record.lacks, record.runs)
    return None


def keep_copy(out: Path, copy: StudyCopy) -> None:
    """Make this the copy of the latest study. The one before it is set aside if it explains other runs."""
    with file_lock(out / ".study.lock"):
        folder = next(each for each in _places(out) if _is_free(each, copy))
        if folder.name != "study":
            _log.warning("%s is your own or has been edited. The study's copy is %s.", out / "study", folder)
        if (former := read_copy(folder)) and {*former.runs} & {*StudyFolder(out).begun()} - {*copy.runs}:
            set_aside(out, former)
        _write(folder, copy)


def set_aside(out: Path, copy: StudyCopy) -> None:
    """Keep the copy of a study that is not the latest."""
    name = digest({name: _hash(each) for name, each in copy.contents().items()})[:8]
    if not (folder := out / OTHERS / name).exists():
        with replacing(folder) as new:
            _write(new, copy)


def _places(out: Path) -> Iterator[Path]:
    yield out / "study"
    yield from (out / f"study-{number}" for number in count(2))


def _is_free(folder: Path, copy: StudyCopy) -> bool:
    """Whether the copy can be written there at no loss to the user."""
    if folder.is_symlink() or not folder.is_dir():
        return not (folder.is_symlink() or folder.exists())
    if not (record := _record(folder)):
        return not any(folder.iterdir())
    found = _found(folder, record)
    edited = any(sha not in (record.files.get(name), record.before.get(name)) for name, sha in found.items())
    return not edited and not any((folder / name).exists() for name in copy.files.keys() - found.keys())


def _record(folder: Path) -> _CopyRecord | None:
    with suppress(InputError, NotADirectoryError):
        return read_record(folder / _RECORD, _CopyRecord)
    return None


def _found(folder: Path, record: _CopyRecord) -> dict[str, str]:
    """Return the hashes of the listed files that are there. A list from elsewhere cannot name a file outside."""
    paths = {name: folder.resolve() / name for name in record.before | record.files}
    return {
        name: _hash(path)
        for name, path in paths.items()
        if path.is_file() and path.resolve().is_relative_to(folder.resolve())
    }


def _write(folder: Path, copy: StudyCopy) -> None:
    """Replace file by file, since the study may be running from this very folder."""
    contents, former = copy.contents(), _record(folder)
    before = _found(folder, former) if former else {}
    files = {name: _hash(each) for name, each in contents.items()}
    record = _CopyRecord(name=copy.name, runs=sorted(copy.runs), lacks=copy.lacks, files=files)
    if record == former and before == files:
        return
    write_record(folder / _RECORD, record.model_copy(update={"before": before}))
    for name, each in contents.items():
        if before.get(name) != files[name]:
            with replacing(folder / name) as new:
                new.write_bytes(each) if isinstance(each, bytes) else shutil.copyfile(each, new)
    for name in before.keys() - files.keys():
        (folder / name).unlink()
    write_record(folder / _RECORD, record)


def _hash(file: Path | bytes) -> str:
    return hashlib.sha256(file).hexdigest() if isinstance(file, bytes) else file_sha256(file)
