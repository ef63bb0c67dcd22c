"""A request's way from the gate to a person and back."""

import json
import signal

import pytest

from tests.support.mail import sql
from tests.support.waiting import until


def unread(cli, owner="owner"):
    return cli.json("--owner", owner, "inbox", "--unread")["messages"]


def row(cli, unit):
    return next(each for each in cli.json("who")["units"] if each["id"] == unit.id)


def too_late(cli, request):
    error = cli.error("approval", "allow", request)
    assert error["code"] == "approval-closed"
    return error["message"]


def test_two_requests_each_get_only_their_own_answer_and_only_once(legion, asker):
    unit = asker(ask_timeout=0)
    hidden = "touch a \x1b[2K\u202e" + "x" * 9000 + "; rm b"
    first, second = unit.ask(hidden), unit.ask("touch c")

    listed = legion.toon("approval", "list")["approvals"]
    assert [(each["id"], each["unit"], each["tool"]) for each in listed] == [
        (first.id, unit.id, "Bash"),
        (second.id, unit.id, "Bash"),
    ]
    whole = legion.toon("approval", "show", first.id)["input"]
    assert whole.isprintable()
    assert json.loads(whole) == {"command": hidden}
    assert [(mail["kind"], mail["thread"]) for mail in unread(legion)] == [
        ("notice", first.id),
        ("notice", second.id),
    ]

    assert legion.json("approval", "deny", second.id, "--reason", "use d")["state"] == "denied"
    assert second.verdict() == "Denied by your owner: use d"
    assert first.is_waiting
    assert row(legion, unit)["status"] == "blocked"
    assert "was denied already" in too_late(legion, second.id)

    assert legion.json("approval", "allow", first.id)["state"] == "allowed"
    assert first.verdict() == "allow"
    assert (row(legion, unit)["status"], row(legion, unit)["denials"], unread(legion)) == ("working", 1, [])
    assert legion.json("approval", "list")["approvals"] == []


def test_a_request_that_nobody_answers_is_denied(legion, asker):
    gate = asker(ask_timeout=0.05).ask("touch a")
    assert "did not answer in 50ms" in gate.verdict()
    assert "nobody answered in time" in too_late(legion, gate.id)
    assert unread(legion) == []


@pytest.mark.parametrize("how", ["signalled", "killed", "its shell signalled", "unit closed"])
def test_a_request_ends_with_its_hook_or_its_unit(legion, asker, how):
    unit = asker()
    gate = unit.ask("touch a")
    if how == "unit closed":
        legion.json("unit", "close", unit.id)
    elif how == "its shell signalled":
        gate.process.terminate()
        until(lambda: gate.process.returncode is not None or gate.process.poll(), "the shell to end")
    else:
        gate.hook.send_signal(signal.SIGKILL if how == "killed" else signal.SIGTERM)
        until(lambda: not gate.is_waiting, "the hook to end")
    if how == "killed":
        assert legion.json("approval", "list")["count"] == 0

    assert (
        "was closed, since the unit " + ("was closed" if how == "unit closed" else "stopped")
    ) in too_late(legion, gate.id)
    assert unread(legion) == []
    assert how == "killed" or gate.verdict().startswith("Denied")


def test_a_question_is_answered_by_a_reason(legion, asker):
    gate = asker("ask").ask(None, "PermissionRequest-AskUserQuestion")
    assert legion.error("approval", "allow", gate.id)["code"] == "usage-error"
    legion.json("approval", "deny", gate.id, "--reason", "SQLite")
    assert gate.verdict() == "Your owner answers: SQLite"


def test_a_denial_is_recorded_within_bounds_and_stands_if_it_cant_be(legion, asker):
    unit = asker(relays=False)
    first = unit.denied("touch " + "a" * 50_000)
    [found] = legion.json("approval", "list", "--all")["approvals"]
    assert (found["state"], len(found["input"]) < 2100) == ("refused", True)
    assert "read access" in found["reason"]
    assert "never waited" in too_late(legion, first)

    copy = """WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < 99)
              INSERT INTO approvals (id, unit, kind, tool, state, asked_at, ended_at, in_pane, input)
              SELECT i, unit, kind, tool, state, asked_at, ended_at, 0, '' FROM approvals, n"""
    sql(legion, copy)
    unit.denied("touch b")
    assert (legion.json("approval", "list", "--all")["count"], row(legion, unit)["denials"]) == (100, 2)
    assert legion.error("approval", "show", first)["code"] == "approval-not-found"

    sql(legion, "CREATE TRIGGER jam BEFORE INSERT ON approvals BEGIN SELECT raise(ABORT, 'no'); END")
    unit.cli = unit.cli.but(CYBERLEGION_DEBUG=None)
    assert "read access" in unit.start("touch c").verdict()
    relayed = asker()
    relayed.cli = relayed.cli.but(CYBERLEGION_DEBUG=None)
    assert relayed.start("touch c").verdict().startswith("Denied")
    assert sql(legion, "SELECT count(*) FROM messages") == [(0,)]
