"""The watcher: races, notices, the cap on loops, resuming, and its own cost and end."""

import contextlib
import random
import shlex
import sys
import threading

import psutil
import pytest

from cyberlegion.legion.harnesses.base import Event
from cyberlegion.legion.hooks import handling
from cyberlegion.legion.hub import bells
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.mail import messages
from cyberlegion.legion.units import queries
from cyberlegion.legion.wake import reply_loops, ringing
from tests.support.mail import bodies, in_trouble, seed, send, sql
from tests.support.system import LINUX, bare_python_memory
from tests.support.waiting import until
from tests.wake.stage import is_running


def test_mail_that_lands_just_as_the_turn_ends_always_surfaces(stage):
    """The hook's body runs in this process, since 200 races of whole processes would take a minute."""
    unit_id = stage.by_hand(pane=False, rewake=False).id
    ways, shown, chance = set(), [], random.Random(0)
    together = threading.Barrier(2)
    with contextlib.ExitStack() as stack:
        hub, senders = (stack.enter_context(contextlib.closing(Hub(str(stage.cli.hub)))) for _ in range(2))
        rewake = stack.enter_context(bells.Listener(hub, unit_id, "rewake"))

        def fire(moment):
            before = len(shown)
            handling.handle(hub, queries.get(hub, unit_id), Event(moment, moment, None, None), shown.append)
            return len(shown) > before

        def stagger(steps):
            together.wait()
            for _ in range(steps):
                hub.path.encode()

        def mail(body, steps):
            stagger(steps)
            with senders.transaction(durable=False):
                messages.insert(senders, body, kind="mail", sender_name="x", recipient=unit_id, thread=body)
            ringing.ring_mailbox(senders, unit_id)

        fire("prompt")
        for race in range(200):
            sender = threading.Thread(target=mail, args=(f"race {race}.", chance.randrange(20_000)))
            sender.start()
            stagger(chance.randrange(20_000))
            continued = fire("stop")
            sender.join()
            ways.add(continued)
            if not continued:
                # A ring left from an earlier race must not pass for this one's.
                seq = hub.value("SELECT max(seq) FROM messages")
                report = f'[{seq}, 0, "queued", null]'
                until(lambda: queries.get(hub, unit_id).wake_report == report, "the watcher to ring")  # noqa: B023
                assert rewake.wait(20)
                assert fire("prompt")
            assert (len(shown), f"race {race}." in shown[-1]) == (race + 1, True)
    assert ways == {True, False}


def test_one_notice_for_each_change_of_state_and_none_is_taken_for_the_reply(stage):
    agent = stage.spawn(task="a job", rewake=False)
    thread = agent.unit["thread"]
    until(stage.notices, "the notice of idling")

    agent.do("ask")
    [notice] = until(lambda: [it for it in stage.notices() if "blocked" in it["subject"]], "the dialog's")
    assert (stage.notices(), "Do you want to proceed?" in notice["body"]) == ([notice], True)
    assert stage.send(agent)["wake"] == "deferred"
    assert stage.lead.json("mail", "await", "--thread", thread, "--max-wait=0")["outcome"] == "waiting"

    agent.do("exit", 3)
    error = stage.lead.error("mail", "await", "--thread", thread)
    assert error["code"] == "unit-gone"
    assert [(it["subject"], it["thread"]) for it in stage.notices()] == [
        ("worker exited with status 3", thread)
    ]


@pytest.mark.lengthy
def test_a_reply_withdraws_the_notice_of_idling(stage):
    agent = stage.spawn(task="a job", rewake=False)
    until(stage.notices, "the notice of idling")
    agent.cli.json("mail", "reply", agent.unit["brief"], "--body=done")
    assert stage.notices() == []


def test_await_fails_once_the_unit_has_sat_at_a_dialog_for_a_minute(stage):
    agent = stage.spawn(task="a job", hold=True, status="working")
    agent.do("ask")
    sql(stage.cli, "UPDATE units SET status_at = status_at - 60000 WHERE id = ?", agent.id)

    error = stage.lead.error("mail", "await", "--thread", agent.unit["thread"])
    assert (error["code"], error["help"][0]) == ("unit-blocked", f"cyberlegion unit focus {agent.id}")


def test_no_notice_of_idling_while_a_child_owes_a_reply(stage):
    parent = stage.spawn(task="a job", hold=True, status="working")
    seat = parent.cli.but(**stage.tmux.env_of(parent.pane))
    child = stage.spawn("child", task="a part", by=seat, hold=True, status="working")
    parent.do("set", hold=False)
    parent.do("stop")
    # The parent's watcher has passed its idling over by the time that it tells of a later one's.
    witness = stage.spawn("witness", task="a job")
    assert [notice["thread"] for notice in until(stage.notices, "a notice")] == [witness.unit["thread"]]

    child.cli.json("mail", "reply", child.unit["brief"], "--body=my part")
    parent.until_heard("my part")
    until(lambda: parent.unit["thread"] in str(stage.notices()), "the notice, now that nothing is owed")


