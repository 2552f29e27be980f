import errno
import fcntl
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import headstart
from headstart.infra.downloads import locate
from headstart.infra.locks import LockError, file_lock
from headstart.infra.storage import remove_partial_files, replacing
from tests.tasks.parsing.loopback import serving
from tests.toys import write_study

HOLDER = """
import sys
from pathlib import Path
from headstart.infra.locks import file_lock

with file_lock(Path(sys.argv[1])):
    print(flush=True)
    sys.stdin.read()
"""


def remove_flock(monkeypatch, number=errno.ENOSYS):
    """Stand in for a file system without locks. Lustre answers ENOSYS, and NFS ENOLCK."""

    def refuse(descriptor, operation):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(fcntl, "flock", refuse)


def test_a_lock_excludes_others_until_its_holder_dies(tmp_path):
    path = tmp_path / "new folder/.lock"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLDER, path], **pipes) as holder:
        holder.stdout.readline()
        with file_lock(path, timeout=0.05) as locked:
            assert not locked
        holder.kill()
    for _ in range(2):
        with file_lock(path, timeout=0) as locked:
            assert locked


@pytest.mark.parametrize("number", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_file_system_without_locks_is_named(tmp_path, monkeypatch, number):
    remove_flock(monkeypatch, number)
    with pytest.raises(LockError, match=f"{tmp_path} does not support file locks"), file_lock(tmp_path / "a"):
        pass


def test_without_locks_nothing_is_trained_or_downloaded(tmp_path, monkeypatch, cli):
    remove_flock(monkeypatch)
    monkeypatch.setenv("HEADSTART_DATA", str(tmp_path / "cache"))
    status, _, message = cli("run", write_study(tmp_path), "--out", tmp_path / "out")
    assert status == 1 and "does not support file locks" in message.splitlines()[-1]
    assert list(tmp_path.glob("out/**/run.json")) == []
    with serving({"/rows": b"rows"}) as server, pytest.raises(LockError):
        locate(f"{server.url}/rows")
    assert server.sent == []


def test_without_locks_a_folder_is_still_reported(tmp_path, monkeypatch):
    out = shutil.copytree(Path(__file__).parents[1] / "promises/format-1-files/out", tmp_path / "out")
    remove_flock(monkeypatch)
    with replacing(out / "notes.txt") as temporary:
        temporary.write_text("kept")
        remove_partial_files(out)
    assert [run.state for run in headstart.rebuild_report(out).runs] == ["finished", "interrupted"]
    assert (out / "notes.txt").read_text() == "kept"
    assert "q,m,0,dev,exact_match,1" in (out / "results.csv").read_text()
