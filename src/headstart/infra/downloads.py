"""Fetching files into the cache: once, whole, and checked."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from headstart.infra.errors import HeadstartError, InputError
from headstart.infra.locks import file_lock
from headstart.infra.storage import cache_folder, remove_partial_files, replacing

_log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 30


class DownloadError(HeadstartError):
    """A file could not be fetched. The message says how to supply it by hand."""


@dataclass(frozen=True, slots=True)
class Remote:
    """A file on the web, its place under the cache folder, and its checksum if one is known."""

    url: str
    name: str
    sha256: str | None = None

    @property
    def path(self) -> Path:
        return cache_folder() / self.name

    def is_cached(self) -> bool:
        return self.path.is_file() and (self.sha256 is None or file_sha256(self.path) == self.sha256)


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_url(location: str) -> bool:
    return location.startswith(("http://", "https://"))


def fetch(remotes: Sequence[Remote]) -> list[Path]:
    """The cached files, downloading those that are absent or damaged. A full cache is only read."""
    for position, remote in enumerate(remotes):
        try:
            if not remote.is_cached():
                _download(remote)
        except OSError as error:  # The errors of `requests` are among these.
            wanted = [remote, *(later for later in remotes[position + 1 :] if not later.path.is_file())]
            raise DownloadError(_explain(_cause(error), wanted)) from error
    return [remote.path for remote in remotes]


def locate(location: str | Remote) -> Path:
    """The local file for a path or a URL that a user gave."""
    source = _source(location)
    return fetch([source])[0] if isinstance(source, Remote) else source


def check_location(location: str | Remote) -> None:
    """Raise `InputError` unless `locate` can be expected to succeed. Downloads nothing."""
    source = _source(location)
    if isinstance(source, Path) or source.is_cached():
        return
    import pooch

    try:
        offered = pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS)(source.url, None, None, check_only=True)
    except OSError as error:
        raise InputError(_explain(_cause(error), [source])) from error
    if not offered:
        raise InputError(_explain("the server does not offer it", [source]))


def _source(location: str | Remote) -> Remote | Path:
    if isinstance(location, Remote):
        return location
    if is_url(location):
        try:
            name = PurePosixPath(urlsplit(location).path).name.lstrip(".") or "file"
        except ValueError as error:
            raise InputError(f"{location} is not a valid URL: {error}.") from error
        return Remote(location, f"downloads/{hashlib.sha256(location.encode()).hexdigest()[:12]}/{name}")
    path = Path(location).expanduser()
    if not path.is_file():
        raise InputError(f"There is no file {path.absolute()}. Give the path of a file, or an http(s) URL.")
    return path


def _download(remote: Remote) -> None:
    # Imported here, because commands that only score must start fast.
    import pooch

    path = remote.path
    with file_lock(path.with_name(f".{path.name}.lock")):
        if remote.is_cached():  # Another process fetched it while this one waited.
            return
        remove_partial_files(path.parent)
        _log.info("Downloading %s", remote.url)
        with replacing(path) as temporary:
            pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS, chunk_size=2**20)(remote.url, temporary, None)
            if remote.sha256 and (found := file_sha256(temporary)) != remote.sha256:
                raise OSError(f"its SHA-256 checksum is {found}, not {remote.sha256}")


def _cause(error: OSError) -> str:
    """A few words in place of the nested exceptions that `requests` prints."""
    from requests import exceptions

    if isinstance(error, exceptions.HTTPError) and error.response is not None:
        return f"the server answered {error.response.status_code} {error.response.reason}"
    if isinstance(error, exceptions.ChunkedEncodingError):
        return "the transfer was cut short"
    if isinstance(error, exceptions.SSLError):
        return "the secure connection failed"
    if isinstance(error, exceptions.ConnectionError | exceptions.Timeout):
        return "the server cannot be reached"
    return f"the cache cannot be used ({error})" if error.errno else str(error)


def _explain(cause: str, wanted: Sequence[Remote]) -> str:
    first = wanted[0]
    lines = [f"Could not download {first.url}: {cause}."]
    if first.sha256 and first.path.is_file():
        lines.append(f"The copy at {first.path} does not have the expected checksum.")
    lines.append("Try again, or fetch these files by other means and put them here:")
    lines += [f"  {remote.url}\n    -> {remote.path}" for remote in wanted]
    lines.append("HEADSTART_DATA chooses the cache folder.")
    return "\n".join(lines)
