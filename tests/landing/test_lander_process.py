"""The lander as a process: started, killed, cancelled and left without a hub."""

import os
import shutil
import signal
import subprocess
import sys

import psutil
import pytest

from cyberlegion.legion.landing import states, tending
from cyberlegion.legion.lifecycle import deadlines
from cyberlegion.legion.units import queries
from tests.support.git import git
from tests.support.landing_queue import Queue
from tests.support.waiting import until

# The first run says who it and its lander are, and hangs.
HANGS_ONCE = '[ -e "$T/pids" ] || { echo $$ $PPID > "$T/new"; mv "$T/new" "$T/pids"; sleep 60; }'


@pytest.fixture
def queue(tmp_path, repo, monkeypatch):
    queue = Queue(tmp_path, repo, monkeypatch)
    yield queue
    queue.hub.close()


def hanging(queue):
    until((queue.folder / "pids").exists, "the check to start")
    return [psutil.Process(int(pid)) for pid in (queue.folder / "pids").read_text().split()]


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_prune_replaces_a_killed_lander_whose_check_is_then_ended(queue, legion, ann):
    entry = queue.entry("a", check=HANGS_ONCE, author=ann.id, quiet=True)
    author = queries.get(queue.hub, ann.id)
    queue.start(entry)
    check, lander = hanging(queue)
    assert deadlines.is_stopped(queue.hub, author)

    lander.kill()
    until(lambda: not queue.is_running(), "the lander to die")
    assert not deadlines.is_stopped(queue.hub, author)
    legion.but(T=str(queue.folder)).json("unit", "prune")

    until(lambda: queue.states(entry) == ["landed"], "the landing")
    assert (is_gone(check), deadlines.is_stopped(queue.hub, author)) == (True, False)


@pytest.mark.lengthy
def test_a_cancel_stops_the_check_and_the_rest_land_and_the_lander_leaves(queue):
    a, b = (queue.entry(name, check=HANGS_ONCE) for name in "ab")
    queue.start(a, b)
    check, lander = hanging(queue)

    assert states.cancel(queue.hub, a, "no longer wanted")

    until(lambda: is_gone(lander), "the lander to leave")
    assert (queue.states(a, b), queue.files(), is_gone(check)) == (["cancelled", "landed"], {"b"}, True)


@pytest.mark.lengthy
@pytest.mark.parametrize("what", ["hub", "shop", "signal"])
def test_it_leaves_with_its_check_when_its_hub_or_repository_goes_or_it_is_asked(queue, what):
    queue.start(queue.entry("a", check=HANGS_ONCE))
    both = hanging(queue)

    if what == "signal":
        both[1].terminate()
    else:
        shutil.rmtree(queue.folder / what)

    until(lambda: all(map(is_gone, both)), "both to end")
    assert (queue.folder / "hub").exists() == (what != "hub")


@pytest.mark.lengthy
@pytest.mark.skipif(sys.platform != "linux", reason="it finds the lander in /proc")
def test_a_kill_at_each_of_its_git_calls_lands_the_work_once(queue, monkeypatch):
    """A `git` on PATH kills its caller at the call that `countdown` names, and then runs all the same."""
    shim, countdown = queue.folder / "bin/git", queue.folder / "countdown"
    shim.parent.mkdir()
    shim.write_text(
        f"#!/bin/sh\nif grep -qa frontends.lander /proc/$PPID/cmdline; then\n"
        f"n=$(cat {countdown}); echo $((n - 1)) > {countdown}\n"
        f'[ "$n" != 0 ] || kill -{signal.SIGKILL:d} $PPID; fi\nexec {shutil.which("git")} "$@"\n'
    )
    shim.chmod(0o755)
    countdown.write_text("-1")
    assert queue.land(queue.entry("first")) == ["landed"]
    monkeypatch.setenv("PATH", f"{shim.parent}:{os.environ['PATH']}")

    def has_landed():
        tending.tend(queue.hub)
        return queue.states(entry) == ["landed"]

    for call in range(0, 200, 1 if os.environ.get("THOROUGH") else 3):
        entry = queue.entry(f"b{call}", squash=True)
        before = git(queue.repo, "rev-parse", "main")
        countdown.write_text(str(call))
        queue.start(entry)
        until(has_landed, f"the landing after a kill at call {call}")
        assert git(queue.repo, "rev-parse", "main", "main^").split() == [entry.landed_as, before]
        assert (git(queue.repo, "status", "--porcelain"), queue.pins()) == ("", [])
        if int(countdown.read_text()) >= 0:
            break
    assert 5 < call < 100


@pytest.mark.lengthy
def test_it_loads_none_of_our_code_late(queue, ann):
    """Its first step loads the harnesses, to learn their variables."""
    a, b, bad = queue.entry("a"), queue.entry("b", {"a": "other"}), queue.entry("bad", author=ann.id)
    states.submit(queue.hub, [a, b, bad])
    code = (
        "import sys; from cyberlegion.legion.landing import lander; "
        "lander.environment.disown({}); early = set(sys.modules); "
        "lander.main(*sys.argv[1:]); print([name for name in set(sys.modules) - early if 'cyberl' in name])"
    )

    late = subprocess.check_output([sys.executable, "-c", code, queue.hub.root, queue.repo, "main"])

    assert (late, queue.states(a, b, bad)) == (b"[]\n", ["landed", "conflict", "failed"])
