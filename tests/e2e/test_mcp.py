"""Real harnesses send mail through `cyberlegion mcp`, each as its own unit."""

import subprocess

import pytest

from tests.e2e.team import PATIENCE, Team
from tests.e2e.test_leads import start, units

ALLOW = {"claude": ["--allowedTools", "mcp__cyberlegion"], "codex": []}


def with_server(rig, harness, **settings):
    """A team with a standing `boss`, and the server added to the harness as the manual says."""
    team = Team(rig)
    scope = ["--scope", "user"] if harness == "claude" else []
    add = [rig.bin / harness, "mcp", "add", *scope, "cyberlegion", "--", team.lead.argv()[-1], "mcp"]
    subprocess.run([*rig.prefix, *add], env=rig.env, cwd=team.repo, check=True, stdin=subprocess.DEVNULL)
    if harness == "codex":
        config = rig.harnesses[harness].settings()
        config["mcp_servers"]["cyberlegion"].update(required=True, **settings)
        rig.harnesses[harness].save(config)
    team.outside.json("unit", "register", "--standing", "--handle", "boss")
    return team


def will_send(team, harness, when, body):
    team.model.on(harness, when, call=("cyberlegion", "mail_send", {"to": ["boss"], "body": body}))


def sender(team, body):
    [message] = team.outside.json("--owner", "boss", "mail", "await", "--timeout", f"{PATIENCE}s")["messages"]
    assert message["body"] == body
    return message["from"]


@pytest.mark.parametrize("harness", ["claude", "codex"])
def test_a_spawned_unit_sends_as_itself_also_after_a_clear(rig, harness):
    team = with_server(rig, harness)
    will_send(team, harness, "--confined mail read", "before")
    will_send(team, harness, "Once more", "after")
    flags = [*rig.harnesses[harness].unattended, *ALLOW[harness]]
    unit = team.lead.json("spawn", "--harness", harness, "--task", "x", "--", *flags)
    assert sender(team, "before") == unit["id"]

    team.until(lambda: team.status(unit) == team.seen(harness, unit) == "idle", "the unit to be idle")
    team.lead.json("unit", "clear", unit["id"])
    team.send(unit, "Once more")
    assert sender(team, "after") == unit["id"]


def test_a_session_with_no_hooks_is_registered_on_first_use(rig):
    team = with_server(rig, "codex")
    will_send(team, "codex", "Report", "hello")
    pane = start(team, "codex", "Report")

    sent_by = sender(team, "hello")
    assert [(unit["id"], unit["pane"]) for unit in units(team, "codex")] == [(sent_by, pane)]


def test_two_codex_sessions_under_one_daemon_send_as_two_units(rig):
    team = with_server(rig, "codex")
    window = ("new-window", "-d", "-e", f"CYBERLEGION_ROOT={team.lead.hub}", "-c", str(team.repo))
    senders = set()
    for name in ("one", "two"):
        will_send(team, "codex", f"Session {name}", name)
        rig.tmux.run(*window, "codex", "--", f"Session {name}")
        senders.add(sender(team, name))
    assert rig.is_running("app-server")
    assert len(senders) == 2


def test_a_wait_that_codex_gave_up_on_consumes_nothing(rig):
    team = with_server(rig, "codex", tool_timeout_sec=3)
    team.model.on("codex", "Wait for it", call=("cyberlegion", "mail_await", {}))
    team.model.on("codex", "timed out", say="Gave up.")
    team.until_shown(start(team, "codex", "Wait for it"), "Gave up.")
    [unit] = units(team, "codex")

    team.until(lambda: not list(team.lead.hub.glob(f"bells/{unit['id']}/await-*")), "the wait to end")
    team.outside.json("--owner", "boss", "send", "--to", unit["id"], "--body", "late", "--no-nudge")
    assert units(team, "codex")[0]["unread"] == 1
