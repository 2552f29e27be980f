"""Downloading files into the cache, with checksums and progress."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from headstart.infra.errors import HeadstartError, InputError
from headstart.infra.locks import file_lock
from headstart.infra.progress import progress
from headstart.infra.storage import cache_folder, remove_partial_files, replacing, write_text

_log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 30
_RETRIES, _BACKOFF_SECONDS = 4, 0.5
_PASSING = (408, 429, 500, 502, 503, 504)


class DownloadError(HeadstartError):
    """A file could not be fetched. The message says how to supply it by hand."""


@dataclass(frozen=True, slots=True)
class Remote:
    """A file on the web.

    Attributes:
        name: Its path under the cache folder.
        sha256: Its checksum, if that is known. Otherwise the first download's is recorded, and used from then on.
    """

    url: str
    name: str
    sha256: str | None = None

    @property
    def path(self) -> Path:
        """Where the file is kept."""
        return cache_folder() / self.name

    @property
    def checksum_file(self) -> Path:
        """Where the checksum of the first download is recorded, in the format of `sha256sum`."""
        return self.path.with_name(f"{self.path.name}.sha256")

    def expected_sha256(self) -> str | None:
        """Return the known checksum, or else the recorded one, or None."""
        if self.sha256 or not self.checksum_file.is_file():
            return self.sha256
        return self.checksum_file.read_text(encoding="utf-8", errors="replace").partition(" ")[0].strip()

    def is_cached(self) -> bool:
        """Return whether the file is in the cache and has the expected checksum."""
        if not self.path.is_file():
            return False
        expected = self.expected_sha256()
        return expected is None or file_sha256(self.path) == expected


def file_sha256(path: Path) -> str:
    """Return a file's SHA-256 checksum in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_url(location: str) -> bool:
    """Return whether `location` is a web address rather than a path."""
    return location.startswith(("http://", "https://"))


def fetch(remotes: Sequence[Remote]) -> list[Path]:
    """Return the files' paths in the cache, after downloading those that are absent or damaged."""
    for position, remote in enumerate(remotes):
        try:
            if not remote.is_cached():
                _download(remote)
        except OSError as error:  # The errors of `requests` are among these.
            wanted = [remote, *(later for later in remotes[position + 1 :] if not later.path.is_file())]
            raise DownloadError(_explain(_cause(error), wanted)) from error
    return [remote.path for remote in remotes]


def locate(location: str | Remote) -> Path:
    """Return the local file for a path or a URL, downloading it if needed."""
    source = _source(location)
    return fetch([source])[0] if isinstance(source, Remote) else source


def check_location(location: str | Remote) -> None:
    """Raise `InputError` unless `locate` can be expected to succeed. Downloads nothing."""
    source = _source(location)
    if isinstance(source, Path) or source.is_cached():
        return
    import requests

    try:
        response = requests.head(source.url, timeout=_TIMEOUT_SECONDS, allow_redirects=True)
    except OSError as error:
        raise InputError(_explain(_cause(error), [source])) from error
    if response.status_code != requests.codes.ok:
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
    path = remote.path
    with file_lock(path.with_name(f".{path.name}.lock")):
        if remote.is_cached():  # Another process fetched it while this one waited.
            return
        remove_partial_files(path.parent)
        _log.info("Downloading %s", remote.url)
        with replacing(path) as temporary:
            _transfer(remote.url, temporary, path.name)
            found, expected = file_sha256(temporary), remote.expected_sha256()
            if expected is None:
                write_text(remote.checksum_file, f"{found}  {path.name}\n")
            elif found != expected:
                raise OSError(f"its SHA-256 checksum is {found}, not {expected}")


def _transfer(url: str, path: Path, label: str) -> None:
    """Fetch the file. After a failure that may pass, ask for the part that is missing."""
    import requests  # slow to import, and most commands download nothing
    from urllib3.util import Retry

    retry, version = Retry(_RETRIES, backoff_factor=_BACKOFF_SECONDS), ""
    with path.open("wb") as file:
        while True:
            # A range of a compressed transfer is not that of the file.
            headers = {"Accept-Encoding": "identity"}
            headers |= (
                {"Range": f"bytes={file.tell()}-", "If-Range": version} if version and file.tell() else {}
            )
            try:
                with requests.get(url, headers=headers, stream=True, timeout=_TIMEOUT_SECONDS) as response:
                    response.raise_for_status()
                    if response.status_code != requests.codes.partial_content:
                        file.truncate(file.seek(0))
                        version = response.headers.get("ETag") or response.headers.get("Last-Modified", "")
                    length = response.headers.get("Content-Length", "")
                    if "Content-Encoding" in response.headers:
                        length = version = ""
                    total = file.tell() + int(length) if length.isdecimal() else None
                    with progress(label, total, file.tell(), in_bytes=True) as advance:
                        for chunk in response.iter_content(2**20):
                            advance(file.write(chunk))
                return
            except requests.RequestException as error:
                lasting = error.response is not None and error.response.status_code not in _PASSING
                if lasting or isinstance(error, requests.Timeout) or not retry.total:
                    raise
                (retry := retry.increment()).sleep()


def _cause(error: OSError) -> str:
    """Return a few words in place of the nested exceptions that `requests` prints."""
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
    if first.path.is_file():
        lines.append(f"The copy at {first.path} does not have the expected checksum.")
    if not first.sha256 and first.checksum_file.is_file():
        lines.append(
            f"If the file has changed on purpose, delete its recorded checksum, {first.checksum_file}."
        )
    lines.append("Try again, or fetch these files by other means and put them here:")
    lines += [f"  {remote.url}\n    -> {remote.path}" for remote in wanted]
    lines.append("HEADSTART_DATA chooses the cache folder.")
    return "\n".join(lines)
