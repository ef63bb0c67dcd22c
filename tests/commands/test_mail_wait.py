"""`mail await` and `mail watch`, and the rule that nothing is consumed before it was written."""

import json
import os
import select
import shlex
import signal

import pytest

from tests.support.cli import finish
from tests.support.confinement import behind
from tests.support.mail import blocked, bodies, seed, send, sql, unread, with_backstop
from tests.support.scripts import script

NOW = ("--max-wait", "0")
A_DAY = 86400


def test_await_takes_the_oldest_unread_match_and_only_that(ann, bob):
    seed(bob, ["first", "second"], thread="a")
    seed(bob, ["third", "fourth"], thread="b")
    seed(bob, ["fifth"], thread="b", sender=ann.id)
    seed(bob, ["sixth"], thread="c", sender_name="cron")

    assert bodies(bob.json("mail", "await", "--from", "cron")) == ["sixth"]
    assert bodies(bob.json("mail", "await", "--from", "ann")) == ["fifth"]
    assert bodies(bob.json("mail", "await", "--thread", "c", "--thread", "b")) == ["third"]
    matched = bob.toon("mail", "await")
    assert (matched["outcome"], bodies(matched)) == ("matched", ["first"])
    assert unread(bob) == ["second", "fourth"]


def test_all_takes_one_per_thread_or_nothing(ann, bob):
    both = ["await", "--all", "--thread", "a", "--thread", "b"]
    seed(bob, ["a1", "a2"], thread="a")
    assert bob.error("mail", *both, "--timeout", "1ms")["details"]["threads"] == ["b"]
    assert unread(bob) == ["a1", "a2"]

    waiter = blocked(bob, *both)
    send(ann, "bob", "b1", "--thread", "b")
    assert bodies(finish(waiter)) == ["a1", "b1"]
    assert unread(bob) == ["a2"]


def test_the_senders_ring_wakes_a_waiter_that_would_never_look_by_itself(ann, bob):
    waiter = blocked(with_backstop(bob, A_DAY), "await")

    assert send(ann, "bob")["wake"] in ("rung", "queued")
    assert bodies(finish(waiter)) == ["hello"]


def test_mail_whose_sender_died_before_ringing_is_still_found(bob):
    waiter = blocked(with_backstop(bob, 0.05), "await", "--timeout", "0")
    seed(bob, ["unannounced"])
    assert bodies(finish(waiter)) == ["unannounced"]


def test_a_waiter_leaves_other_threads_alone_and_is_not_said_to_be_woken_by_them(ann, bob):
    waiter = blocked(bob, "await", "--thread", "mine")

    assert send(ann, "bob", "other")["wake"] == "unreachable"
    assert send(ann, "bob", "quiet", "--thread", "mine", "--no-nudge")["wake"] == "off"
    assert bodies(finish(waiter)) == ["quiet"]
    assert unread(bob) == ["other"]


def test_max_wait_succeeds_and_a_timeout_fails_each_with_the_awaited_units_status(ann, bob):
    thread = send(ann, "bob")["thread"]
    awaited = [{"id": bob.id, "handle": "bob", "status": "active"}]

    waiting = ann.json("mail", "await", "--thread", thread, "--max-wait", "10ms")
    assert (waiting["outcome"], waiting["messages"], waiting["awaited"]) == ("waiting", [], awaited)
    error = ann.error("mail", "await", "--thread", thread, "--timeout", "10ms", "--max-wait", "1h")
    assert (error["code"], error["exit"], error["details"]["awaited"]) == ("timed-out", 1, awaited)

    send(bob, "ann", "late", "--thread", thread)
    assert bodies(ann.toon(*shlex.split(error["help"][-1])[1:])) == ["late"]


def test_a_wait_for_a_label_is_taken_up_again_as_one(legion, bob):
    [again] = bob.error("mail", "await", "--from", "cron", "--timeout", "1ms")["help"]
    send(legion.registered("cron"), "bob", "from the unit")
    seed(bob, ["from the label"], sender_name="cron")

    assert bodies(bob.toon(*shlex.split(again)[1:])) == ["from the label"]


def test_a_notice_is_never_a_match(bob):
    seed(bob, ["it exited"], kind="notice", sender_name="cyberlegion")
    for flags in ([], ["--thread", "seeded"], ["--from", "cyberlegion"]):
        assert bob.json("mail", "await", *flags, *NOW)["outcome"] == "waiting"
    assert unread(bob) == ["it exited"]


def test_a_unit_that_exits_ends_the_wait_early(lead):
    unit = lead.json(*script("cyberlegion mail await --thread go >/dev/null", "--cwd", "."))
    waiter = blocked(with_backstop(lead, A_DAY), "await", "--thread", unit["thread"])
    send(lead, unit["id"], "now", "--thread", "go", "--no-nudge")

    error = finish(waiter)["error"]
    assert (error["code"], error["details"]["awaited"][0]["status"]) == ("unit-gone", "exited")
    assert lead.error("mail", "await", "--from", unit["id"])["code"] == "unit-gone"
    assert send(lead, unit["id"])["wake"] == "unreachable"


def test_a_reply_outlives_the_unit_that_sent_it(ann, bob):
    asked = send(ann, "bob")
    bob.json("mail", "reply", asked["id"], "--body", "done")
    ann.json("unit", "close", "bob")

    assert bodies(ann.json("mail", "await", "--thread", asked["thread"])) == ["done"]
    assert ann.error("mail", "await", "--thread", asked["thread"])["code"] == "unit-gone"


