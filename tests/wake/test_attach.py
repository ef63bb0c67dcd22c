"""Mail to a standing unit, shown in the attached pane."""

import pytest

from tests.support.mail import send
from tests.support.waiting import until


@pytest.fixture
def mail_owner(stage):
    stage.cli.json("unit", "register", "--standing", "--handle", "owner")

    def mail(body="news"):
        row = send(stage.cli, "owner", body, "--from=a-script")
        return row["wake"], row.get("why")

    return mail


def test_init_suggests_attach_only_in_a_pane(stage):
    init = ("init", "--harness", "claude", "--no-skills")
    assert stage.cli.json(*init)["help"] == ["cyberlegion mux doctor"]
    assert stage.lead.json(*init)["help"] == ["cyberlegion attach"]


def test_an_attached_agent_is_woken_for_earlier_and_later_mail(stage, mail_owner):
    agent = stage.by_hand()
    assert mail_owner("earlier") == ("unreachable", "no pane is attached")

    assert agent.do("shell", "cyberlegion attach")[0] == 0
    agent.until_heard("earlier")
    assert mail_owner("later")[0] in ("rung", "queued")
    agent.until_heard("later")
    assert (agent.heard("earlier"), agent.heard('to "owner"')) == (1, 2)


def test_a_plain_shell_gets_a_notification_and_no_key(stage, mail_owner):
    tmux = stage.tmux
    typed = stage.folder / "typed"
    pane = tmux.run("new-window", "-P", "-F", "#{pane_id}", f"stty raw; exec cat >{typed}")
    stage.cli.but(**tmux.env_of(pane)).json("attach")
    assert mail_owner() == ("unreachable", "nobody is looking at the attached pane's server")

    client = f"TMUX= exec {tmux.binary} -S {tmux.socket} attach -t main"
    window = tmux.run("new-session", "-d", "-x", "150", "-P", "-F", "#{pane_id}", client)
    until(lambda: tmux.run("list-clients"), "the client to attach")
    assert mail_owner() == ("rung", None)
    until(lambda: "new mail for you" in tmux.run("capture-pane", "-p", "-t", window), "the notification")

    tmux.run("send-keys", "-t", pane, "x")
    assert until(lambda: typed.exists() and typed.read_text(), "the test's own key") == "x"


def test_show_clear_and_a_dead_pane(stage, mail_owner):
    assert stage.cli.json("attach", "--show")["mainPane"] is None
    pane = stage.tmux.run("new-window", "-d", "-P", "-F", "#{pane_id}")
    assert stage.cli.but(**stage.tmux.env_of(pane)).json("attach")["mainPane"] == pane
    assert stage.cli.error("attach")["code"] == "no-mux"
    assert stage.cli.json("attach", "--show")["mainPane"] == pane

    stage.tmux.run("kill-pane", "-t", pane)
    assert "is gone" in until(lambda: stage.cli.json("attach", "--show").get("problem"), "the pane to go")
    assert mail_owner() == ("unreachable", "the attached pane is gone")
    assert not stage.cli.json("attach", "--clear").get("problem")
    assert mail_owner() == ("unreachable", "no pane is attached")
