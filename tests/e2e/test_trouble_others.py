"""Model API failures on the real Gemini CLI, Copilot CLI and OpenCode. One launch of each meets them all."""

import shlex

import pytest

from tests.e2e.team import PATIENCE, Team
from tests.support.git import git

pytestmark = pytest.mark.lengthy


def trouble_of(team, unit):
    rows = team.outside.json("who", "--all", "--fields", "id,trouble")["units"]
    return next(row["trouble"] for row in rows if row["id"] == unit["id"]) or {}


@pytest.mark.parametrize("harness", ["gemini", "copilot", "opencode"])
def test_a_429_is_ridden_out_and_a_401_is_told(rig, harness):
    team = Team(rig)
    notified = rig.folder / "notified"
    notified.touch()
    git(team.repo, "config", "cyberlegion.retryAfter", "2s")
    git(team.repo, "config", "cyberlegion.notify", f"(cat; echo; echo END) >> {shlex.quote(str(notified))}")
    reply = f"{team.lead.argv()[-1]} --confined mail reply"

    outage = team.model.fail(harness, "429")
    unit = team.spawn(harness)
    trouble = team.until(lambda: trouble_of(team, unit), "the 429 to be trouble")
    assert trouble["cause"] == "rate-limit"
    assert "Rate limit exceeded" in trouble["message"]
    assert trouble["retryAt"]

    # The retry must bring the task back: Gemini CLI drops a prompt that failed from its history.
    team.model.on(harness, rf"(?s)({unit['brief']}).*fix the flaky test", run=rf"{reply} \1 --body Done")
    outage.recover()
    answer = team.lead.json("mail", "await", "--thread", unit["thread"], "--timeout", f"{PATIENCE}s")
    assert "Done" in str(answer)
    team.until(lambda: team.status(unit) == "idle" and not trouble_of(team, unit), "the trouble to pass")
    assert not notified.read_text()

    outage = team.model.fail(harness, "401")
    sent = team.send(unit, "and now the docs")
    error = team.lead.error("mail", "await", "--thread", sent["thread"], "--timeout", f"{PATIENCE}s")
    assert (error["code"], error["details"]["cause"]) == ("unit-stalled", "login")
    assert trouble_of(team, unit)["retryAt"] is None
    team.until(lambda: "END" in notified.read_text(), "notify to run")
    assert "login" in notified.read_text()

    # More mail does not wake it into the same failure. A nudge does, and that is no news.
    requests = outage.fired
    assert team.send(unit, "and the changelog")["wake"] == "deferred"
    team.lead.json("unit", "nudge", unit["id"])
    team.until(lambda: outage.fired > requests, "another try")
    team.until(lambda: trouble_of(team, unit)["retryAt"] is None, "that try to fail")
    outage.recover()
    team.lead.json("unit", "nudge", unit["id"])
    team.until_heard(harness, "and the changelog")
    team.until(lambda: team.status(unit) == "idle" and not trouble_of(team, unit), "the trouble to pass")
    assert notified.read_text().count("END") == 1

    if harness == "gemini":
        team.model.fail(harness, "usage-limit")
        team.send(unit, "one more thing")
        team.until(lambda: notified.read_text().count("END") == 2, "the owner to hear of the dialog")
        assert (team.status(unit), trouble_of(team, unit)["cause"]) == ("blocked", "usage-limit")
        assert "Usage limit reached for mock-model." in notified.read_text()
