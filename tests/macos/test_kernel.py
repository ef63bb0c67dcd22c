"""What only macOS does to processes. These run under `scripts/test-without-proc`."""

import ctypes
import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from cyberlegion.legion.harnesses.wiring import gate_command
from cyberlegion.legion.landing import succession
from cyberlegion.legion.landing.environment import BENCH_VARIABLE
from cyberlegion.legion.units import liveness
from cyberlegion.mux import ending, processes
from tests.support import gates
from tests.support.hosts import StandIn
from tests.support.macos import kernel, switch
from tests.support.mail import sql
from tests.support.scripts import LINGER, REPLY, is_running, script
from tests.support.waiting import until

pytestmark = pytest.mark.skipif(processes._HAS_PROC, reason="run it with scripts/test-without-proc")
stood_in = pytest.mark.skipif(not switch.is_on, reason="it needs the stand-in for macOS")


@stood_in
def test_a_process_with_no_environment_is_on_this_path_and_is_caught_reading_proc(tmp_path):
    probe = f"""
import os, tests.support.macos.switch as switch
from cyberlegion.mux import processes
switch.TRESPASSES = {str(tmp_path / "trespasses")!r}
print(processes._HAS_PROC, hasattr(os, "pidfd_open"), processes.inspect(os.getpid()).parent)
processes._read("/proc/self/stat")
"""
    done = subprocess.run([sys.executable, "-I", "-c", probe], env={}, capture_output=True, text=True)

    assert done.stdout == f"False False {os.getpid()}\n"
    assert "FileNotFoundError" in done.stderr
    assert (tmp_path / "trespasses").read_text() == "cyberlegion.mux.processes read /proc/self/stat\n"


def test_the_row_that_we_unpack_has_the_size_of_apples():
    assert processes.darwin._KINFO_PROC.size == ctypes.sizeof(kernel.KinfoProc) == 648


def test_a_stamp_that_0_1_0_made_outlasts_a_correction_of_the_clock(monkeypatch):
    def started_by_psutil():
        return f"{psutil.Process().create_time():.3f}"

    before = started_by_psutil()
    old = f"{processes.boot_id()}||{os.getpid()}|{before}"
    corrected = psutil.boot_time() + 3600
    monkeypatch.setattr(psutil._psplatform, "boot_time", lambda: corrected)

    assert started_by_psutil() != before
    assert (liveness.own_stamp(), liveness.probe(old)[0]) == (old, liveness.ALIVE)
    assert processes.inspect(os.getpid()).cwd() == os.getcwd()


def test_the_blanks_after_a_title_are_not_the_end_of_the_environment(monkeypatch):
    data = b"\3\0\0\0/opt/bin/node\0\0\0claude\0\0\0\0\0\0\0A=1\0B=\0\0\0ptr_munge=\0"
    monkeypatch.setattr(processes.darwin, "_sysctl", lambda *_: data)
    assert processes.darwin.arguments_and_environment(1) == (["claude", "", ""], ["A=1", "B="])


def test_a_script_that_exits_0_as_its_pane_closes_is_not_taken_for_finished(lead, tmux):
    unit = lead.json(*script(f'trap "exit 0" HUP; {REPLY} ready; cat; exit 0', "--wait"))
    tmux.run("kill-pane", "-t", unit["pane"])

    ended = "SELECT exit_status, exit_cause FROM units WHERE status = 'exited'"
    assert until(lambda: sql(lead, ended), "its exit") == [(0, "pane-closed")]


@pytest.mark.parametrize("harness_leaves", [False, True])
def test_a_gate_waits_on_a_socket_that_goes_one_way_until_that_is_closed(legion, harness_leaves):
    cli = gates.Asker(legion).cli
    ours, its = socket.socketpair()
    # As Bun did with each child's stdout until 2026, and so Claude Code and OpenCode.
    ours.shutdown(socket.SHUT_WR)
    options = {"shell": True, "env": cli.env, "cwd": cli.cwd, "stdin": subprocess.PIPE, "stdout": its}
    with subprocess.Popen(gate_command("claude", "PreToolUse"), **options) as gate, ours, its:
        gate.stdin.write(json.dumps(gates.payload("touch a")).encode())
        gate.stdin.close()
        [(request,)] = until(lambda: sql(legion, "SELECT id FROM approvals"), "the request")
        if harness_leaves:
            ours.close()
            assert legion.error("approval", "allow", request)["code"] == "approval-closed"
        else:
            legion.json("approval", "allow", request)
            assert b'"allow"' in ours.recv(4096)


