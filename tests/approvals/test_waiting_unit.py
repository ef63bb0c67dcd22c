"""What a unit that waits looks like, and how its hooks and its watcher end a request."""

import json

import pytest

from cyberlegion.legion.harnesses.wiring import hook_command
from tests.support import gates
from tests.support.mail import sql
from tests.support.waiting import until

DIALOG = "PermissionRequest"


@pytest.fixture
def worker(stage):
    agent = stage.spawn(task="work", status="working", hold=True, flags=["--on-ask", "owner"])
    session, started = stage.column(agent, "session"), []

    def ask(command, **changes):
        started.append(gates.Gate(agent.cli, gates.payload(command, DIALOG, session_id=session, **changes)))
        return started[-1].recorded()

    def ran(command, **changes):
        file = agent.folder / "payload"
        file.write_text(json.dumps(gates.payload(command, "PostToolUse", session_id=session, **changes)))
        assert agent.do("run", hook_command("claude", "PostToolUse", after_tool=True), str(file))[0] == 0

    agent.ask, agent.ran = ask, ran
    yield agent
    for gate in started:
        gate.end()


def waiting(stage):
    return [each for (each,) in sql(stage.cli, "SELECT id FROM approvals WHERE ended_at ISNULL")]


def test_the_hook_that_follows_an_answer_in_the_pane_closes_only_that_request(stage, worker):
    one, two, subagents = worker.ask("touch a"), worker.ask("touch b"), worker.ask("touch b", agent_id="s")
    worker.ran("ls")
    worker.ran("touch a", agent_id="s")
    assert (len(waiting(stage)), stage.column(worker, "status")) == (3, "blocked")

    worker.ran("touch b")
    assert "answered in the unit's pane" in two.verdict()
    assert set(waiting(stage)) == {one.id, subagents.id}

    worker.do("stop")
    assert "answered in the unit's pane" in stage.cli.error("approval", "deny", one.id)["message"]
    assert (waiting(stage), stage.column(worker, "status")) == ([subagents.id], "blocked")

    worker.ran("touch b", agent_id="s")
    stage.until_status(worker, "idle")
    assert (waiting(stage), worker.keys) == ([], "")


def test_it_stays_blocked_on_a_busy_screen_and_fails_no_wait(stage, worker):
    gate = worker.ask("touch a")
    sql(stage.cli, "UPDATE units SET status_at = status_at - 120000 WHERE id = ?", worker.id)
    assert "waits for its owner" in stage.send(worker)["why"]
    error = stage.lead.error("mail", "await", "--thread", worker.unit["thread"], "--timeout", "1ms")
    assert (error["code"], stage.column(worker, "status"), stage.notices()) == ("timed-out", "blocked", [])

    gate.hook.kill()
    stage.until_status(worker, "working")
    assert sql(stage.cli, "SELECT count(*) FROM messages WHERE kind = 'notice' AND acked_at ISNULL") == [(0,)]

    # The person answers the dialog, and the call runs on with no hook.
    gate = worker.ask("make")
    worker.do("set", _asking=True)
    # Each send waits for the watcher's report, and the second is of a round that began after the first.
    stage.send(worker), stage.send(worker)
    worker.do("set", _asking=False)
    assert "answered in the unit's pane" in gate.verdict()

    gate = worker.ask("touch c")
    worker.do("exit")
    until(lambda: not gate.is_waiting, "the hook to end with its unit")
    assert waiting(stage) == []


def test_a_time_out_and_the_lists_of_units_lead_to_a_request_only_while_it_waits(stage, worker):
    def offers(cli, *args):
        return "approval list" in str(cli.json(*args).get("help"))

    def time_out(*wanted):
        error = stage.lead.error("mail", "await", *wanted, "--timeout", "1ms")
        assert error["code"] == "timed-out"
        return "request for approval" in error["message"], error["help"][0] == "cyberlegion approval list"

    gate = worker.ask("touch a")
    assert time_out("--from", "worker") == time_out("--thread", worker.unit["thread"]) == (True, True)
    assert (offers(stage.lead, "who"), offers(stage.lead)) == (True, True)
    assert not offers(stage.lead, "--confined", "who")

    worker.ran("touch a")
    gate.verdict()
    assert time_out("--from", "worker") == (False, False)
    assert (offers(stage.lead, "who"), offers(stage.lead)) == (False, False)


def test_a_spawn_warns_until_a_pane_is_attached(stage, worker):
    assert "cyberlegion attach" in worker.unit["warnings"][0]
    stage.lead.json("attach")
    assert "warnings" not in stage.spawn("second", flags=["--on-ask", "owner"]).unit


def test_an_answer_just_after_the_dialog_was_answered_is_not_reported_as_taken(stage, worker):
    worker.do("set", _asking=True)
    until(lambda: "Do you want to proceed" in stage.tmux.run("capture-pane", "-p", "-t", worker.pane), "it")
    gate = worker.ask("touch a")
    # It lets go of the hub once it has had its first look.
    until(lambda: not gate.has_hub_open(), "its look")
    worker.do("set", _asking=False)
    until(lambda: "proceed" not in stage.tmux.run("capture-pane", "-p", "-t", worker.pane), "it to go")

    error = stage.cli.error("approval", "deny", gate.id)

    assert (error["code"], "answered in the unit's pane" in error["message"]) == ("approval-closed", True)
