"""Notices and hints say what is so, whoever finds an exit and whatever mail has been deleted."""

import os
import signal

import pytest

from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.mail.filters import Filter
from cyberlegion.legion.mail.waiting import Waiter
from tests.support.cli import finish
from tests.support.mail import bodies, seed, send, sql
from tests.support.scripts import LINGER, REPLY, is_running, script
from tests.support.waiting import until


def notices(cli):
    return cli.json("inbox", "--from", "@notice")["messages"]


def kill_unseen(lead, unit):
    [stamps] = sql(lead, "SELECT shell, process FROM units WHERE id = ?", unit["id"])
    pids = [int(stamp.split("|")[2]) for stamp in stamps]
    os.kill(pids[0], signal.SIGSTOP)
    for pid in reversed(pids):
        os.kill(pid, signal.SIGKILL)
    until(lambda: not any(map(is_running, pids)), "both to die")


@pytest.mark.parametrize(
    "finder",
    [
        script(LINGER, "--handle=worker", "--cwd=."),
        ["unit", "register", "--standing", "--handle=worker"],
        ["unit", "resume", "worker"],
        ["unit", "prune"],
    ],
    ids=["spawn", "register", "resume", "prune"],
)
def test_an_exit_that_nobody_saw_is_told_once_by_whoever_finds_it(lead, finder):
    unit = lead.json(*script(LINGER, "--handle=worker", "--cwd=."))
    kill_unseen(lead, unit)

    lead.json(*finder)
    lead.json("unit", "prune")

    # Once it runs again, its exit is no news.
    told = [] if "resume" in finder else [("worker exited", unit["thread"])]
    assert [(it["subject"], it["thread"]) for it in notices(lead)] == told


def test_deleting_a_reply_does_not_make_it_owed_again(lead, tmp_path):
    os.mkfifo(tmp_path / "go")
    unit = lead.json(*script(f"{REPLY} done; read x < go", "--cwd", tmp_path, "--wait"))
    lead.json("mail", "delete", unit["reply"]["id"])
    (tmp_path / "go").write_text("\n")

    error = lead.error("mail", "await", "--thread", unit["thread"])

    assert (error["code"], "without replying" in error["message"]) == ("unit-gone", False)
    assert notices(lead) == []


def test_a_spawn_that_was_killed_and_has_mail_ends_as_exited(lead):
    unit = lead.json(*script(LINGER, "--cwd=."))
    kill_unseen(lead, unit)
    sql(
        lead,
        """UPDATE units SET status = 'starting', shell = NULL, process = NULL, pending = 'spawn',
           pending_by = 'another-boot|||' WHERE id = ?""",
        unit["id"],
    )
    send(lead, unit["id"])

    assert [row["outcome"] for row in lead.json("unit", "prune")["pruned"]] == ["exited"]
    assert sql(lead, "SELECT status, pending FROM units WHERE id = ?", unit["id"]) == [("exited", None)]


def test_a_waiter_that_dies_between_its_claim_and_its_output_was_not_rung(ann, bob):
    hub = Hub(str(bob.hub))
    waiter = Waiter(hub, bob.id, Filter())
    try:
        sender = ann.start("send", "--to", "bob", "--body", "lost on the way")
        assert [message.body for message in waiter.wait(20)] == ["lost on the way"]
    finally:
        waiter.close()
        hub.close()

    assert finish(sender)["sent"][0]["wake"] != "rung"
    assert bodies(bob.json("inbox", "--unread")) == ["lost on the way"]


def test_from_takes_every_sender_that_a_listing_shows(ann, bob):
    send(ann, "bob", "from a unit")
    seed(bob, ["from a label"])
    seed(bob, ["from afar"], sender_name="scout@box")
    seed(bob, ["from us"], kind="notice", sender_name="cyberlegion")

    for message in bob.json("inbox")["messages"]:
        assert bodies(bob.json("inbox", "--from", message["sender"])) == [message["body"]]
    error = bob.error("mail", "await", "--from", "@notice")
    assert (error["code"], error["help"]) == ("usage-error", ["cyberlegion mail inbox --from @notice"])


@pytest.mark.parametrize("length", [1, 5])
def test_a_search_of_many_words_finds_them_or_names_the_limit(bob, length):
    words = [chr(0x4E00 + number) * length for number in range(10_001)]
    seed(bob, [" ".join(words[:1100]), " ".join(words[1:1100])])

    assert bob.json("mail", "search", *words[:1100])["count"] == 1
    assert bob.error("mail", "search", *words)["code"] == "too-large"
