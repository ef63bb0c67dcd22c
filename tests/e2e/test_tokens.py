"""A unit's tokens against the scripted model's ledger, on the real harnesses."""

import os
import signal

import pytest

from cyberlegion.legion.units.liveness import pid_in
from tests.e2e.team import Team
from tests.support.mail import sql

pytestmark = pytest.mark.lengthy

HELP = {"description": "Help", "prompt": "Lend a hand"}
SUBAGENT = {
    "claude": ("Agent", {**HELP, "subagent_type": "general-purpose"}),
    "codex": ("multi_agent_v1.spawn_agent", {"message": "Lend a hand"}),
    "copilot": ("task", {**HELP, "agent_type": "general-purpose", "name": "helper"}),
    "gemini": ("invoke_agent", {"agent_name": "generalist", "prompt": "Lend a hand"}),
    "opencode": ("task", {**HELP, "subagent_type": "general"}),
}


def ledger(rig):
    """Without side requests, such as for a title, which no harness puts in its transcript."""
    requests = rig.model.requests()
    return {name: sum(it.usage[name] for it in requests) for name in ("input", "cached", "output")}


def until_counted(team, unit):
    def tokens():
        return next(row["tokens"] for row in team.lead.json("who")["units"] if row["id"] == unit["id"])

    team.until(lambda: team.status(unit) == "idle" and tokens() == ledger(team.rig), "the count to be right")


def use_subagent(team, harness, unit):
    answer = {"use": ("complete_task", {"result": {"response": "Lent"}})} if harness == "gemini" else {}
    team.model.on(harness, "get some help", use=SUBAGENT[harness])
    helped = team.model.on(harness, "Lend a hand", **answer or {"say": "Lent"})
    team.send(unit, "get some help")
    team.until(lambda: helped.fired, "the subagent to be answered")
    [request] = [it for it in team.model.requests() if it.rule == helped.index]
    assert "flaky test" not in request.new
    until_counted(team, unit)


def take_turn(team, harness, unit, text):
    team.send(unit, text)
    team.until_heard(harness, text)
    until_counted(team, unit)


@pytest.mark.parametrize("harness", ["claude", "codex"])
def test_the_count_holds_across_a_subagent_a_clear_a_kill_and_a_resume(rig, harness):
    team = Team(rig)
    unit = team.idle_worker(harness)
    until_counted(team, unit)
    use_subagent(team, harness, unit)

    team.until(lambda: team.status(unit) == team.seen(harness, unit) == "idle", "the unit to be idle")
    team.lead.json("unit", "clear", unit["id"])
    take_turn(team, harness, unit, "news after the clear")

    [(process,)] = sql(team.lead, f"SELECT harness_process FROM units WHERE id = '{unit['id']}'")
    os.kill(pid_in(process), signal.SIGKILL)
    team.until_status(unit, "exited")
    unit = team.lead.json("unit", "resume", unit["id"])
    take_turn(team, harness, unit, "news after the resume")

    [closed] = team.lead.json("unit", "close", unit["id"])["closed"]
    assert closed["tokens"] == ledger(rig)
    assert (closed["cost"] is not None) == (harness == "claude")


@pytest.mark.parametrize("harness", ["copilot", "gemini", "opencode"])
def test_the_other_harnesses_are_counted_with_their_subagents(rig, harness):
    team = Team(rig)
    unit = team.idle_worker(harness)
    until_counted(team, unit)
    use_subagent(team, harness, unit)

    assert team.lead.json("unit", "close", unit["id"])["closed"][0]["tokens"] == ledger(rig)
