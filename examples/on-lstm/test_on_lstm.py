"""Runs the tests of every kind on this one: pytest examples/on-lstm"""

from typing import ClassVar

from headstart.testing import KindTests


class TestONLSTM(KindTests):
    settings: ClassVar = {"kind": "on_lstm.py:ONLSTM", "chunks": 8, "chunk_size": 4}
