"""Each file's saved result, so that a search continues where it stopped."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ValidationError

from headstart.corpus.scan import Counts, SearchSettings, scan
from headstart.files.corpus import CorpusFile
from headstart.files.markup import has_markup
from headstart.infra.downloads import file_sha256
from headstart.infra.errors import HeadstartError, InputError
from headstart.infra.executors import stop_requests
from headstart.infra.storage import replacing, write_text

FORMAT_VERSION = 1  # raise it whenever the same file would be counted differently


class Method(BaseModel):
    """What must be the same for counts to be added together."""

    format_version: int
    parser: str
    settings: SearchSettings

    def flat(self) -> dict[str, object]:
        """Return the versions and the settings in one table."""
        return self.model_dump(exclude={"settings"}) | self.settings.model_dump()


class FileResult(BaseModel):
    """The saved counts of one file, and what identifies the file."""

    path: str
    size: int
    modified_ns: int
    sha256: str
    method: Method
    counts: Counts
    first_broken_line: int | None
    cut: str | None = None  # why a result of version 0.2 counts only part of its file
    pairs_sha256: str | None = None
    raw: bool = True  # version 0.2 counted markup as text


@dataclass(frozen=True)
class Part:
    """One file's share of a search."""

    source: Path
    folder: Path
    method: Method

    @property
    def result_file(self) -> Path:
        """Where the counts are saved."""
        place = hashlib.sha256(bytes(self.source)).hexdigest()[:12]
        return self.folder / f"{self.source.name[:60]}-{place}.json"

    @property
    def pairs_file(self) -> Path:
        """Where the pairs are saved."""
        return self.result_file.with_suffix(".pairs.jsonl")

    def saved(self) -> FileResult | None:
        """Return the finished result, if it is whole. One for other content or settings is refused."""
        if not (self.result_file.exists() and self.pairs_file.exists()):
            return None
        result = read_result(self.result_file, self.method)
        if result.cut:
            return None
        status = self.source.stat()
        touched = status.st_mtime_ns != result.modified_ns
        if status.st_size != result.size or (touched and file_sha256(self.source) != result.sha256):
            raise InputError(
                f"{self.source} has changed since it was searched. "
                f"Delete {self.result_file} to search it again, or choose another output folder."
            )
        if result.raw and self._has_markup():
            return None
        counts, pairs = result.counts, self.pairs_file.read_bytes()
        listed = counts.candidate_pairs + counts.equivalent_pairs - counts.equivalent_candidates
        same = result.pairs_sha256 in (None, hashlib.sha256(pairs).hexdigest())
        return result if same and pairs.count(b"\n") == listed else None

    def _has_markup(self) -> bool:
        file = CorpusFile(self.source, self.method.settings.format, self.method.settings.encoding)
        return any(map(has_markup, file.sample.splitlines()))


def read_result(path: Path, method: Method) -> FileResult:
    """Read a saved result, or raise `InputError` if it is damaged or was counted by another method."""
    try:
        result = FileResult.model_validate_json(path.read_bytes())
    except ValidationError as error:
        raise InputError(
            f"{path} is damaged or from another version of headstart. Delete it to search its file again."
        ) from error
    before, now = result.method.flat(), method.flat()
    if changes := [
        f"{key} was {before[key]!r} and is now {now[key]!r}" for key in now if before[key] != now[key]
    ]:
        raise InputError(
            f"{path.parents[1]} holds a search with other settings: {'; '.join(changes)}. "
            "Restore them, or choose another output folder."
        )
    return result


def search_part(part: Part) -> None:
    """Search one file and save its pairs and counts."""
    before = part.source.stat()
    digest = file_sha256(part.source)
    file = CorpusFile(part.source, part.method.settings.format, part.method.settings.encoding)
    with (
        stop_requests() as stop,
        replacing(part.pairs_file) as temporary,
        temporary.open("w", encoding="utf-8", errors="replace", newline="") as found,
    ):
        counts = scan(file, digest, part.method.settings, found, stop)
    after = part.source.stat()
    if (before.st_size, before.st_mtime_ns) != (after.st_size, after.st_mtime_ns):
        raise HeadstartError("It changed while it was being read. Is it still downloading?")
    result = FileResult(
        path=str(part.source),
        size=before.st_size,
        modified_ns=before.st_mtime_ns,
        sha256=digest,
        method=part.method,
        counts=counts,
        first_broken_line=file.first_broken_line,
        pairs_sha256=file_sha256(part.pairs_file),
        raw=False,
    )
    write_text(part.result_file, result.model_dump_json(indent=2) + "\n")  # last, as it marks the part done
