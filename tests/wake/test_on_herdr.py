"""A unit's life on herdr, through the real command: spawn, reply, doorbell and close."""

import functools

import psutil
import pytest

from cyberlegion.legion.wake.ringing import SENTENCE
from cyberlegion.mux.panes import PLACEMENTS
from tests.support.herdr import HerdrServer
from tests.support.stand_in_agent import StandIn
from tests.support.waiting import until
from tests.wake.stage import DOORBELL, PASTE, Stage, is_running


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


@pytest.mark.parametrize(("state", "report"), [("blocked", "a dialog is up"), ("working", "queued")])
def test_herdrs_word_holds_the_doorbell_back_though_the_screen_looks_idle(stage, state, report):
    agent = stage.spawn(rewake=False)
    stage.report(agent, state)
    stage.send(agent)
    until(lambda: report in (stage.column(agent, "wake_report") or ""), "the watcher's report")
    assert agent.keys == ""

    stage.report(agent, "idle")
    agent.until_heard("news")
    assert agent.keys == DOORBELL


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
