"""Who may answer, on which hub, and what upkeep does with requests."""

import os
import shlex
import signal
import sys
from unittest import mock

import pytest

from cyberlegion import CodedError, Legion
from cyberlegion.frontends.mcp.tools import offered
from cyberlegion.legion.approvals import answering
from tests.support.folders import copy_live
from tests.support.gates import Asker
from tests.support.mail import sql
from tests.support.scripts import script
from tests.support.waiting import until


@pytest.fixture
def api(legion):
    with mock.patch.dict(os.environ, legion.env, clear=True), Legion() as opened:
        yield opened


def test_a_person_is_notified_and_only_a_person_answers(stage, tmp_path):
    lead, tmux = stage.lead, stage.tmux
    lead.json("attach")
    client = f"TMUX= exec {tmux.binary} -S {tmux.socket} attach -t main"
    window = tmux.run("new-session", "-d", "-x", "150", "-P", "-F", "#{pane_id}", client)
    until(lambda: tmux.run("list-clients"), "the client to attach")
    unit = Asker(lead)
    gate = unit.ask("touch a")
    until(lambda: "new mail for you" in tmux.run("capture-pane", "-p", "-t", window), "the notification")

    allow = f"cyberlegion --owner owner approval allow {gate.id}"
    assert lead.error("--confined", "approval", "allow", gate.id)["code"] == "confined"
    assert unit.cli.error("--owner", "owner", "approval", "allow", gate.id)["code"] == "person-only"
    assert not [name for name in offered(allow_spawn=True) if "approval" in name]

    agent = stage.harness().agent
    assert "person-only" in agent.do("shell", allow)[1]
    assert "person-only" in agent.do("run", allow)[1]

    code = f"import cyberlegion; cyberlegion.Legion(owner='owner').allow('{gate.id}')"
    bare = "env -u CYBERLEGION_AGENT_ID -u TMUX -u TMUX_PANE"
    said = tmp_path / "said"
    tries = f"{bare} {allow}; {bare} {shlex.join([sys.executable, '-c', code])}; echo END"
    lead.json(*script(f"({tries}) >{said} 2>&1; cat", "--cwd", "."))
    until(lambda: said.exists() and "END" in said.read_text(), "the spawned script to try")
    assert said.read_text().count("only a person answers a request, and you are the unit") == 2

    assert gate.is_waiting
    lead.json("approval", "allow", gate.id)
    assert gate.verdict() == "allow"


def test_the_owner_is_the_standing_unit_at_the_top_and_never_a_namesake(legion, asker):
    boss = legion.json("unit", "register", "--standing", "--handle", "boss")["id"]
    namesake = legion.registered("owner")
    asker(spawned_by=asker(spawned_by=boss).id).ask("touch a")
    stray = asker(spawned_by=namesake.id)
    stray.ask("touch b"), stray.ask("touch c")

    found = sql(legion, "SELECT handle, status FROM messages JOIN units ON units.id = recipient ORDER BY seq")
    assert found[0] == ("boss", "standing")
    assert found[1] == found[2] == (mock.ANY, "standing")
    assert found[1][0].startswith("owner-")


def test_an_answer_that_the_hook_does_not_take_is_withdrawn(api, asker, monkeypatch):
    gate = asker().ask("touch a")
    with monkeypatch.context() as patch:
        patch.setattr(answering, "TAKEN_WITHIN", 0)
        # Stopped while it has no part of the hub.
        api._actor.hub.rows("BEGIN IMMEDIATE")
        gate.hook.send_signal(signal.SIGSTOP)
        api._actor.hub.rows("COMMIT")
        with pytest.raises(CodedError, match="did not take the answer"):
            api.allow(gate.id)
    gate.hook.send_signal(signal.SIGCONT)

    [request] = api.approvals()
    assert (request.state, request.ended_at) == ("pending", None)
    assert api.deny(request, "no").reason == "no"
    assert gate.verdict() == "Denied by your owner: no"
    assert api.approvals(all=True) == [api.approval(request)]


def test_a_copy_answers_nothing_and_upkeep_settles_what_is_left(legion, asker, tmp_path):
    gate = asker().ask("touch a")
    backup, merged, plain = (legion.but(CYBERLEGION_ROOT=tmp_path / name) for name in "abc")
    legion.json("admin", "backup", backup.hub)
    copy_live(legion.hub, plain.hub, "bells")
    merged.json("admin", "migrate", "--from", legion.hub)
    for copy, code in ((backup, "hub-is-copy"), (plain, "hub-is-copy"), (merged, "approval-not-found")):
        assert copy.error("approval", "allow", gate.id)["code"] == code
    for copy in (backup, merged):
        assert sql(copy, "SELECT count(*), count(acked_at) FROM messages") == [(1, 1)]
    assert legion.json("admin", "gc", "--older-than", "0", "--apply")["approvals"] == 0
    assert gate.is_waiting

    gate.end()
    assert "orphaned-request" in legion.run("admin", "check").stdout
    legion.json("unit", "prune")
    assert legion.json("admin", "check")["ok"]
    assert sql(legion, "SELECT status FROM units WHERE recipe NOTNULL") == [("working",)]
    assert legion.json("admin", "gc", "--older-than", "0", "--apply")["approvals"] == 1
    assert legion.json("approval", "list", "--all")["count"] == 0
