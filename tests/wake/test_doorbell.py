"""What is typed at an agent, byte for byte, and what never is."""

import os
import signal

import pytest

from cyberlegion.legion.wake.ringing import SENTENCE
from tests.support.cli import finish
from tests.support.mail import send, sql
from tests.support.stand_in_agent import PASTE_END, PASTE_START
from tests.support.waiting import until
from tests.wake.stage import DOORBELL, PASTE


def outcome(row):
    return row["wake"], row.get("why")


def until_reported(stage, agent, why):
    until(lambda: why in (stage.column(agent, "wake_report") or ""), f"the watcher to report {why!r}")


def test_a_waiting_hook_wakes_with_no_key_and_leaves_a_draft(stage):
    agent = stage.spawn(draft="half a thought")
    stage.until_listening(agent, "rewake")

    assert stage.send(agent)["wake"] in ("queued", "rung")
    agent.until_heard("news")
    assert agent.keys == ""


def test_no_key_answers_a_dialog_and_the_mail_shows_afterwards(stage):
    agent = stage.spawn(rewake=False)
    agent.do("ask")

    assert outcome(stage.send(agent)) == ("deferred", "a dialog is up")
    assert outcome(stage.cli.json("unit", "nudge", agent.id)) == ("deferred", "a dialog is up")
    assert stage.cli.error("unit", "clear", agent.id)["code"] == "unit-blocked"
    agent.do("tool")
    assert (agent.heard("news"), agent.keys) == (1, "")


def test_a_dialog_between_text_and_enter_gets_no_key(stage):
    agent = stage.spawn(rewake=False, ask_on_paste=True)

    assert stage.send(agent)["wake"] == "deferred"
    until_reported(stage, agent, "a dialog is up")
    assert agent.keys == PASTE

    agent.do("interrupt")
    agent.until_heard("news")
    assert (agent.keys, agent.log("answered")) == (DOORBELL, [])


def test_a_draft_is_untouched_and_a_dim_suggestion_neither_blocks_nor_is_submitted(stage):
    agent = stage.spawn(rewake=False, draft="half a thought", suggestion="delete everything")

    assert outcome(stage.send(agent)) == ("deferred", "someone is typing there")
    assert stage.cli.error("unit", "clear", agent.id)["code"] == "unit-busy"
    assert agent.keys == ""

    agent.do("set", draft="")
    agent.until_heard("news")
    assert (agent.keys, agent.log("prompt")[1:]) == (DOORBELL, [SENTENCE])


def test_an_agent_that_has_exited_to_its_shell_is_not_typed_at(stage):
    agent = stage.by_hand(rewake=False)
    agent.do("exit")
    stage.until_status(agent, "exited")

    assert outcome(stage.send(agent)) == ("unreachable", "it has exited")
    assert stage.cli.json("unit", "nudge", agent.id)["wake"] == "unreachable"
    assert stage.cli.error("unit", "clear", agent.id)["code"] == "unit-gone"
    assert stage.who()[agent.id] == "exited"
    screen = stage.tmux.run("capture-pane", "-p", "-t", agent.pane)
    assert "❯" in screen
    assert "cyberlegion mail" not in screen


def test_an_agent_suspended_to_its_shell_is_not_typed_at_until_it_is_back(stage):
    agent = stage.by_hand(rewake=False)
    stage.tmux.run("send-keys", "-t", agent.pane, "C-z")
    command = ["display-message", "-p", "-t", agent.pane, "#{pane_current_command}"]
    until(lambda: stage.tmux.run(*command) in ("sh", "dash", "bash"), "the shell to have the terminal")
    # Put back what the shell's prompt has spoiled, so that only the process tells the two apart.
    with open(stage.tmux.run("display-message", "-p", "-t", agent.pane, "#{pane_tty}"), "w") as terminal:
        until(lambda: "Stopped" in stage.tmux.run("capture-pane", "-p", "-t", agent.pane), "the shell")
        terminal.write("\x1b[H\x1b[J────\r\n❯\xa0\r\n────\x1b[2;3H")

    assert outcome(stage.send(agent)) == ("deferred", "its screen is not recognised")
    assert "cyberlegion mail" not in stage.tmux.run("capture-pane", "-p", "-t", agent.pane)

    stage.tmux.run("send-keys", "-t", agent.pane, "fg", "Enter")
    agent.do("set")
    agent.until_heard("news")


def test_a_swallowed_first_enter_is_repeated_but_the_text_is_not(stage):
    agent = stage.spawn(rewake=False, swallowed_enters=1)

    stage.send(agent)
    agent.until_heard("news")
    assert (agent.keys, agent.log("prompt")[1:]) == (DOORBELL + "\n", [SENTENCE])


def test_a_frozen_agent_is_not_reported_as_rung_nor_typed_at_twice(stage):
    agent = stage.spawn(rewake=False)
    os.kill(agent.pid, signal.SIGSTOP)
    # A frozen terminal program's input is not echoed, so nothing shows.
    assert stage.send(agent)["wake"] == "deferred"
    until_reported(stage, agent, "did not appear")

    # A change of status makes the watcher try again at once.
    sql(stage.cli, "UPDATE units SET status_at = status_at + 1 WHERE id = ?", agent.id)
    assert outcome(stage.send(agent, "more")) == ("deferred", "the text did not appear")
    os.kill(agent.pid, signal.SIGCONT)
    agent.until_heard("more")
    assert agent.keys == DOORBELL