def test_two_agents_that_answer_every_message_stop_at_the_cap(stage):
    agent = stage.spawn()
    peer = stage.cli.registered("peer")
    for _ in range(reply_loops.CAP // 2):
        seed(agent.cli, ["ping"], sender=peer.id, thread="loop", surfaced_at=1)
        seed(peer, ["pong"], sender=agent.id, thread="loop")
    # A doorbell that is slow to take is followed by another way, and a second turn would show held mail.
    stage.until_listening(agent, "rewake")
    assert send(peer, agent.id, "at the cap", "--thread=loop")["wake"] != "off"
    agent.until_heard("at the cap")
    agent.do("set")

    rows = [send(one, other.id, "over", "--thread=loop") for one, other in ((agent.cli, peer), (peer, agent))]
    assert [(row["wake"], row["why"]) for row in rows] == [("off", reply_loops.WHY)] * 2
    assert [notice["subject"] for notice in stage.notices()] == ["worker is in a reply loop"]
    agent.do("stop")
    assert not agent.heard('"over"')
    assert "over" in bodies(agent.cli.json("inbox", "--limit=0"))

    stage.cli.json("unit", "nudge", agent.id)
    agent.until_heard('"over"')


def test_after_a_reboot_resume_brings_back_the_id_conversation_and_inbox(stage):
    agent = stage.spawn()
    assert stage.lead.error("unit", "resume", agent.id)["code"] == "unit-running"
    stage.send(agent, "unread news", "--no-nudge")
    # Nothing gets to record its end, and afterwards every stamp is of another boot.
    [watcher] = stage.watchers(agent)
    watcher.kill()
    stage.tmux.restart()
    stamps = [f"{name} = 'earlier' || {name}" for name in ("shell", "process", "harness_process")]
    sql(stage.cli, f"UPDATE units SET {', '.join(stamps)}")
    assert set(stage.who().values()) == {"exited"}

    shell = stage.cli.but(**stage.tmux.env_of(stage.tmux.first_pane))
    assert shell.json("unit", "resume", agent.id)["id"] == agent.id
    agent.until_heard("unread news")
    until(lambda: len(agent.log("prompt")) == 2, "a turn for the mail")
    first, second = agent.log("started")
    assert (second["session"], second["source"], agent.heard("unread news")) == (
        first["session"],
        "resume",
        1,
    )


@pytest.mark.lengthy
def test_a_resumed_agent_gets_a_turn_only_if_it_owes_a_reply(stage):
    done, owing = stage.spawn("done"), stage.spawn("owing", task="a job")
    owing.cli.json("mail", "ack", owing.unit["brief"])
    stage.tmux.restart()

    shell = stage.cli.but(**stage.tmux.env_of(stage.tmux.first_pane))
    assert shell.json("unit", "resume", "--all")["count"] == 2

    owing.until_heard("still owe a reply")
    until(lambda: len(owing.log("prompt")) == 2, "its turn")
    stage.until_status(done, "idle")
    assert (len(done.log("prompt")), stage.column(done, "nudged_at")) == (1, None)


@pytest.mark.parametrize("kind", ["spawn", "by_hand"])
def test_the_watcher_is_small_and_ends_with_its_unit_as_does_the_waiting_hook(stage, kind):
    agent = getattr(stage, kind)()
    stage.until_listening(agent, "rewake")
    stage.send(agent)
    agent.until_heard("news")
    agent.do("set")
    stage.until_listening(agent, "rewake")
    [watcher] = until(lambda: len(found := stage.watchers(agent)) == 1 and found, "one watcher")
    # A Mac counts memory otherwise, and has no measured figure.
    if LINUX:
        assert watcher.memory_info().rss - bare_python_memory() < 11_000_000

    harness = psutil.Process(agent.pid)
    followers = [watcher, *harness.children()]
    harness.kill()
    until(lambda: not any(map(is_running, followers)), "all of them to end")
    assert stage.column(agent, "status") == "exited"


@pytest.mark.lengthy
def test_a_lead_in_trouble_whose_watcher_was_killed_gets_another_from_its_workers(stage):
    lead = stage.by_hand(pane=False)
    stage.until_listening(lead, "rewake")
    worker = stage.spawn()
    sql(stage.cli, "UPDATE units SET report_to = ? WHERE id = ?", lead.id, worker.id)
    [watcher] = until(lambda: len(found := stage.watchers(lead)) == 1 and found, "one watcher")
    watcher.kill()
    until(lambda: not is_running(watcher), "the watcher to end")
    in_trouble(stage.cli, lead.id, "rate-limit", retry_in=0)

    stage.send(worker)
    until(lambda: lead.log("prompt") and not stage.column(lead, "trouble"), "a retry that ends well")


def test_an_agent_that_registers_through_the_api_gets_a_watcher(stage):
    script = "import cyberlegion; cyberlegion.Legion().register()"
    assert stage.harness().agent.do("shell", shlex.join([sys.executable, "-c", script]))[0] == 0
    until(stage.watchers, "its watcher")


def test_an_old_waiting_hook_gives_way_to_a_new_one_and_starts_no_turn(stage):
    agent = stage.by_hand(pane=False)

    def notes():
        return list(stage.cli.hub.glob(f"bells/{agent.id}/rewake-*.note"))

    [first] = until(lambda: [note for note in notes() if note.with_suffix("").exists()], "the waiting hook")
    first.write_text(str(int(first.read_text()) - 3_600_000))
    agent.do("stop")

    until(lambda: notes() and first not in notes(), "its successor")
    assert agent.log("prompt") == []
    stage.send(agent)
    agent.until_heard("news")
