"""Agents that a person started, set up by `init`, leading a worker of the other harness."""

import shlex
import subprocess

import pytest

from tests.e2e.team import Team


def start(team, harness, prompt):
    """As its user would, from a shell. Returns the pane."""
    rig = team.rig
    name, *args = rig.harnesses[harness].argv(prompt)
    argv = [name, *rig.harnesses[harness].unattended, *args]
    hub = f"CYBERLEGION_ROOT={team.lead.hub}"
    window = ("new-window", "-d", "-P", "-F", "#{pane_id}", "-e", hub, "-c", str(team.repo))
    return rig.tmux.run(*window, "/bin/sh", "-c", '"$@"; exec /bin/sh', "sh", *argv)


def units(team, harness):
    return [unit for unit in team.outside.json("who")["units"] if unit["harness"] == harness]


@pytest.mark.parametrize(("lead", "worker"), [("claude", "codex"), ("codex", "claude")])
def test_a_lead_delegates_ends_its_turn_and_is_woken_by_the_reply(rig, lead, worker):
    team = Team(rig)
    team.outside.json("init", "--harness", lead, "--allow-mail")
    cli, flags = team.lead.argv()[-1], " ".join(rig.harnesses[worker].unattended)
    spawn = f"{cli} spawn --harness {worker} --task 'fix the flaky test' -- {flags}"
    rig.model.on(lead, "Please delegate", run=spawn, escalate=True)
    rig.model.on(lead, "mail await --thread", say="Handed over.")
    working = team.will_answer(worker, "fix the flaky test", "It was a race", hold=True)
    rig.model.on(lead, r"When dealt with: (.*--confined mail ack \w+)", run=r"\1")
    # A Codex that a person started reaches the hub only through a rule, which must take this quoting.
    text = "It's `fixed`.\n\nThanks!"
    rig.model.on(lead, "acked", run=f"{cli} --confined send --to owner --body {shlex.quote(text)}")
    team.outside.json("unit", "register", "--standing", "--handle", "owner")

    pane = start(team, lead, "Please delegate")
    team.until_shown(pane, rig.harnesses[lead].permission_dialog)
    team.press(pane, "Enter")
    team.until_shown(pane, "Handed over.")
    [me] = units(team, lead)
    team.until_status(me, "idle")
    working.release()

    team.until_heard(lead, "It was a race")
    team.until(lambda: units(team, lead)[0]["unread"] == 0, "the lead's unprompted ack")
    inbox = ("--owner", "owner", "inbox", "--full")
    [report] = team.until(lambda: team.outside.json(*inbox)["messages"], "the lead's unprompted report")
    assert report["body"] == text
    assert (me["pane"], units(team, worker)[0]["spawnedBy"]) == (pane, me["id"])
    assert "You have cyberlegion mail" not in rig.screen(pane) or lead == "codex"


@pytest.mark.parametrize("harness", ["claude", "codex"])
def test_with_hooks_from_both_init_and_the_launch_nothing_shows_twice(rig, harness):
    team = Team(rig)
    team.outside.json("init", "--harness", harness, "--user", "--space", team.lead.hub)
    unit = team.idle_worker(harness)

    team.send(unit, "news just once")
    team.until_heard(harness, "news just once")
    told = rig.model.requests(harness)[-1].told
    assert (told.count("news just once"), told.count("in a cyberlegion team;")) == (1, 1)


def test_with_a_hub_fixed_by_init_the_suggested_commands_name_it(rig):
    team = Team(rig)
    other = team.outside.but(CYBERLEGION_ROOT=rig.folder / "other")
    team.outside.json("init", "--harness", "claude", "--space", other.hub)
    start(team, "claude", "Hello")

    team.until_heard("claude", f"--space {other.hub} mail")
    assert other.json("who")["count"] == 1


def test_a_nested_claude_leaves_its_parents_mail_and_status_alone(rig):
    team = Team(rig)
    team.outside.json("init", "--harness", "claude", "--user")
    parent = rig.model.on(
        "claude", "--confined mail read", run="claude -p 'Be brief'; echo nested gave $?", hold=True
    )
    rig.model.on("claude", "Be brief", run=f"{team.lead.argv()[-1]} --confined mail inbox")
    unit = team.lead.json("spawn", "--harness", "claude", "--task", "x", "--", "--allowedTools", "Bash")
    team.until(lambda: parent.fired, "the parent's turn")

    team.send(unit, "for the parent only")
    parent.release()
    team.until_heard("claude", "nested gave 0")

    nested = [request for request in rig.model.requests("claude") if "nested gave 0" not in request.told]
    assert not any("for the parent only" in request.told for request in nested)
    team.until_heard("claude", "for the parent only")
    assert [row["id"] for row in units(team, "claude")] == [unit["id"]]


@pytest.mark.parametrize(("args", "typed"), [(["-p", "Be brief"], ""), ([], "Be brief")])
def test_a_headless_claude_with_our_hooks_still_ends(rig, args, typed):
    team = Team(rig)
    team.outside.json("init", "--harness", "claude")
    rig.model.on("claude", "Be brief", say="Brief.")
    team.lead.json("unit", "register", "--handle", "person")

    argv = [*rig.prefix, rig.bin / "claude", *args]
    env = {**team.lead.env, "CLAUDE_CODE_ENTRYPOINT": "cli"}  # As it is inherited from an outer session.
    done = subprocess.run(
        argv, env=env, cwd=team.repo, input=typed, timeout=30, capture_output=True, text=True
    )

    assert done.stdout.strip() == "Brief."
    assert team.lead.json("unit", "whoami")["harness"] is None
    team.until(
        lambda: [unit["status"] for unit in units(team, "claude")] == ["exited"], "its exit to be seen"
    )


def test_two_codex_sessions_under_one_daemon_are_two_units(rig):
    team = Team(rig)
    team.outside.json("init", "--harness", "codex", "--user")
    hub = f"CYBERLEGION_ROOT={team.lead.hub}"
    window = ("new-window", "-d", "-P", "-F", "#{pane_id}", "-e", hub, "-c", str(team.repo))
    panes = []
    for name in ("one", "two"):
        panes.append(rig.tmux.run(*window, "codex", "--", f"Session {name}"))
        if name == "one":
            team.until_shown(panes[0], "Hooks need review")
            team.press(panes[0], "Down", "Enter")
        team.until_heard("codex", f"Session {name}")
    assert rig.is_running("app-server")
    _, second = team.until(lambda: len(found := units(team, "codex")) == 2 and found, "two units")
    team.until_status(second, "idle")

    team.outside.json("send", "--to", second["id"], "--from", "a-script", "--body", "for the second only")

    team.until_heard("codex", "for the second only")
    told = [request.told for request in rig.model.requests("codex") if "for the second only" in request.told]
    assert all("Session two" in text and "Session one" not in text for text in told)
