"""What the dashboard shows."""

import contextlib
import re
import shlex
import sys

from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.lifecycle import states
from cyberlegion.legion.units.record import Status
from tests.support.mail import in_trouble, seed, send, sql
from tests.support.scripts import LINGER, script
from tests.support.waiting import until

WIDE = (160, 40)


def enrol(cli, parents):
    """Units whose ids are their handles, each with the spawner given."""
    with contextlib.closing(Hub(str(cli.hub))) as hub, hub.transaction(durable=False):
        for name, parent in parents.items():
            unit = states.register(hub, name, name)
            states.report(hub, unit, Status.IDLE)
            hub.change("UPDATE units SET spawned_by = ?, branch = ? WHERE id = ?", parent, f"on-{name}", name)


def test_trouble_shows_with_its_cause_and_next_try_and_the_apis_words_stay_text(top, owner):
    enrol(owner, {"lead": None, "patient": "lead", "locked": "lead"})
    in_trouble(owner, "patient", "rate-limit", retry_in=630)
    in_trouble(owner, "locked", "login", "[b]401\x1b[2J")
    view = top(owner)

    view.select("locked")
    view.see("!! 1 STALLED", "1 to retry", "lead !1 below", "login, no retry: [b]401\\x1b[2J")
    assert view.handles() == ["lead", "locked", "patient", "owner"]
    assert re.search("!! STALLED .* login", view.row("├ locked"))
    assert re.search("↻  in 10m .* rate-limit", view.row("└ patient"))
    view.select("patient")
    view.see("rate-limit, next try in 10m: the API's words")
    view.select("lead")
    view.until(lambda shown: "next try" not in shown, "the trouble to go")


def test_a_blocked_unit_and_its_branch_come_first_and_the_selection_stays(top, stage):
    stage.spawn("calm")
    asker = stage.spawn("asker", hold=True, status="working")
    view = top(stage.lead)
    view.select("calm")
    assert view.handles() == ["lead", "calm", "asker"]

    asker.do("ask")
    view.see("!! 1 BLOCKED", "lead !1 below")
    assert view.handles() == ["lead", "asker", "calm"]
    assert re.search(r"├ asker +!! BLOCKED +\d+s +claude", view.row("├ asker"))
    assert "calm" in view.row("›")

    view.press("up")
    view.see("Screen of asker", "Do you want to proceed?")
    view.press("t")
    view.see("Threads of asker", "lead → asker", "asker → lead")
    view.press("t", "z")
    view.until(lambda shown: "HARNESS" not in shown and "proceed?" in shown, "the screen alone")
    view.press("z")
    view.see("HARNESS")
    assert asker.keys == ""


def test_orphans_and_rings_are_each_listed_once(top, legion):
    enrol(legion, {"a": "b", "b": "a", "self": "self", "orphan": "gone", "deep": "orphan"})
    sql(legion, "UPDATE units SET status = 'blocked' WHERE id = 'deep'")
    view = top(legion)
    view.see("orphan !1 below", "on-deep")
    assert view.handles() == ["orphan", "deep", "b", "a", "self"]
    assert "deep" in view.row("›")


def test_two_hundred_units_can_be_walked_and_one_that_blocks_is_announced(top, legion):
    enrol(legion, {f"u{n:03}": None for n in range(200)})
    view = top(legion)
    view.see("200 idle")
    view.press("end", "pageup", "k", "k", "j")
    view.see("› u188")
    sql(legion, "UPDATE units SET status = 'blocked' WHERE id = 'u199'")
    view.see("!! 1 BLOCKED", "› u188")
    view.press("home", "pagedown")
    view.see("› u009")
    view.run(view.pilot.click("#units", offset=(5, 1)))
    view.see("› u199")


def test_looking_makes_no_hub_and_says_how_to_get_an_inbox(top, legion):
    view = top(legion)
    view.see("No units yet", "cyberlegion unit register --standing --handle owner")
    view.press("enter", "m", "x", "t", "tab", "enter", "r", "a", "down")
    assert not legion.hub.exists()

    legion.json("unit", "register", "--standing", "--handle", "owner")
    view.see("Inbox of owner")


def test_whose_inbox_it_is(top, legion, ann):
    view = top(ann)
    view.see("Inbox of ann")
    for handle, shown in (("boss", "boss"), ("chief", "ann"), ("owner", "owner")):
        legion.json("unit", "register", "--standing", "--handle", handle)
        view.see(handle, f"Inbox of {shown}")
    top(ann, owner="chief").see("Inbox of chief")


def test_reading_changes_nothing_and_a_long_message_scrolls(top, owner, ann):
    send(ann, "owner", "\n".join(f"line {n}." for n in range(60)), "--subject", "A question")
    seed(owner, ["x" * 20_007])
    before = sql(owner, "SELECT * FROM messages")
    view = top(owner)
    view.see("2 unread for you", "A question")
    assert view.row("ann").rstrip().endswith("* 1")

    view.press("tab")
    view.see("From ann", "line 0.")
    view.press("space")
    view.until(lambda shown: "line 0." not in shown and "line 15." in shown, "the next page")
    view.press("b")
    view.see("line 0.")
    view.press("down")
    view.see("From seed@label", "xxxx")
    view.run(view.pilot.resize_terminal(220, 100))
    view.press("z")
    view.see("7 more characters: cyberlegion mail read")
    assert sql(owner, "SELECT * FROM messages") == before


