"""Leads that a person started in a plain terminal, where nothing can be typed into them."""

import contextlib
import os
import subprocess
import sys

import pytest

from cyberlegion.mux.ending import end, family
from tests.e2e.team import Team
from tests.e2e.test_allowed_lead import allowed_team
from tests.e2e.test_leads import units
from tests.support.terminals import Terminal
from tests.support.tmux import DefaultServer

pytestmark = pytest.mark.lengthy

# Gives the program a terminal of its own, and copies what it draws to stdout.
IN_A_TERMINAL = """
import os, pty, sys, termios
pid, terminal = pty.fork()
if not pid:
    termios.tcsetwinsize(0, (50, 200))
    os.execvp(sys.argv[1], sys.argv[1:])
while data := os.read(terminal, 65536):
    os.write(1, data)
    if b"\\x1b[6n" in data:
        os.write(terminal, b"\\x1b[1;1R")
"""


@contextlib.contextmanager
def started(team, host, harness, prompt):
    rig = team.rig
    name, *args = rig.harnesses[harness].argv(prompt)
    argv = [*rig.prefix, sys.executable, "-c", IN_A_TERMINAL, name, *rig.harnesses[harness].unattended, *args]
    with open(rig.folder / "terminal.log", "wb") as log:
        lead = subprocess.Popen(
            argv, env=host.env, cwd=team.repo, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )
    try:
        yield
    finally:
        end(family(lead.pid), grace=0.5)
        lead.wait()


@pytest.mark.parametrize("harness", ["claude", "codex", "opencode"])
def test_a_lead_in_a_plain_terminal_spawns_ends_its_turn_and_is_woken(rig, harness):
    team, lead = Team(rig), harness
    team.outside.json("init", "--harness", lead, "--allow-lead")
    cli = team.lead.argv()[-1]
    spawn = f"{cli} --confined spawn --harness claude --task 'fix the flaky test'"
    rig.model.on(lead, "Please delegate", run=spawn)
    rig.model.on(lead, "mail await --thread", run=f"{cli} --confined mux doctor")
    rig.model.on(lead, "wakeable: true", say="Handed over.")
    working = team.will_answer("claude", "fix the flaky test", "It was a race", hold=True)

    with DefaultServer(team.outside.env) as host, started(team, host, lead, "Please delegate"):
        team.until_heard(lead, "wakeable: true")
        [me] = [unit for unit in units(team, lead) if not unit["spawnedBy"]]
        team.until_status(me, "idle")
        working.release()

        team.until(
            lambda: any(
                "Please delegate" in each.told and "It was a race" in each.told
                for each in rig.model.requests(lead)
            ),
            "the reply to wake the lead",
        )
        assert me["pane"] is None
        assert host.run("list-sessions", "-F", "#S").startswith("legion-repo-")
        assert "CLAUDE" not in host.run("show-environment", "-g")


@pytest.mark.parametrize("harness", ["gemini", "copilot"])
def test_a_lead_that_cannot_be_woken_there_is_told_so_and_waits(rig, harness):
    team, cli = allowed_team(rig, harness), "cyberlegion --confined"
    rig.model.on(harness, "Please delegate", run=f"{cli} mux doctor")
    rig.model.on(harness, "wakeable: false", run=f"{cli} spawn --harness claude --task 'fix the flaky test'")
    rig.model.on(harness, r"(mail await --thread \w+)", run=rf"{cli} \1")
    team.will_answer("claude", "fix the flaky test", "It was a race")

    with DefaultServer(team.outside.env) as host, started(team, host, harness, "Please delegate"):
        team.until_heard(harness, "It was a race")
        [me] = units(team, harness)
        team.until_status(me, "idle")
        assert (
            team.outside.json("send", "--to", me["id"], "--from", "cron", "--body", "x")["sent"][0]["wake"]
            == "unreachable"
        )


def test_no_server_is_started_inside_the_sandbox_of_codex(rig):
    """The hub, the socket's folder and sockets are all allowed, so that nothing else stops the spawn."""
    team = Team(rig)
    with DefaultServer(team.outside.env) as host:
        roots = [str(rig.folder), host.env["TMUX_TMPDIR"]]
        settings = {"writable_roots": roots, "network_access": True}
        rig.harnesses["codex"].configure({"sandbox_workspace_write": settings})
        spawn = f"{team.lead.argv()[-1]} spawn --harness command --task wait --cwd . -- cat"
        rig.model.on("codex", "Please delegate", run=spawn)

        with started(team, host, "codex", "Please delegate"):
            team.until_heard("codex", "a tmux server started here would be held in the sandbox")
        assert not os.path.exists(host.socket)


def test_a_person_who_waits_is_told_at_once_of_the_trust_dialog(rig):
    team = Team(rig, trusted=False)
    with DefaultServer(team.outside.env) as host:
        spawn = team.outside.argv("spawn", "--harness", "claude", "--task", "look", "--handle", "w", "--wait")
        with contextlib.closing(Terminal(spawn, host.env, team.repo)) as terminal:
            terminal.see("w is at a dialog; to answer it, run in another terminal: cyberlegion unit focus")
            assert terminal.process.poll() is None
