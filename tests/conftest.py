import io
import logging
from functools import cache
from pathlib import Path

import pytest

SHARED = Path(__file__).parents[2] / "shared" / "data"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file's tests share a worker, and so its fixtures. Slurm's tests share the one node."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group("slurm" if "slurm" in item.fixturenames else item.path.stem))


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


@pytest.fixture(autouse=True)
def blank_figures(request, monkeypatch):
    """Rendering figures is most of the time of a tiny study. Only the tests of the report and the promises do it."""
    if request.path.parent.name not in ("report", "promises"):
        monkeypatch.setattr("headstart.report.canvas.render", lambda figure, form: b"")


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