def test_other_peoples_text_stays_text(top, lead):
    handle = "[b]x[/]:smile:"
    unit = lead.json(*script(f"echo '[red]on[/oops] screen'; {LINGER}", "--handle", handle, "--cwd", "."))
    sender = lead.but(CYBERLEGION_AGENT_ID=unit["id"], TMUX_PANE=unit["pane"])
    send(sender, "lead", "[@click=app.quit]b[/] \x1b[2J\x9b\u202e", "--subject=[/]s\x1b]0;t\x07")
    body, subject = r"[@click=app.quit]b[/] \x1b[2J\x9b\u202e", r"[/]s\x1b]0;t\x07"
    view = top(lead, size=WIDE)
    view.select(handle)

    for keys, texts in (
        ([], [f"Screen of {handle}", "[red]on[/oops] screen", f"Threads of {handle}", subject]),
        (["x"], [f"Close {handle}?"]),
        (["n", "tab"], [f"From {handle}", subject, body]),
        (["r"], [f"Reply to {handle}", f"> {subject}"]),
        (["k", "ctrl+s"], [f"Sent to {handle}"]),
    ):
        view.press(*keys)
        view.see(*texts)
        assert not re.search("[\x07\x1b\x9b\u202e]", view.text())


def test_it_outlives_a_damaged_hub_and_a_dead_multiplexer(top, lead, tmux):
    view = top(lead)
    view.see("Screen of lead")
    [(version,)] = sql(lead, "PRAGMA user_version")
    sql(lead, "PRAGMA user_version = 99")
    view.see("NOT UPDATING hub-too-new", "› lead")
    sql(lead, f"PRAGMA user_version = {version}")
    view.until(lambda shown: "NOT UPDATING" not in shown, "it to recover")

    tmux.stop()
    view.see("exited", "pane-not-found")
    view.press("enter")
    view.until(lambda shown: shown.count("pane-not-found") == 2, "the jump to fail")


def test_without_a_terminal_it_is_an_error(legion):
    assert legion.error("top")["code"] == "no-terminal"


def in_a_pane(tmux, cli, *argv):
    """What an 80x24 pane that runs `argv` shows, as a function, and the pane."""
    command = shlex.join(["env", *(f"{name}={value}" for name, value in cli.env.items()), *argv])
    size = ["-x", "80", "-y", "24"]
    pane = tmux.run("new-session", "-d", *size, "-P", "-F", "#{pane_id}", f"{command}; echo ended $?; cat")
    return lambda: tmux.run("capture-pane", "-p", "-e", "-J", "-t", pane), pane


def test_in_a_real_terminal_without_colour_and_with_keys_typed_ahead(tmux, owner, ann):
    sql(owner, "UPDATE units SET status = 'blocked' WHERE handle = 'ann'")
    shown, pane = in_a_pane(tmux, owner.but(NO_COLOR=1), *owner.argv("top"))
    until(lambda: "!! BLOCKED" in shown() and "quit" in shown(), "the dashboard")
    codes = {code for found in re.findall(r"\x1b\[([\d;]*)m", shown()) for code in found.split(";")}
    assert "7" in codes
    assert codes <= {"", "0", "1", "2", "7", "39", "49"}

    tmux.run("send-keys", "-t", pane, "m", "xy q, all at once", "C-s")
    until(lambda: "Sent to ann" in shown(), "the mail to go")
    assert [row["body"] for row in ann.json("inbox")["messages"]] == ["xy q, all at once"]
    tmux.run("send-keys", "-t", pane, "q")
    until(lambda: "ended 0" in shown(), "it to quit")


def test_a_wrong_owner_or_a_missing_extra_is_said_before_anything_is_drawn(tmux, legion):
    wrong, _ = in_a_pane(tmux, legion, *legion.argv("top", "--owner", "nobody"))
    code = (
        "import sys; sys.modules['textual'] = None; from cyberlegion.frontends.entry import legion; legion()"
    )
    bare, _ = in_a_pane(tmux, legion, sys.executable, "-c", code, "top")
    until(lambda: "ended 1" in wrong() and "ended 1" in bare(), "both to fail")
    assert "unit-not-found" in wrong()
    assert "extra-missing" in bare()


def test_the_selected_units_tokens_and_cost_are_shown(top, owner):
    enrol(owner, {"busy": None})
    sql(owner, "UPDATE units SET usage = '[1234567, null, 89, 1.5]' WHERE id = 'busy'")
    view = top(owner, size=WIDE)

    view.select("busy")
    view.see("1,234,567 input · 89 output · $1.50")
    view.select("owner")
    view.until(lambda shown: "89 output" not in shown, "the count to go")
