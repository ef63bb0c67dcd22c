"""A herdr server for tests: a strict stand-in, or the real one that `CYBER_MUX_TEST_HERDR` names."""

from tests.support.herdr.launch import REAL, HerdrServer, Refused

__all__ = ["REAL", "HerdrServer", "Refused"]