def test_a_dialog_ends_the_wait_only_after_a_minute(ann, bob):
    wait = ["mail", "await", "--thread", send(ann, "bob")["thread"], *NOW]
    # A moment in the future can't become a minute old while the test runs.
    sql(ann, "UPDATE units SET status = 'blocked', status_at = status_at + 600000 WHERE id = ?", bob.id)
    assert ann.json(*wait)["awaited"][0]["status"] == "blocked"

    sql(ann, "UPDATE units SET status_at = status_at - 660000 WHERE id = ?", bob.id)
    assert ann.error(*wait)["code"] == "unit-blocked"


def test_bad_values_are_named_and_consume_nothing(bob):
    seed(bob, ["kept"])
    for flag, value in [("--thread", ""), ("--from", ""), ("--timeout", "abc"), ("--max-wait", "30")]:
        error = bob.error("mail", "await", flag, value)
        assert (error["code"], error["exit"], flag in error["message"]) == ("usage-error", 2, True)
    assert bob.error("mail", "await", "--from", "@label")["code"] == "usage-error"
    assert bob.error("mail", "await", "--fields", "nonsense")["code"] == "usage-error"
    assert bob.error("mail", "await", "--all")["code"] == "missing-argument"
    assert unread(bob) == ["kept"]


def test_ctrl_c_ends_a_wait_with_a_coded_error_and_no_bell_left(bob):
    waiter = blocked(bob, "await", "--space", bob.hub)
    waiter.send_signal(signal.SIGINT)

    error = finish(waiter)["error"]
    assert (error["code"], error["help"]) == ("interrupted", [f"cyberlegion --space {bob.hub}"])
    assert not list(bob.hub.glob("bells/*/*"))


def test_a_killed_waiter_is_not_said_to_be_woken(ann, bob):
    waiter = blocked(bob, "await")
    waiter.kill()
    waiter.communicate()
    assert send(ann, "bob")["wake"] == "unreachable"


def test_a_waiter_killed_after_its_claim_loses_nothing(bob):
    [message] = seed(bob, ["more than a pipe holds " * 100_000])
    stuck = bob.start("mail", "await")
    assert stuck.stdout.read(1) == b"{"
    assert bob.json("mail", "await", *NOW)["outcome"] == "waiting"

    heir = blocked(with_backstop(bob, A_DAY), "await")
    stuck.kill()
    stuck.communicate()
    assert [each["id"] for each in finish(heir)["messages"]] == [message]


@pytest.mark.parametrize("stdout", ["closed", "full", "without a reader"])
def test_output_that_cannot_be_written_consumes_nothing(bob, stdout):
    if stdout == "full" and not os.path.exists("/dev/full"):
        pytest.skip("this system has no /dev/full")
    [message] = seed(bob, ["precious"])
    redirect = {"closed": ">&-", "full": ">/dev/full"}.get(stdout, "")
    caller = behind(bob, "sh", "-c", f'exec "$@" {redirect}', "sh")
    reader, writer = os.pipe()
    os.close(reader)

    with open(writer, "wb") as pipe, open(bob.cwd / "stderr", "wb") as stderr:
        for args in (["await"], ["read", message, "--ack"], ["ack", message], ["watch"]):
            assert caller.start("mail", *args, stdout=pipe, stderr=stderr).wait() == 1, args
    assert (bob.cwd / "stderr").read_text() == ""
    assert bodies(bob.json("mail", "await", *NOW)) == ["precious"]


def test_two_waiters_on_one_thread_get_one_reply_each(ann, bob):
    waiters = [blocked(bob, "await", "--thread", "t") for _ in range(2)]
    for text in ("one", "two"):
        send(ann, "bob", text, "--thread", "t")
    assert sorted(bodies(finish(waiter)) for waiter in waiters) == [["one"], ["two"]]


def test_thirty_waiters_over_a_backlog_of_three_thousand_each_get_their_own(ann, bob):
    backlog = seed(bob, map(str, range(3000)))
    threads = [f"t{number}" for number in range(15)]
    waiters = [bob.start("mail", "await", "--thread", thread) for thread in threads]
    takers = [bob.start("mail", "await", "--from", "seed") for _ in range(15)]
    senders = [ann.start("send", "--to", "bob", "--thread", thread, "--body", thread) for thread in threads]

    assert [finish(sender)["count"] for sender in senders] == [1] * 15
    assert [bodies(finish(waiter)) for waiter in waiters] == [[thread] for thread in threads]
    assert sorted(finish(taker)["messages"][0]["id"] for taker in takers) == sorted(backlog[:15])
    assert bob.json("inbox")["unread"] == 2985


def next_line(watcher):
    assert select.select([watcher.stdout], [], [], 60)[0], "no record was flushed"
    return watcher.stdout.readline().decode()


def test_watch_prints_what_is_unread_then_each_arrival_and_acks_nothing(ann, bob):
    acked, _ = seed(bob, ["acked", "waiting"])
    bob.json("mail", "ack", acked)
    watcher = blocked(with_backstop(bob, A_DAY), "watch", bufsize=0)
    try:
        assert json.loads(next_line(watcher))["body"] == "waiting"
        send(ann, "bob", "two\nlines")
        assert json.loads(next_line(watcher))["body"] == "two\nlines"
    finally:
        watcher.send_signal(signal.SIGINT)

    assert (watcher.communicate()[0], watcher.returncode) == (b"", 0)
    assert unread(bob) == ["waiting", "two\nlines"]


def test_watch_filters_and_ends_when_the_mailbox_is_closed(ann, bob):
    seed(bob, ["wrong sender"], thread="t")
    seed(bob, ["wrong thread"], sender=ann.id)
    seed(bob, ["right"], thread="t", sender=ann.id)
    watcher = blocked(bob, "watch", "--thread", "t", "--from", "ann")
    ann.json("unit", "close", "bob")

    assert (finish(watcher)["body"], watcher.returncode) == ("right", 0)
