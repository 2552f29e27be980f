import subprocess
import sys
from pathlib import Path

import pytest

from tests.slurm_support import slurm  # noqa: F401

SCRIPT = """
import sys
from pathlib import Path
sys.path.append({root!r})
from headstart.infra.executors import Interrupted, SlurmSettings, execute
from tests.infra.executors import chores

items = [(getattr(chores, name), Path(f"{{n}}.json")) for n, name in enumerate({names!r})]
try:
    print(execute(chores.do, items, log_folder=Path("logs"), {arguments}))
except Interrupted:
    print("interrupted")
except KeyboardInterrupt:
    print("left at once")
"""


@pytest.fixture
def launch(tmp_path):
    """Start a user's script, which has no `__main__` guard. Item n reports to `n.json`."""
    started = []

    def start(names, arguments):
        script = SCRIPT.format(root=str(Path(__file__).parents[3]), names=names, arguments=arguments)
        (tmp_path / "script.py").write_text(script)
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        command = [sys.executable, "script.py"]
        started.append(subprocess.Popen(command, cwd=tmp_path, start_new_session=True, **pipes))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()
