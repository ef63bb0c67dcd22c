"""Real harnesses whose model API fails, and then recovers."""

import json
import time
from datetime import datetime

import pytest

from tests.e2e.outages import TroubledTeam
from tests.e2e.test_leads import start, units
from tests.support.waiting import until

pytestmark = pytest.mark.lengthy
BOTH = pytest.mark.parametrize("harness", ["claude", "codex"])


def rides_out(team, harness, unit, kind, cause):
    outage = team.model.fail(harness, kind)
    sent = team.ask(harness, unit, f"a question during {kind}")
    assert team.until_trouble(unit, cause)["retryAt"]
    outage.recover()
    assert team.reply_on(sent["thread"]) == "Done"
    team.until_well(unit)


def stalls_on(team, harness, unit, kind, cause, remedy):
    outage, before = team.model.fail(harness, kind), team.notified()
    sent = team.ask(harness, unit, f"a question during {kind}")
    error = team.failed_wait(sent["thread"])
    assert (error["code"], cause in error["message"]) == ("unit-stalled", True)
    assert team.trouble(unit)["retryAt"] is None
    subject = f"{unit['handle']} is in trouble: {cause}"
    team.until(lambda: subject in team.notified(), "notify to run")
    outage.recover()
    held = team.boss("send", "--to", unit["id"], "--body", "any news?")["sent"][0]
    assert (held["wake"], cause in held["why"]) == ("deferred", True)

    for verb in remedy:
        team.boss("unit", verb, unit["id"])
    assert team.reply_on(sent["thread"]) == "Done"
    team.until_well(unit)
    assert (team.notices(), team.notified()) == ([], [*before, subject])


@pytest.mark.parametrize("harness", ["claude", pytest.param("codex", marks=pytest.mark.thorough)])
def test_passing_failures_are_ridden_out_and_the_others_reach_the_owner_once(rig, harness):
    team = TroubledTeam(rig)
    # The very first turn fails, so the brief is still unread when it is tried again.
    outage = team.model.fail(harness, "429")
    unit = team.hire(harness)
    assert team.until_trouble(unit, "rate-limit")["message"]
    team.until(lambda: sum("cut your last turn short" in it.new for it in team.model.requests()), "a retry")
    outage.recover()
    assert team.reply_on(unit["thread"]) == "Done"
    team.until_well(unit)
    rides_out(team, harness, unit, "500", "server-error")
    assert (team.notices(), team.notified()) == ([], [])

    stalls_on(team, harness, unit, "401", "login", ["nudge"])
    stalls_on(team, harness, unit, "context-full", "context-full", ["clear", "nudge"])


@BOTH
def test_a_usage_limit_holds_wakes_until_its_reset(rig, harness):
    rig.subscribe()
    team = TroubledTeam(rig)
    unit = team.hire(harness)
    assert team.reply_on(unit["thread"]) == "Done"
    team.until_well(unit)

    reset = int(time.time()) + (8 if harness == "codex" else 3600)
    outage = team.model.fail(harness, "usage-limit", resets_at=reset)
    sent = team.ask(harness, unit, "a question at the limit")
    team.until(team.notified, "notify to run")
    outage.recover()
    if harness == "claude":
        trouble = team.until_trouble(unit, "usage-limit")
        assert datetime.fromisoformat(trouble["retryAt"]).timestamp() == reset
        held = team.boss("send", "--to", unit["id"], "--body", "any news?")["sent"][0]
        assert (held["wake"], trouble["retryAt"] in held["why"]) == ("deferred", True)
        # It would go on by itself, but only over a minute after the reset.
        team.boss("unit", "nudge", unit["id"])
    assert team.reply_on(sent["thread"]) == "Done"
    assert harness == "claude" or time.time() > reset
    team.until_well(unit)
    assert (team.notices(), team.notified()) == ([], [f"{unit['handle']} is in trouble: usage-limit"])


@pytest.mark.thorough
def test_claude_is_left_to_continue_by_itself_after_a_five_hour_limit(rig):
    rig.subscribe()
    team = TroubledTeam(rig)
    outage = team.model.fail("claude", "usage-limit", resets_at=time.time() + 15)
    unit = team.hire("claude")
    team.until_trouble(unit, "usage-limit")
    outage.recover()

    until(lambda: team.model.heard("claude", "usage limit has reset"), "it to go on", 240)
    team.until_well(unit)
    assert not team.model.heard("claude", "cut your last turn short")


@pytest.mark.parametrize(
    ("harness", "missing_hook"),
    # The hooks that 0.1.0 installed lack StopFailure.
    [("claude", None), ("claude", "StopFailure"), pytest.param("codex", None, marks=pytest.mark.thorough)],
)
def test_a_lead_that_gets_429_as_a_reply_wakes_it_takes_up_that_reply(rig, harness, missing_hook):
    team = TroubledTeam(rig)
    team.outside.json("init", "--harness", harness, "--allow-mail")
    if missing_hook:
        file = team.repo / ".claude/settings.local.json"
        settings = json.loads(file.read_text())
        del settings["hooks"][missing_hook]
        file.write_text(json.dumps(settings))
    team.model.on(harness, "Hello", say="Waiting.")
    team.until_shown(start(team, harness, "Hello"), "Waiting.")
    [lead] = units(team, harness)
    team.until_well(lead)

    rides_out(team, harness, lead, "429", "rate-limit")
    assert team.notices() == []
