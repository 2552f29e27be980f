import dataclasses
import hashlib
import random
import subprocess
import sys

import pytest

from headstart.infra import progress
from headstart.infra.downloads import DownloadError, Remote, check_location, fetch, locate
from headstart.infra.errors import InputError
from headstart.models.features.glove import OFFICIAL
from tests.tasks.parsing.loopback import serving

CONTENT = b"a question\t( a form )\n" * 100
SHA256 = hashlib.sha256(CONTENT).hexdigest()


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HEADSTART_DATA", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def server():
    with serving({"/rows": CONTENT}) as server:
        yield server


@pytest.fixture
def remote(server):
    return Remote(f"{server.url}/rows", "corpus/rows", SHA256)


def kept(cache):
    return [path.name for path in cache.rglob("*") if path.is_file() and path.suffix != ".lock"]


def test_a_file_is_downloaded_once(server, remote, cache):
    assert fetch([remote]) == fetch([remote]) == [cache / "corpus" / "rows"]
    assert remote.path.read_bytes() == CONTENT
    assert server.sent == ["/rows"]


@pytest.mark.parametrize("sha256", [SHA256, None])
def test_a_cut_transfer_leaves_nothing_and_can_be_tried_again(server, cache, sha256):
    remote = Remote(f"{server.url}/rows", "rows", sha256)
    server.cut = 100
    with pytest.raises(DownloadError, match="cut short"):
        fetch([remote])
    assert kept(cache) == []
    server.cut = 0
    assert fetch([remote])[0].read_bytes() == CONTENT


def test_a_cut_transfer_goes_on_where_it_stopped(server):
    server.files["/large"] = content = random.Random(0).randbytes(3 * 2**20)
    server.cut, server.ranges = 2**20 + 5, True
    assert locate(f"{server.url}/large").read_bytes() == content
    assert len(server.sent) == 3


@pytest.mark.parametrize("ranges", [False, True])
def test_it_starts_again_if_the_file_has_changed_or_the_server_has_no_ranges(server, ranges):
    old, new = bytes(2**21), b"x" * 2**21
    server.files["/large"], server.cut, server.ranges = old, 2**20 + 5, ranges
    server.after = lambda: vars(server).update(cut=0, files={"/large": new if ranges else old})
    assert locate(f"{server.url}/large").read_bytes() == (new if ranges else old)


def test_a_wrong_checksum_is_refused(server, remote, cache):
    server.files["/rows"] = b"something else"
    with pytest.raises(DownloadError, match=f"checksum is .*, not {SHA256}"):
        fetch([remote])
    assert kept(cache) == []


def test_a_404_is_named(server, remote, cache):
    server.files.clear()
    with pytest.raises(DownloadError, match="404"):
        fetch([remote])
    assert kept(cache) == []


def test_without_a_network_the_message_says_which_files_to_put_where(server, cache):
    remotes = [Remote(f"{server.url}/{name}", f"corpus/{name}", SHA256) for name in ("one", "two")]
    server.silent = True
    with pytest.raises(DownloadError, match="cannot be reached") as caught:
        fetch(remotes)
    for name in ("one", "two"):
        assert f"{server.url}/{name}\n    -> {cache / 'corpus' / name}" in str(caught.value)


def test_a_damaged_copy_is_never_used(server, remote):
    fetch([remote])[0].write_bytes(CONTENT[:50])
    server.silent = True
    with pytest.raises(DownloadError, match="does not have the expected checksum"):
        fetch([remote])
    server.silent = False
    assert fetch([remote])[0].read_bytes() == CONTENT


def test_an_unknown_checksum_is_recorded_and_then_enforced(server):
    remote = Remote(f"{server.url}/rows", "elmo/rows")
    (path,) = fetch([remote])
    assert path.with_name("rows.sha256").read_text() == f"{SHA256}  rows\n"
    path.write_bytes(CONTENT[:50])
    assert fetch([remote])[0].read_bytes() == CONTENT

    path.unlink()
    server.files["/rows"] = b"a later version"
    with pytest.raises(
        DownloadError, match=rf"(?s)not {SHA256}.*delete its recorded checksum, .*rows\.sha256"
    ):
        fetch([remote])
    path.with_name("rows.sha256").unlink()
    assert fetch([remote])[0].read_bytes() == b"a later version"


def test_a_file_put_in_the_cache_by_hand_needs_no_recorded_checksum(server):
    remote = Remote(f"{server.url}/rows", "elmo/rows")
    remote.path.parent.mkdir(parents=True)
    remote.path.write_bytes(b"mine")
    assert (fetch([remote])[0].read_bytes(), server.sent) == (b"mine", [])


def test_another_file_is_not_taken_for_the_official_glove(server, cache):
    remote = dataclasses.replace(OFFICIAL["glove.6B"], url=f"{server.url}/rows")
    with pytest.raises(DownloadError, match=f"checksum is {SHA256}, not 6471382cdd83"):
        fetch([remote])
    assert kept(cache) == []


def test_progress_is_shown_in_lines_and_on_a_terminal_as_a_bar(server, capsys, monkeypatch):
    server.files |= {"/first": bytes(3_000_000), "/second": bytes(3_000_000)}
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_LINES", 0)
    locate(f"{server.url}/first")
    lines = [line.partition(", about")[0] for line in capsys.readouterr().err.splitlines()]
    assert lines == ["first: 1.0 MB of 3.0 MB", "first: 2.1 MB of 3.0 MB"]

    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    locate(f"{server.url}/second")
    assert "3.0/3.0 MB" in capsys.readouterr().err


def test_a_filled_cache_is_only_read(server, remote, cache):
    remote.path.parent.mkdir(parents=True)
    remote.path.write_bytes(CONTENT)
    before = remote.path.parent.stat().st_mtime_ns
    fetch([remote])
    assert sorted(cache.rglob("*")) == [remote.path.parent, remote.path]
    assert remote.path.parent.stat().st_mtime_ns == before
    assert server.sent == []


def test_an_unusable_cache_is_named(remote, cache):
    cache.write_text("a file, not a folder")
    with pytest.raises(DownloadError, match="the cache cannot be used"):
        fetch([remote])


def test_processes_share_one_download(server):
    code = "import sys; from headstart.infra.downloads import locate; print(len(locate(sys.argv[1]).read_bytes()))"
    server.delay = 0.3
    command = [sys.executable, "-c", code, f"{server.url}/rows"]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(2)]
    assert [int(process.communicate()[0]) for process in processes] == [len(CONTENT)] * 2
    assert server.sent == ["/rows"]


def test_urls_that_end_alike_are_kept_apart(server):
    server.files["/other/rows"] = b"other"
    assert locate(f"{server.url}/rows").read_bytes() == CONTENT
    assert locate(f"{server.url}/other/rows").read_bytes() == b"other"


def test_a_location_is_checked_without_downloading(server, tmp_path):
    check_location(f"{server.url}/rows")
    assert server.sent == []
    with pytest.raises(InputError, match="does not offer"):
        check_location(f"{server.url}/absent")
    with pytest.raises(InputError, match="no file"):
        check_location(str(tmp_path / "absent"))
