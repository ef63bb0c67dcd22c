"""A turn that ends while the agent's own work runs on is no idling, until that work is over."""

import pytest

from tests.e2e.test_claude_access import subagent
from tests.e2e.worker import Worker
from tests.support.mail import sql

pytestmark = pytest.mark.lengthy

IDLING = "Its turn ended with no reply"
IN_BACKGROUND = {
    "claude": ("Bash", {"command": "sh slow.sh", "run_in_background": True}),
    "codex": ("exec_command", {"cmd": "sh slow.sh", "yield_time_ms": 300}),
    "gemini": ("run_shell_command", {"command": "sh slow.sh", "is_background": True}),
}


def start(rig, harness):
    """`sh slow.sh` runs until the file `go` is there."""
    worker = Worker(rig, harness)
    worker.commit({"slow.sh": f"until [ -e {rig.folder}/go ]; do sleep 0.2; done\n"})
    worker.spawn("--access", "edit", "--allow", "sh slow.sh")
    return worker


def wait_after_a_minute(worker):
    """Age its status, and give the watcher a round in which to tell of that."""
    lead, unit = worker.team.lead, worker.unit
    worker.team.until(
        lambda: sql(lead, "SELECT 1 FROM units WHERE status = 'idle' AND background NOTNULL"), "work"
    )
    sql(lead, "UPDATE units SET status_at = status_at - 61000 WHERE id = ?", unit["id"])
    sql(lead, "UPDATE messages SET sent_at = sent_at - 61000")
    return lead.error("mail", "await", "--thread", unit["thread"], "--timeout", "4s")


def assert_let_be(worker):
    error = wait_after_a_minute(worker)
    assert (error["code"], "background work still runs" in error["message"]) == ("timed-out", True)
    assert worker.mail() == []


def assert_told(worker):
    [notice] = worker.team.until(worker.mail, "the notice")
    assert IDLING in notice


@pytest.mark.parametrize("harness", ["claude"])
def test_a_subagent_and_then_a_command_that_a_person_stops(rig, harness):
    worker = start(rig, harness)
    team = worker.team
    launch = worker.will(use=subagent("Ponder this"))
    pondering = rig.model.on(harness, "Ponder this", say="pondered at length", hold=True)
    worker.go()
    worker.result(launch)
    assert_let_be(worker)

    run = rig.model.on(harness, "pondered at length", use=IN_BACKGROUND[harness])
    pondering.release()
    worker.result(run)
    assert_let_be(worker)

    # No turn follows while the list of tasks stays open.
    requests = len(rig.model.requests(harness))
    team.press(worker.unit["pane"], "Down", "Enter", "x")
    assert_told(worker)
    assert len(rig.model.requests(harness)) == requests
    assert team.lead.error("mail", "await", "--thread", worker.unit["thread"])["code"] == "unit-stalled"


@pytest.mark.parametrize("harness", ["codex", "gemini"])
def test_a_background_command_whose_end_starts_no_turn(rig, harness):
    worker = start(rig, harness)
    run = worker.will(use=IN_BACKGROUND[harness])
    worker.go()
    worker.result(run)
    assert_let_be(worker)

    (rig.folder / "go").touch()
    assert_told(worker)
    error = worker.team.lead.error("mail", "await", "--thread", worker.unit["thread"])
    assert (error["code"], error["details"]["cause"]) == ("unit-stalled", "idle")


@pytest.mark.parametrize("harness", ["codex"])
def test_a_subagent_whose_end_starts_no_turn(rig, harness):
    worker = start(rig, harness)
    launch = worker.will(use=("multi_agent_v1.spawn_agent", {"message": "Ponder this"}))
    pondering = rig.model.on(harness, "Ponder this", say="pondered", hold=True)
    worker.go()
    worker.result(launch)
    assert_let_be(worker)

    pondering.release()
    assert_told(worker)
