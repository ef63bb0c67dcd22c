"""A unit's life on herdr, through the real command: spawn, reply, doorbell and close."""

import functools
import subprocess

import psutil
import pytest

from cyberlegion.legion.hub import bells
from cyberlegion.legion.wake.ringing import SENTENCE
from cyberlegion.mux.panes import PLACEMENTS
from tests.support.herdr import HerdrServer
from tests.support.mail import send
from tests.support.stand_in_agent import StandIn
from tests.support.waiting import until
from tests.wake.stage import DOORBELL, PASTE, Stage, is_running

pytestmark = pytest.mark.lengthy


class HerdrStage(Stage):
    def __init__(self, legion, folder, herdr):
        super().__init__(legion, folder, None)
        self.herdr = herdr

    @functools.cached_property
    def lead(self):
        cli = self.cli.but(CYBER_MUX="herdr", **self.herdr.env_of(self.herdr.first_pane))
        cli.id = cli.json("unit", "register", "--handle", "lead")["id"]
        return cli

    def panes(self):
        return {pane["pane_id"]: pane for pane in self.herdr.call("pane.list")["panes"]}

    def report(self, agent, state):
        self.herdr.call("pane.report_agent", pane_id=agent.pane, source="test", agent="claude", state=state)


@pytest.fixture
def stage(legion, tmp_path):
    stage = HerdrStage(legion, tmp_path, HerdrServer(tmp_path / "herdr"))
    yield stage
    stage.herdr.stop()
    stage.end()


@pytest.mark.parametrize("at", PLACEMENTS)
def test_a_unit_is_spawned_replies_and_is_closed(stage, at):
    agent = StandIn(stage.bin, "worker")
    flags = ["--harness", "claude", "--handle", "worker", "--cwd", stage.folder, "--at", at]
    unit = stage.lead.json("spawn", *flags, "--task", "count the files")
    assert "count the files" in agent.do("shell", f"cyberlegion mail read {unit['brief']} --ack")[1]

    panes = stage.panes()
    own, leads = panes[unit["pane"]], panes[stage.herdr.first_pane]
    assert (own["label"], leads["focused"]) == ("worker", True)
    assert (own["workspace_id"] == leads["workspace_id"]) == (at != "workspace")
    assert (own["tab_id"] == leads["tab_id"]) == at.startswith("pane:")
    process = psutil.Process(agent.pid)
    root = stage.herdr.call("pane.process_info", pane_id=unit["pane"])["process_info"]["shell_pid"]
    assert process.ppid() == root

    assert agent.do("shell", f"cyberlegion mail reply {unit['brief']} --body=forty-two")[0] == 0
    (reply,) = stage.lead.json("inbox")["messages"]
    assert "forty-two" in str(stage.lead.json("mail", "read", reply["id"]))

    stage.lead.json("unit", "close", unit["id"])
    assert (list(stage.panes()), is_running(process), agent.keys) == ([stage.herdr.first_pane], False, "")


def test_the_doorbell_leaves_a_draft_and_rings_past_a_dim_suggestion(stage):
    agent = stage.spawn(rewake=False, draft="half a thought", suggestion="delete everything")
    assert stage.send(agent)["why"] == "someone is typing there"
    assert agent.keys == ""

    agent.do("set", draft="")
    agent.until_heard("news")
    assert (agent.keys, agent.log("prompt")[1:]) == (DOORBELL, [SENTENCE])


def test_a_dialog_between_text_and_enter_gets_no_key(stage):
    agent = stage.spawn(rewake=False, ask_on_paste=True)
    assert stage.send(agent)["wake"] == "deferred"
    until(lambda: "a dialog is up" in (stage.column(agent, "wake_report") or ""), "the watcher's report")
    assert agent.keys == PASTE

    agent.do("interrupt")
    agent.until_heard("news")
    assert (agent.keys, agent.log("answered")) == (DOORBELL, [])


