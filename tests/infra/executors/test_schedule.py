import pytest

from headstart.infra.executors import SlurmSettings, execute
from tests.infra.executors import chores
from tests.slurm_support import wait_until


def until_the_third_has_run(path):
    wait_until(path.with_name("2.json").exists, 60)


def after_the_second(path):
    assert path.with_name("1.json").exists()
    chores.report(path)


def items(folder, *work):
    return [(chore, folder / f"{at}.json") for at, chore in enumerate(work)]


def check_order(folder, **options):
    """The third needs the second alone. It could never run if it had to wait for the first too."""
    work = items(folder, until_the_third_has_run, chores.report, after_the_second)
    assert execute(chores.do, work, needs=[[], [], [1]], log_folder=folder, **options) == [None] * 3


def test_an_item_begins_as_soon_as_those_that_it_needs_are_done(tmp_path):
    check_order(tmp_path, jobs=2)


def test_it_does_so_on_slurm_too(tmp_path, slurm):
    check_order(tmp_path, slurm=SlurmSettings(partition=slurm.partition))


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_failure_fails_all_that_needs_it_and_nothing_else(tmp_path, jobs):
    work = items(tmp_path, chores.report, chores.refuse, chores.report, chores.report)
    reasons = execute(chores.do, work, needs=[[2], [], [1], []], jobs=jobs, log_folder=tmp_path)
    assert [reason and reason.count("which failed") for reason in reasons] == [2, 0, 1, None]
    assert [path.name for path in tmp_path.glob("*.json")] == ["3.json"]