def test_ten_senders_at_once_make_ten_mails_and_one_doorbell(stage):
    agent = stage.spawn(rewake=False)
    agent.do("set", hold=True)

    senders = [stage.lead.start("send", "--to", agent.id, f"--body=word {n}.") for n in range(10)]
    assert {finish(sender)["sent"][0]["wake"] for sender in senders} <= {"rung", "queued", "deferred"}
    agent.until_heard("word")
    agent.do("stop")
    assert [agent.heard(f"word {n}.") for n in range(10)] == [1] * 10
    assert agent.keys == DOORBELL


def test_an_interrupted_turn_does_not_stick_and_mid_turn_no_key_is_sent(stage):
    agent = stage.spawn(rewake=False, hold=True, status="working")

    assert stage.send(agent)["wake"] == "queued"
    assert stage.cli.json("unit", "nudge", agent.id)["wake"] == "queued"
    assert stage.cli.error("unit", "clear", agent.id)["code"] == "unit-busy"
    assert agent.keys == ""

    agent.do("set", hold=False)
    agent.do("interrupt")
    agent.until_heard("news")
    stage.until_status(agent, "idle")
    assert agent.keys == DOORBELL


def test_an_interrupted_turn_outside_any_pane_is_woken_once_the_mail_is_overdue(stage):
    agent = stage.by_hand(pane=False, hold=True)
    agent.do("prompt", "a long job")
    agent.do("interrupt")

    assert stage.send(agent)["wake"] == "queued"
    sql(stage.cli, "UPDATE messages SET sent_at = sent_at - 60000")
    agent.until_heard("news")


def test_an_agent_without_hooks_is_rung_after_its_turn_and_for_a_notice(stage):
    agent = stage.by_hand(hooks=False, hold=True)
    agent.do("prompt", "a long job")
    assert outcome(stage.send(agent)) == ("deferred", "it is in the middle of a turn")
    assert agent.keys == ""
    agent.do("set", hold=False)
    agent.do("stop")
    until_reported(stage, agent, "rung")
    assert agent.keys == DOORBELL

    [watcher] = stage.watchers(agent)
    watcher.kill()
    until(lambda: not stage.watchers(agent), "the watcher to die")
    child = stage.spawn(task="a job", hold=True, status="working")
    sql(stage.cli, "UPDATE units SET report_to = ? WHERE id = ?", agent.id, child.id)
    child.do("exit", 1)
    until(lambda: agent.keys == DOORBELL * 2, "a doorbell for the notice")


def test_a_nudge_repeats_what_is_unread_and_clear_keeps_the_unit(stage):
    agent = stage.spawn(rewake=False)
    assert send(stage.lead, agent.id, "news")["wake"] in ("rung", "deferred")
    agent.until_heard("news")
    stage.until_status(agent, "idle")

    stage.cli.json("unit", "nudge", agent.id)
    until(lambda: agent.heard("news") == 2, "the repeat")
    agent.do("set")

    assert stage.cli.json("unit", "clear", agent.id) == {"id": agent.id, "pane": agent.pane}
    until(lambda: agent.heard("news") == 3, "the new context to be shown what is unread")
    assert stage.id_of(agent.log("cleared")[0]) == agent.id
    assert agent.keys == DOORBELL * 2 + f"{PASTE_START}/clear{PASTE_END}\n"
    assert stage.cli.error("unit", "clear", stage.lead.id)["code"] == "not-an-agent"


def test_a_stranger_in_a_reused_pane_id_is_never_typed_at(stage):
    agent = stage.by_hand(rewake=False)
    stage.tmux.restart()
    stranger = stage.by_hand("stranger", rewake=False)
    assert stranger.pane == agent.pane
    assert stranger.id != agent.id

    assert stage.send(agent, "private")["wake"] == "unreachable"
    assert stage.cli.error("unit", "clear", agent.id)["code"] == "unit-gone"
    stranger.do("prompt", "hello")
    assert (stranger.keys, stranger.heard("private")) == ("", 0)


@pytest.mark.parametrize("kind", ["spawn", "by_hand"])
def test_someone_is_told_once_when_mail_waits_behind_an_unrecognised_screen(stage, kind):
    agent = getattr(stage, kind)(rewake=False)
    agent.do("set", disguised=True)
    sender = stage.lead if kind == "by_hand" else stage.cli.registered("peer")
    for body in ("one", "two"):
        assert send(sender, agent.id, body)["why"] == "its screen is not recognised"
    assert stage.notices() == []

    sql(stage.cli, "UPDATE messages SET sent_at = sent_at - 60000")
    sql(stage.cli, "UPDATE units SET status_at = status_at - 60000")
    [notice] = until(stage.notices, "the notice")
    assert "not recognised" in notice["body"] and f"unit focus {agent.id}" in notice["body"]

    send(sender, agent.id, "three")
    assert (len(stage.notices()), agent.keys) == (1, "")
    agent.do("set", disguised=False)
    agent.until_heard("three")
    until(lambda: not stage.notices(), "the notice to be withdrawn")