def test_herdrs_word_stops_no_wake_that_needs_no_typing(stage):
    agent = stage.spawn()
    stage.until_listening(agent, bells.WAITING_HOOK)
    stage.report(agent, "working")
    stage.send(agent)
    agent.until_heard("news")
    stage.until_status(agent, "idle")
    assert agent.keys == ""


@pytest.mark.parametrize("state", ["blocked", "working"])
def test_herdrs_word_holds_back_typing_and_leaves_the_hooks_status(stage, state):
    agent = stage.spawn(rewake=False)
    stage.report(agent, state)
    assert stage.send(agent)["why"] == f"its multiplexer says that it is {state}"
    if state == "blocked":
        assert stage.cli.error("unit", "clear", agent.id)["code"] == "unit-blocked"
    assert stage.column(agent, "status") == "idle"
    assert agent.keys == ""

    stage.report(agent, "idle")
    agent.until_heard("news")
    assert agent.keys == DOORBELL


def test_without_hooks_herdrs_word_is_the_status(stage):
    agent = stage.spawn(hooks=False)
    stage.report(agent, "blocked")
    assert stage.send(agent)["why"] == "a dialog is up"
    assert (stage.column(agent, "status"), agent.keys) == ("blocked", "")


def test_herdrs_idle_does_not_outrank_a_dialog_on_the_screen(stage):
    agent = stage.spawn(rewake=False)
    stage.report(agent, "idle")
    agent.do("ask")
    assert stage.send(agent)["why"] == "a dialog is up"
    assert stage.cli.error("unit", "clear", agent.id)["code"] == "unit-blocked"
    assert agent.keys == ""


def test_a_units_last_words_outlive_its_pane(stage):
    agent = stage.spawn()
    agent.do("set", draft="last words")
    agent.do("exit", 3)
    stage.until_status(agent, "exited")
    until(lambda: agent.pane not in stage.panes(), "the pane to go")
    assert stage.column(agent, "exit_status") == 3
    assert "last words" in str(stage.cli.json("unit", "read", agent.id))


def test_mail_for_the_person_says_that_herdrs_notifications_are_off(stage):
    stage.lead.json("attach")
    owner = stage.cli.json("unit", "register", "--standing", "--handle", "owner")["id"]
    sent = send(stage.cli, owner, "news", "--from=a-script")
    assert (sent["wake"], "ui.toast.delivery" in sent["why"]) == ("unreachable", True)


@pytest.mark.parametrize("resumes", [True, False])
def test_an_agent_that_herdr_has_resumed_is_not_doubled_or_left_behind(stage, resumes):
    # What herdr starts has none of our hooks, so the hub never hears of it.
    (stage.folder / "plain").mkdir()
    (stage.folder / "plain/claude").write_text("#!/bin/sh\nexec cat\n")
    (stage.folder / "plain/claude").chmod(0o755)
    stage.herdr.env["PATH"] = f"{stage.folder / 'plain'}:/usr/bin:/bin"
    stage.herdr.configure(f"session.resume_agents_on_restore = {str(resumes).lower()}")
    agent = stage.spawn()
    known = {"source": "herdr:claude", "agent": "claude", "agent_session_id": stage.column(agent, "session")}
    stage.herdr.call("pane.report_agent_session", pane_id=agent.pane, **known)
    stage.herdr.restart(restore=True)
    until(lambda: stage.who()[agent.id] == "exited", "the unit to have exited")

    person = stage.cli.but(CYBER_MUX="herdr", **stage.herdr.env_of(stage.herdr.first_pane))
    if resumes:
        for command in ("resume", "close"):
            error = person.error("unit", command, agent.id)
            assert (error["code"], agent.pane in error["message"]) == ("unit-running", True)
        subprocess.run(error["help"][0], shell=True, env=stage.cli.env, check=True, capture_output=True)
    assert person.json("unit", "resume", agent.id)["pane"] in stage.panes()
