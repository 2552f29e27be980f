import gc
import io
import logging
from functools import cache
from pathlib import Path

import pytest

from headstart.infra.garbage import no_garbage_collection
from tests.shortcuts import skip_drawing, skip_rendering, skip_report, skip_syncing

SHARED = Path(__file__).parents[2] / "shared" / "data"
DRAWING = ("cli", "promises", "report", "study")
"""The folders whose tests draw the report's figures. Only a test that is marked `figures` renders them."""


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file's tests share a worker, and so its fixtures. Slurm's tests share the one node."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group("slurm" if "slurm" in item.fixturenames else item.path.stem))


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    with no_garbage_collection():
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """Take the shortcuts here, as a fixture would come after those that a file's tests share."""
    with pytest.MonkeyPatch.context() as patch:
        skip_syncing(patch)
        if not item.get_closest_marker("figures"):
            (skip_rendering if item.path.parent.name in DRAWING else skip_drawing)(patch)
        return (yield)


@pytest.fixture(scope="session")
def shared():
    """The authors' public data, which is not part of the repository."""
    if not SHARED.is_dir():
        pytest.skip("the authors' public data is not in ../shared/data")
    return SHARED


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HEADSTART_DATA", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session", autouse=True)
def one_thread():
    """Tiny models run faster on one, and the command then starts no workers unless it is told to."""
    import torch

    torch.set_num_threads(1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OMP_NUM_THREADS", "1")
        yield


@pytest.fixture(scope="module", autouse=True)
def short_collections():
    """Python searches what torch and transformers have imported for garbage, at 0.3 seconds each time."""
    gc.collect()
    gc.freeze()


@pytest.fixture
def no_report(monkeypatch):
    skip_report(monkeypatch)


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """Name -> the settings of a model with a tiny checkpoint of that family."""
    from tests.checkpoints import write_checkpoint

    folder = cache(lambda name: write_checkpoint(name, tmp_path_factory.mktemp(name)))
    return lambda name, **more: {"kind": "pretrained", "checkpoint": folder(name), **more}


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run the command in this process. Returns its exit status, standard output and standard error."""
    from headstart.cli import main

    def call(*arguments, stdin=""):
        capsys.readouterr()
        monkeypatch.setattr("sys.argv", ["headstart", *map(str, arguments)])
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        with pytest.raises(SystemExit) as exit:
            main()
        return exit.value.code, *capsys.readouterr()

    yield call
    logging.getLogger("headstart").handlers.clear()
