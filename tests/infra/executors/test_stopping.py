import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from headstart.infra.errors import HeadstartError
from headstart.infra.executors import Interrupted, stop_requests


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGUSR2])
def test_a_signal_is_a_request_only_inside_the_block(number):
    before = signal.getsignal(number)
    with stop_requests() as stop:
        assert not stop.requested
        signal.raise_signal(number)
        assert stop.requested
    assert signal.getsignal(number) == before
    with stop_requests() as stop:
        assert not stop.requested


def test_only_a_second_ctrl_c_leaves_at_once():
    with stop_requests():
        for number in (signal.SIGTERM, signal.SIGTERM, signal.SIGINT):
            signal.raise_signal(number)
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)


def test_an_inner_block_sees_an_earlier_request():
    with stop_requests():
        signal.raise_signal(signal.SIGTERM)
        with stop_requests() as inner, pytest.raises(Interrupted):
            inner.check()


def test_other_threads_install_no_handlers():
    def handler_inside():
        with stop_requests():
            return signal.getsignal(signal.SIGTERM)

    with ThreadPoolExecutor() as pool:
        assert pool.submit(handler_inside).result() == signal.getsignal(signal.SIGTERM)


def test_an_interruption_is_not_a_failure():
    assert not issubclass(Interrupted, HeadstartError)
