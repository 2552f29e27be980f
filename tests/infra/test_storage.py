import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import headstart
from headstart.infra.storage import remove_partial_files, replacing, write_text
from tests.toys import write_study

WRITER = """
import sys
from pathlib import Path
from headstart.infra.storage import replacing

with replacing(Path(sys.argv[1])) as temporary:
    temporary.write_text("whole")
    temporary.with_name(".tmp-of-a-library").touch()
    print(flush=True)
    sys.stdin.read()
"""


def start_writing(path):
    """A process that is in the middle of writing `path`, and finishes when its input is closed."""
    process = subprocess.Popen(
        [sys.executable, "-c", WRITER, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    assert process.stdout.readline()
    return process


def kill_while_writing(path):
    with start_writing(path) as process:
        process.kill()
        assert process.wait() == -signal.SIGKILL


def contents(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    write_text(tmp_path / "a", "old")
    with pytest.raises(ZeroDivisionError), replacing(tmp_path / "a") as temporary:
        temporary.write_text("new")
        raise ZeroDivisionError
    assert (contents(tmp_path), (tmp_path / "a").read_text()) == (["a"], "old")


def test_a_file_may_have_the_longest_name(tmp_path):
    write_text(tmp_path / ("a" * 255), "text")
    assert contents(tmp_path) == ["a" * 255]


@pytest.mark.parametrize(("umask", "mode"), [(0o022, 0o644), (0o007, 0o660)])
def test_every_file_of_a_study_and_an_export_follows_the_umask(tmp_path, tiny, umask, mode):
    study = write_study(tmp_path, models={"m": tiny("t5", max_output_tokens=2)}, train={"max_steps": 1})
    previous = os.umask(umask)
    try:
        headstart.run(study, tmp_path / "out")
        headstart.export(tmp_path / "out/runs/q/m/seed-0", tmp_path / "out/export")
    finally:
        os.umask(previous)
    modes = {path.name: path.stat().st_mode & 0o777 for path in tmp_path.glob("out/**/*") if path.is_file()}
    assert {"weights.safetensors", "model.safetensors"} <= modes.keys()
    assert modes == dict.fromkeys(modes, mode)


def test_only_what_dead_writers_left_is_removed(tmp_path):
    kill_while_writing(tmp_path / "deep/dead")
    (tmp_path / ".older.0a1b2c3d.partial").write_text("as the first release left them")
    (tmp_path / "mine.partial").write_text("the user's own")
    with start_writing(tmp_path / "deep/alive") as alive:
        remove_partial_files(tmp_path)
    assert alive.returncode == 0
    assert contents(tmp_path) == ["deep", "deep/alive", "mine.partial"]
    assert (tmp_path / "deep/alive").read_text() == "whole"


def test_removing_never_disturbs_a_writer(tmp_path):
    with ThreadPoolExecutor(2) as pool:
        writes = [pool.submit(write_text, tmp_path / f"{n % 2}", str(n % 2)) for n in range(200)]
        while not all(each.done() for each in writes):
            remove_partial_files(tmp_path)
    assert [each.exception() for each in writes] == [None] * 200
    assert {name: (tmp_path / name).read_text() for name in contents(tmp_path)} == {"0": "0", "1": "1"}


def test_run_and_report_remove_partial_files_in_the_whole_folder(tmp_path):
    study, out = write_study(tmp_path, train={"max_steps": 1}), tmp_path / "out"
    for command in (lambda: headstart.run(study, out), lambda: headstart.rebuild_report(out)):
        for name in ("data/rows.jsonl", "figures/q.curves.pdf"):
            kill_while_writing(out / name)
        assert [name for name in contents(out) if ".partial" in name]
        command()
        assert [name for name in contents(out) if ".partial" in name] == []
