"""`spawn --deadline`."""

import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.lifecycle import deadlines, states
from cyberlegion.legion.units import queries, roster
from cyberlegion.legion.watcher import clock
from tests.support.git import git
from tests.support.mail import sql
from tests.support.scripts import LINGER, REPLY, is_running, script
from tests.support.waiting import until

HOLDER = """
import sys
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.lifecycle import deadlines
with deadlines.held(Hub(sys.argv[1]), sys.argv[2]) as in_time:
    print(in_time, flush=True)
    sys.stdin.read()
"""


class Bench:
    """A unit with an hour to run, a watcher's clock, and time that moves only when told to."""

    def __init__(self, hub):
        self.hub, self.seconds, self.ended = hub, 0.0, False
        description = {"recipe": "{}", "process": "|||", "deadline": 3_600_000}
        self.unit = states.spawn(hub, "worker", "worker", description)
        self.clock = clock.Clock(hub)

    def after(self, minutes):
        """The minutes that `who` shows as left."""
        self.seconds += 60 * minutes
        queries.refresh(self.hub, self.unit)
        self.clock.attend(self.unit)
        return round(roster.describe(queries.get(self.hub, "worker"))["secondsLeft"] / 60)


@pytest.fixture
def bench(tmp_path, monkeypatch):
    bench = Bench(Hub(str(tmp_path / "hub")))
    monkeypatch.setattr(clock, "time", SimpleNamespace(monotonic=lambda: bench.seconds))
    monkeypatch.setattr(clock.stopping, "stop_program", lambda unit: setattr(bench, "ended", True))
    assert bench.after(0) == 60
    yield bench
    bench.hub.close()


def test_the_clock_stops_during_trouble_and_holds_and_outlasts_its_watcher(bench):
    hub = bench.hub
    hub.change(
        "UPDATE units SET trouble = ?", '{"cause": "login", "message": "", "since": 1, "retryAt": null}'
    )
    assert (bench.after(10), bench.after(600)) == (50, 50)
    hub.change("UPDATE units SET trouble = NULL")
    assert (bench.after(600), bench.after(10)) == (50, 40)

    with deadlines.held(hub, "worker") as in_time:
        with deadlines.held(hub, "worker"):
            assert (in_time, bench.after(0), bench.after(600)) == (True, 40, 40)
        assert (bench.after(0), bench.after(600)) == (40, 40)
    assert (bench.after(0), bench.after(10)) == (40, 30)

    bench.clock = clock.Clock(hub)
    assert (bench.after(0), bench.after(29), bench.ended) == (30, 1, False)
    assert deadlines.on_resume(bench.unit)["time_used"] == 59 * 60_000
    assert (bench.after(1), bench.ended) == (0, True)
    assert deadlines.on_resume(bench.unit)["time_used"] == 0
    with deadlines.held(hub, "worker") as in_time:
        assert not in_time


def test_the_time_before_the_first_round_counts(bench):
    bench.clock = clock.Clock(bench.hub)
    bench.clock.start(bench.unit, bench.seconds)
    assert (bench.after(60), bench.ended) == (0, True)


def test_a_hold_keeps_off_a_deadline_that_is_due_until_its_holder_is_killed(bench):
    argv = [sys.executable, "-c", HOLDER, bench.hub.root, "worker"]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"True\n"
        assert (bench.after(61), bench.ended) == (0, False)
        holder.kill()
    assert (bench.after(0), bench.ended) == (0, True)


def test_a_wait_and_a_notice_name_the_deadline_and_the_unit_is_kept(lead):
    error = lead.error(*script(LINGER, "--deadline=200ms", "--handle=slow", "--cwd=.", "--wait"))

    assert error["code"] == "unit-gone"
    assert "reached its deadline of 200ms" in error["message"]
    assert error["details"]["awaited"][0]["exitCause"] == "deadline"
    [notice] = lead.json("inbox")["messages"]
    assert notice["subject"] == "slow exited: it reached its deadline of 200ms"
    shown = lead.json("who")["units"][1]
    assert (shown["deadline"], shown["secondsLeft"], shown["exitCause"]) == ("200ms", 0, "deadline")


@pytest.mark.lengthy
def test_it_ends_a_tree_that_ignores_signals_spares_the_setup_and_starts_afresh_at_a_resume(lead, tmp_path):
    git(lead.cwd, "config", "cyberlegion.setup", "sleep 2.5")
    pids = tmp_path / "pids"
    stubborn = f"trap '' HUP TERM; echo work > work.txt; (sleep 600 & echo $! >> {pids}); sleep 600 &"
    text = f"test -e work.txt && {REPLY} resumed && exit; {stubborn} echo $! $$ >> {pids}; wait"

    unit = lead.json(*script(text, "--deadline=2s"))

    assert lead.error("mail", "await", "--thread", unit["thread"])["code"] == "unit-gone"
    assert [is_running(pid) for pid in pids.read_text().split()] == [False] * 3
    assert Path(unit["worktree"], "work.txt").read_text() == "work\n"
    sql(lead, "UPDATE units SET deadline = 60000, time_used = 60000 WHERE id = ?", unit["id"])
    assert lead.json("unit", "resume", unit["id"])["exitCause"] is None
    assert lead.json("mail", "await", "--thread", unit["thread"])["messages"][0]["body"] == "resumed"
    ended = "SELECT exit_cause, time_used FROM units WHERE status = 'exited'"
    [(cause, used)] = until(lambda: sql(lead, ended), "its exit")
    assert cause is None
    assert 0 < used < 60_000
