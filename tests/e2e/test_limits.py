"""Real agents that are cut off, by the end of tmux and by a deadline, and then finish their work."""

import pytest

from tests.e2e.team import PATIENCE, READ_BRIEF, Team
from tests.support.mail import sql


@pytest.mark.lengthy
@pytest.mark.parametrize("harness", ["claude", "codex"])
def test_after_tmux_is_killed_an_agent_finishes_what_it_owed_and_a_deadline_ends_it(rig, harness):
    team = Team(rig)
    owner = team.outside.json("unit", "register", "--standing", "--handle", "owner")
    as_owner = ("--owner", owner["id"])
    rig.model.on(harness, READ_BRIEF, run=r"\1")
    working = rig.model.on(harness, "fix the flaky test", say="Never said.", hold=True)
    unit = team.spawn(harness, *as_owner, "--handle", "worker", "--deadline", "1h")
    team.until(lambda: working.fired, "the brief to be read")

    rig.tmux.run("kill-server")
    [notice] = team.until(lambda: team.outside.json("inbox", *as_owner)["messages"], "the notice")
    assert notice["subject"] == "worker exited: its multiplexer went away"
    assert "status" not in notice["body"]

    working.release()
    rig.model.on(harness, r"still owe a reply.*`(\S+ --confined mail send [^`]+) TEXT`", run=r"\1 Finished")
    rig.tmux.restart()
    shell = team.outside.but(**rig.tmux.env_of(rig.tmux.first_pane))
    [resumed] = shell.json("unit", "resume", "--all")["resumed"]
    assert (resumed["id"], resumed["deadline"]) == (unit["id"], "1h")
    waited = shell.json("mail", "await", *as_owner, "--thread", unit["thread"], "--timeout", f"{PATIENCE}s")
    assert waited["messages"][0]["body"] == "Finished"
    assert "fix the flaky test" in rig.model.requests(harness)[-1].told

    sql(shell, "UPDATE units SET deadline = 1 WHERE id = ?", unit["id"])
    shell.json("send", *as_owner, "--to", unit["id"], "--body", "a round for its watcher")
    team.until_status(unit, "exited")
    subjects = [message["subject"] for message in shell.json("inbox", *as_owner)["messages"]]
    assert "worker exited: it reached its deadline of 1ms" in subjects
