"""An SQLite that is too old is named. `scripts/test-sqlite-3.34` supplies a real one."""

import _sqlite3
import os

import pytest

from cyberlegion.contract.errors import CodedError
from cyberlegion.legion.hub.database import Hub


def test_the_version_decides(tmp_path, monkeypatch):
    hub = Hub(str(tmp_path))
    monkeypatch.setattr(_sqlite3, "sqlite_version", "3.34.1")
    with pytest.raises(CodedError) as caught:
        hub.pin()
    assert (caught.value.code, hub.exists()) == ("sqlite-too-old", False)
    monkeypatch.setattr(_sqlite3, "sqlite_version", "3.35.0")
    hub.pin()
    hub.close()


@pytest.mark.skipif("OLD_SQLITE" not in os.environ, reason="scripts/test-sqlite-3.34 runs this")
def test_a_real_one_neither_makes_a_hub_nor_opens_one(legion):
    # Python's module may have been linked to functions that the old library lacks, and that we never call.
    with open("/proc/self/maps") as maps:
        ours = next(line.split()[-1] for line in maps if "libsqlite3" in line)
    old = legion.but(LD_PRELOAD=f"{os.environ['OLD_SQLITE']} {ours}")

    error = old.error("unit", "register", "--handle", "ann")
    assert (error["code"], (legion.hub / "hub.db").exists()) == ("sqlite-too-old", False)
    assert "SQLite 3.34" in error["message"]
    legion.registered("ann")
    assert old.error("who")["code"] == "sqlite-too-old"
    assert old.json("mux", "doctor")["hubProblem"] == error["message"]