def test_an_orphan_that_hides_its_environment_is_told_from_a_persons_shell(lead):
    unit = lead.json(*script(f'trap "" HUP; sleep 600 & {REPLY} $!', "--wait"))
    orphan = int(unit["reply"]["body"])
    until(lambda: processes.inspect(orphan).parent == 1, "the script to end")
    # A Mac hides it only with System Integrity Protection on.
    assert not switch.is_on or processes.inspect(orphan).environ() is None

    with subprocess.Popen(["cat"], cwd=unit["worktree"], stdin=subprocess.PIPE) as persons:
        assert lead.json("unit", "close", unit["id"])["closed"][0]["survivors"] == []
        assert (is_running(orphan), persons.poll()) == (False, None)


def test_a_checks_daemon_that_hides_its_environment_is_ended(tmp_path):
    options = {"cwd": tmp_path, "env": {**os.environ, BENCH_VARIABLE: str(tmp_path)}}
    daemon = int(subprocess.check_output(["sh", "-c", "sleep 600 >/dev/null & echo $!"], **options))
    with subprocess.Popen(["cat"], cwd=tmp_path, stdin=subprocess.PIPE) as persons:
        succession.end_strays(str(tmp_path))
        assert (is_running(daemon), persons.poll()) == (False, None)


@stood_in
@pytest.mark.parametrize("sandbox", ["codex", "claude"])
def test_in_a_sandbox_nothing_is_judged_gone_or_free(lead, sandbox):
    unit = lead.json(*script(LINGER, "--handle", "worker"))
    caller = lead.but(**{kernel.SANDBOX: sandbox})
    mux = caller.but(program="cyber-mux")

    assert [row["inUse"] for row in mux.json("worktree", "list")["worktrees"]] == [None, None]
    assert mux.error("worktree", "prune", "--apply")["code"] == "sandbox-denied"
    assert mux.error("worktree", "remove", unit["worktree"])["code"] == "sandbox-denied"
    assert caller.error("unit", "close", "worker")["code"] == "sandbox-denied"
    assert caller.json("unit", "prune")["count"] == 0
    assert [row["status"] for row in caller.json("who")["units"]] == ["active", "active"]
    others = [
        [],
        ["mux", "doctor"],
        ["admin", "check"],
        ["admin", "gc", "--apply"],
        ["unit", "diff", "worker"],
    ]
    others += [["send", "--to=worker", "--body=x"], ["unit", "resume", "worker"], ["land", "list"]]
    for args in others:
        done = caller.run("--format=json", *args)
        assert json.loads(done.stdout).get("error", {}).get("code") != "internal-error", done.stdout
    assert Path(unit["worktree"]).is_dir()


@stood_in
def test_in_a_sandbox_a_command_that_overruns_is_still_ended_with_its_children(monkeypatch):
    monkeypatch.setenv(kernel.SANDBOX, "codex")
    job = ["sh", "-c", "sleep 600 & echo $!; wait"]
    with subprocess.Popen(job, stdout=subprocess.PIPE, start_new_session=True) as shell:
        child = int(shell.stdout.readline())
        assert ending.end(ending.family(shell.pid)) == []
    assert not is_running(child)


@stood_in
@pytest.mark.parametrize("registers_inside", [True, False])
def test_an_agent_is_the_same_inside_its_sandbox_and_outside(legion, registers_inside):
    # A copy, since in there only the name of its file can be seen.
    (legion.cwd / "named").mkdir()
    shutil.copy(shutil.which("sh"), legion.cwd / "named/gemini")
    agent = StandIn(legion, "gemini")
    try:
        outside = agent.caller.child(GEMINI_CLI="1")
        first, second = outside.child(**{kernel.SANDBOX: "claude"}), outside
        if not registers_inside:
            first, second = second, first
        unit = first.json("unit", "register")["id"]

        [(stamp,)] = sql(legion, "SELECT harness_process FROM units")
        assert stamp.startswith("|") == registers_inside
        # A watcher started in there would be held by the sandbox too.
        assert not (registers_inside and list(legion.hub.glob("bells/*/watcher-*")))
        assert second.json("unit", "whoami")["id"] == unit
    finally:
        agent.end()
