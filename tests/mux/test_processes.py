"""Looking at real processes, and ending them."""

import os
import shutil
import signal
import subprocess
import sys

import pytest

from cyberlegion.mux import processes
from cyberlegion.mux.ending import end, family
from cyberlegion.mux.processes import Process, ancestors, boot_id, everyone, inspect, namespace
from tests.support.waiting import until


@pytest.fixture
def start():
    """Starts a shell script as a session's leader, and waits for its first line."""
    started = []

    def start(script, shell="sh", **options):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        child = subprocess.Popen([shell, "-c", script], start_new_session=True, **pipes, **options)
        started.append(child)
        child.line = child.stdout.readline().strip()
        return child

    yield start
    for child in started:
        end(family(child.pid), grace=0)
        child.communicate()


def test_a_process_from_start_to_end(start):
    # Not a shell, which on macOS hides its environment.
    child = start("print(flush=True); input()", shell=sys.executable, env={"V": "a=b\nc"})
    process = inspect(child.pid)
    assert (process.parent, process.session, process.zombie) == (os.getpid(), child.pid, False)
    assert process.argv()[1:] == ["-c", "print(flush=True); input()"]
    assert process.environ()["V"] == "a=b\nc"
    assert inspect(child.pid).started == process.started
    assert child.pid in [each.pid for each in everyone()]

    child.kill()
    until(lambda: inspect(child.pid).zombie, "a zombie")
    child.wait()
    assert (inspect(child.pid), process.argv(), process.environ()) == (None, [], None)


def test_ancestors_run_from_the_parent_outward():
    chain = ancestors()
    assert chain[0].pid == os.getppid()
    assert [process.parent for process in chain[:-1]] == [process.pid for process in chain[1:]]


@pytest.mark.skipif(not processes._HAS_PROC, reason="only Linux names a process after a symlink")
def test_a_name_with_brackets_and_spaces(start, tmp_path):
    (tmp_path / "a) Z 1 (b").symlink_to(shutil.which("sh"))
    process = inspect(start("echo; read line", shell=tmp_path / "a) Z 1 (b").pid)
    assert (process.name, process.parent, process.zombie) == ("a) Z 1 (b", os.getpid(), False)


@pytest.mark.parametrize("pid", [0, -1, 2**31 - 1, 2**70])
def test_impossible_pids(pid):
    assert (inspect(pid), family(pid)) == (None, [])


@pytest.mark.skipif(not processes._HAS_PROC, reason="it hides /proc")
def test_a_hidden_process_is_not_taken_for_gone():
    without_proc = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs none /proc && exec "$@"', "sh"]
    if not shutil.which("unshare") or subprocess.run([*without_proc, "true"]).returncode:
        pytest.skip("no mount namespace can be made here")
    probe = f"from cyberlegion.mux.processes import inspect; inspect({os.getpid()})"
    assert (
        b"PermissionError"
        in subprocess.run([*without_proc, sys.executable, "-c", probe], capture_output=True).stderr
    )


def test_boot_and_namespace_are_the_same_for_a_child():
    script = "from cyberlegion.mux.processes import *; print(boot_id(), namespace())"
    assert boot_id()
    assert (
        subprocess.check_output([sys.executable, "-c", script], text=True) == f"{boot_id()} {namespace()}\n"
    )


def test_a_family_has_orphans_of_the_session_and_children_that_left_it(start):
    leaver = (
        f"{sys.executable} -c 'import os, time; os.setsid(); print(os.getpid(), flush=True); time.sleep(600)'"
    )
    leader = start(f"(sleep 600 & echo $!); {leaver} & wait")
    orphan, left = int(leader.line), int(leader.stdout.readline())
    bystander = start("echo; read line")
    members = family(leader.pid)
    assert {process.pid for process in members} == {leader.pid, orphan, left}
    assert end(members) == []
    assert bystander.poll() is None


@pytest.mark.parametrize(
    ("trap", "fatal"),
    [(":", signal.SIGHUP), ("trap '' HUP", signal.SIGTERM), ("trap '' HUP TERM", signal.SIGKILL)],
)
def test_signals_get_harsher_only_as_needed(start, trap, fatal):
    child = start(f"{trap}; echo; read line")
    assert end([inspect(child.pid)], grace=0.5) == []
    assert child.wait() == -fatal


def test_a_reused_pid_and_the_caller_are_left_alone(start):
    child = start("echo; read line; echo alive")
    earlier = Process(child.pid, 1, 1, "sh", "another time")
    assert end([earlier, inspect(os.getpid())], grace=600) == []
    child.stdin.write("\n")
    child.stdin.flush()
    assert child.stdout.readline() == "alive\n"


def test_what_every_send_imports_stays_light():
    script = """
import json, os, sqlite3, sys
sys.path.insert(0, sys.argv[1])
before = set(sys.modules)
from cyberlegion.mux import backends, detect, processes, repository
detect.surroundings(os.environ), repository.locate(".")
print(*(name for name in set(sys.modules) - before if not name.startswith("cyberlegion")))
"""
    root = processes.__file__.rpartition("cyberlegion")[0]
    if sys.platform != "linux":
        pytest.skip("ctypes is needed here")
    assert subprocess.check_output([sys.executable, "-S", "-c", script, root], text=True) == "__future__\n"
