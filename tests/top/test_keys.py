"""The keys that act."""

from pathlib import Path

import pytest

from tests.support.mail import seed, send, sql, unread
from tests.support.scripts import LINGER, script
from tests.support.waiting import until


def status(cli, unit):
    return sql(cli, "SELECT status FROM units WHERE id = ?", unit["id"])[0][0]


def test_enter_jumps_to_a_unit_or_to_the_sender_of_a_message(top, lead, tmux):
    talker = lead.json(
        *script(f"cyberlegion send --to lead --body look; {LINGER}", "--handle=talker", "--cwd", ".")
    )
    view = top(lead)
    view.see("1 unread for you")

    for keys, handle, pane in ((["tab"], "talker", talker["pane"]), (["tab"], "lead", tmux.first_pane)):
        view.press(*keys, "enter")
        view.see(f"Selected the pane of {handle}")
        assert tmux.run("display-message", "-p", "-t", "main:", "#{pane_id}") == pane


def test_mail_goes_to_whoever_was_selected_and_outlasts_updates_and_esc(top, owner, ann, bob):
    view = top(owner)
    view.select("ann")
    view.press("m", *"qx", "enter")
    sql(owner, "UPDATE units SET status = 'blocked' WHERE id = ?", bob.id)
    view.until(lambda _: view.handles()[0] == "bob", "the list to be reordered")
    view.press("ctrl+q", "escape", "q")
    view.see("has not been sent")
    view.press("n", "m", "a", "ctrl+s")

    view.see("Sent to ann; wake: unreachable")
    [message] = ann.json("inbox")["messages"]
    assert (message["body"], message["from"], unread(bob)) == ("qx\na", owner.id, [])
    view.press("q")
    assert view.app.return_code == 0


def test_a_send_that_fails_keeps_the_text_and_never_reaches_a_namesake(top, legion, owner, ann):
    view = top(owner)
    view.select("ann")
    view.press("m", "ctrl+s")
    view.see("the body is empty")
    view.press(*"kept")
    legion.json("unit", "close", "ann")
    namesake = legion.registered("ann")
    view.press("ctrl+s")
    view.see("unit-gone", "kept")
    assert unread(namesake) == []

    view.press("escape", "ctrl+c", "y")
    assert view.app.return_code == 0


def test_reply_and_ack_take_the_selected_message(top, owner, ann, bob):
    send(ann, "owner", "first")
    second = send(bob, "owner", "second")
    seed(owner, ["third"])
    view = top(owner)
    view.see("3 unread for you")
    # In the list of units, these two do nothing.
    view.press("a", "r", "tab", "down", "r", *"ok")
    owner.json("mail", "ack", "--owner=owner", sql(owner, "SELECT id FROM messages WHERE seq = 1")[0][0])
    view.until(lambda _: next(iter(view.app.board.inbox.items)) == second["id"], "the inbox to be reordered")
    view.press("ctrl+s")
    view.see("Sent to bob", "2 unread for you")
    [answer] = bob.json("inbox")["messages"]
    assert (answer["body"], answer["replyTo"], answer["thread"]) == ("ok", second["id"], second["thread"])

    view.press("a")
    view.see("1 unread for you", "From seed@label")
    assert [row["body"] for row in owner.json("inbox", "--owner=owner", "--unread")["messages"]] == ["third"]
    view.press("r")
    view.see("seed@label has no mailbox")


def test_close_asks_first_and_ends_the_unit_that_it_named(top, lead, tmux):
    one, two = (lead.json(*script(LINGER, "--handle", name)) for name in ("one", "two"))
    view = top(lead)
    view.select("one")
    view.press("x", "enter", "f", "n")
    view.press("x")
    view.see("Close one?")
    assert status(lead, one) == "active"
    sql(lead, "UPDATE units SET spawned_by = ? WHERE id = ?", two["id"], one["id"])
    view.until(lambda _: view.handles() == ["lead", "two", "one"], "the list to be reordered")
    view.press("y")

    view.see("Closed one")
    assert (status(lead, one), status(lead, two)) == ("closed", "active")
    assert one["pane"] not in tmux.run("list-panes", "-a", "-F", "#{pane_id}").split()
    assert not Path(one["worktree"]).exists()


@pytest.mark.parametrize(("key", "kept"), [("c", "work"), ("f", "refs/cyber-mux/saved/"), ("k", "/")])
def test_a_dirty_worktree_is_closed_only_by_a_chosen_way_out(top, lead, key, kept):
    unit = lead.json(*script(LINGER, "--handle", "messy", "--branch", "work"))
    edit = Path(unit["worktree"], "edit.txt")
    edit.write_text("precious")
    view = top(lead)
    view.select("messy")
    view.press("x", "y")
    view.see("worktree-dirty", "c commit the edits", "f save the edits", "k keep the worktree")
    view.press("y", "enter")
    assert (status(lead, unit), edit.exists()) == ("active", True)

    view.press(key)
    view.until(lambda shown: f"Closed messy; kept: {kept}" in " ".join(shown.split()), "the close")
    assert (status(lead, unit), edit.exists()) == ("closed", key == "k")


def test_closing_the_unit_that_it_runs_in_ends_it_too(lead, tmux):
    unit = lead.json(*script("cyberlegion top", "--handle", "watching", "--cwd", "."))

    def shown():
        return tmux.run("capture-pane", "-p", "-t", unit["pane"])

    until(lambda: "└ watching" in shown(), "the dashboard")
    tmux.run("send-keys", "-t", unit["pane"], "Down", "x")
    until(lambda: "Close watching?" in shown(), "the question")
    tmux.run("send-keys", "-t", unit["pane"], "y")
    until(lambda: unit["pane"] not in tmux.run("list-panes", "-a", "-F", "#{pane_id}").split(), "its end")
    assert status(lead, unit) == "closed"
