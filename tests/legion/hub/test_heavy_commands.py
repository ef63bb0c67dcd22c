"""No command's cost falls on the others, held without a clock: SQLite's steps, bytes and memory."""

import contextlib
import os
import signal
import sqlite3
import subprocess
import sys
import tracemalloc
from types import SimpleNamespace

import psutil
import pytest

from cyberlegion.commands import LEGION
from cyberlegion.commands.call import Call
from cyberlegion.contract.errors import CodedError
from cyberlegion.legion.hub import additions, turns, values
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.lifecycle import stale_files, states
from cyberlegion.legion.mail import bulk, messages, search_index
from cyberlegion.mux import processes
from tests.support.mail import bodies, seed, send, sql
from tests.support.waiting import until

TURN = 200
LONG = "é" * 500_000 + " Needle"
linux_only = pytest.mark.skipif(not processes._HAS_PROC, reason="other systems don't list their locks")


class Meter:
    """Runs commands in this process. `held` has SQLite's steps for each time that the write lock was held."""

    def __init__(self, legion, monkeypatch):
        self.path, self.root = legion.hub, str(legion.hub)
        self.in_pause = lambda: None
        self.steps, self.pauses, self.held, self.printed = 0, 0, [], []
        connect, begin, end = Hub._connect, Hub._begin, Hub._end

        def connecting(hub, path):
            connection = connect(hub, path)
            connection.set_progress_handler(self._step, 1)
            return connection

        def beginning(hub):
            begin(hub)
            self._began = self.steps

        def ending(hub, *, commit):
            end(hub, commit=commit)
            self.held.append(self.steps - self._began)

        for name, method in (("_connect", connecting), ("_begin", beginning), ("_end", ending)):
            monkeypatch.setattr(Hub, name, method)
        monkeypatch.setattr(turns, "time", SimpleNamespace(monotonic=lambda: 0, sleep=self._pause))
        monkeypatch.setattr(turns, "ROWS", TURN)
        monkeypatch.setattr(os, "environ", dict(legion.env))

    def _step(self):
        self.steps += 1

    def _pause(self, seconds):
        assert seconds > 0.025, "a waiting sender naps for that long"
        self.pauses += 1
        self.in_pause()

    def run(self, unit, path, **given):
        os.environ.update(CYBERLEGION_AGENT_ID=unit.id, CYBERLEGION_ROOT=self.root)
        self.steps, self.pauses, self.held = 0, 0, []
        Call(LEGION, path, given, self.printed.append).run()
        return self.printed.pop()

    def open(self):
        return contextlib.closing(Hub(self.root))

    def unit(self, handle):
        with self.open() as hub:
            states.register(hub, handle, handle)
        return SimpleNamespace(id=handle, hub=self.root)


@pytest.fixture
def meter(legion, monkeypatch):
    return Meter(legion, monkeypatch)


def collect(meter, unit, count):
    seed(unit, ["done"] * count, sent_at=1, acked_at=1)
    assert meter.run(unit, "admin gc", older_than=60, apply=True)["messages"] == count


def ack_all(meter, unit, count):
    seed(unit, ["news"] * count)
    assert meter.run(unit, "mail ack", all=True)["count"] == count


def first_search(meter, unit, count):
    seed(unit, ["needle"] * count)
    assert meter.run(unit, "mail search", text=["needle"])["count"] == count


def delete_indexed(meter, unit, count):
    ids = seed(unit, ["needle"] * count)
    meter.run(unit, "mail search", text=["needle"])
    assert meter.run(unit, "mail delete", id=ids)["count"] == count


def adopt(meter, unit, count):
    heir = meter.unit(f"heir{count}")
    seed(unit, ["mine"] * count)
    with meter.open() as hub:
        hub.change("UPDATE units SET status = 'exited' WHERE id = ?", heir.id)
    meter.run(unit, "unit register", adopt=heir.id, handle=f"back{count}")
    with contextlib.closing(sqlite3.connect(meter.path / "hub.db")) as db:
        assert db.execute("SELECT count(*) FROM messages WHERE recipient = ?", [heir.id]).fetchone() == (
            count,
        )


def migrate(meter, unit, count):
    source = SimpleNamespace(id=f"from{count}", hub=f"{meter.root}-{count}")
    with contextlib.closing(Hub(source.hub)) as hub:
        states.register(hub, source.id, source.id)
    seed(source, ["old"] * count)
    assert meter.run(unit, "admin migrate", **{"from": source.hub})["messages"] == count


@pytest.mark.parametrize("job", [collect, ack_all, first_search, delete_indexed, adopt, migrate])
def test_a_job_of_four_times_the_size_holds_the_lock_no_longer_and_does_linear_work(meter, job):
    job(meter, meter.unit("small"), TURN + 50)
    longest, steps = max(meter.held), meter.steps
    job(meter, meter.unit("large"), 4 * (TURN + 50))

    assert max(meter.held) < 1.5 * longest
    assert meter.steps < 6 * steps
    assert meter.pauses >= 3


def test_a_turn_ends_early_on_a_slow_machine_and_rests_longer_after_a_wait(legion, monkeypatch):
    clock, pauses = iter(range(100)), []
    monkeypatch.setattr(turns, "time", SimpleNamespace(monotonic=clock.__next__, sleep=pauses.append))
    with contextlib.closing(Hub(str(legion.hub))) as hub:
        turns.Turns(hub).run("abc", lambda name: values.put(hub, name, 1))

    assert pauses == [0.5] * 3


def test_gc_spares_the_rest_of_a_thread_that_comes_to_life_meanwhile(meter):
    ann = meter.unit("ann")
    seed(ann, ["done"] * 2 * TURN, sent_at=1, acked_at=1)
    meter.in_pause = lambda: seed(ann, ["one more thing"])

    assert meter.run(ann, "admin gc", older_than=60, apply=True)["messages"] == TURN


def test_long_bodies_are_deleted_a_few_at_a_time(meter):
    ann = meter.unit("ann")
    meter.run(ann, "mail delete", id=seed(ann, [LONG] * 3))

    assert len(meter.held) > 3


def test_prune_finishes_an_adoption_that_was_killed(ann, bob):
    seed(ann, ["read"] * 300, acked_at=1)
    seed(ann, ["unread"])
    with contextlib.closing(Hub(str(ann.hub))) as hub, hub.transaction():
        bulk.hand_over(hub, ann.id, bob.id)

    assert bodies(bob.json("inbox", "--unread")) == ["unread"]
    assert [row["kind"] for row in bob.json("admin", "check")["problems"]] == ["unfinished-adoption"]
    bob.json("unit", "prune")
    assert (bob.json("inbox")["count"], bob.json("admin", "check")["ok"]) == (301, True)


def test_a_sweep_spares_the_folder_of_a_unit_that_came_between_its_turns(meter):
    meter.unit("ann")
    names = [f"unit{number:08}" for number in range(TURN + 1)]
    meter.in_pause = lambda: meter.unit(names[-1])
    with meter.open() as hub:
        for name in names:
            hub.folder("bells", name)
        stale_files.sweep(hub)

    assert [name for name in os.listdir(meter.path / "bells") if name in names] == names[-1:]


def test_an_upgrade_does_no_more_work_for_more_mail(meter, monkeypatch):
    def steps(count):
        root = f"{meter.root}-{count}"
        with monkeypatch.context() as old, contextlib.closing(Hub(root)) as hub:
            old.setattr(additions, "ADDITIONS", ())
            hub.change(
                """INSERT INTO units (id, handle, named_at, created_at, status, status_at, report_to)
                   VALUES ('u', 'u', 1, 1, 'idle', 1, 'lead')"""
            )
            hub.change(
                """WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?)
                   INSERT INTO messages (id, kind, sender, sender_name, recipient, thread, sent_at)
                   SELECT i, 'mail', 'u', 'u', 'u', i, 1 FROM n""",
                count,
            )
        with contextlib.closing(Hub(root)) as hub:
            hub.rows("SELECT 1")
        return meter.held[-1]

    assert steps(5000) == steps(1000)


def test_a_long_body_is_stored_once_for_all_and_goes_with_its_last_copy(meter, legion):
    units = [meter.unit(f"u{number}") for number in range(20)]
    sent = meter.run(units[0], "mail send", to=[unit.id for unit in units], body=LONG, no_nudge=True)["sent"]
    assert (legion.hub / "hub.db").stat().st_size < 2 * len(LONG.encode())

    for index in (0, 19, 7, *range(1, 7), *range(8, 19)):
        unit, message = units[index], sent[index]["id"]
        assert meter.run(unit, "mail read", id=message, full=True)["body"] == LONG
        meter.run(unit, "mail delete", id=[message])
    assert sql(legion, "SELECT count(*) FROM long_bodies") == [(0,)]


def test_check_misses_no_long_body(ann):
    seed(ann, [LONG])
    sql(ann, "DELETE FROM long_bodies")

    assert ann.error("admin", "check")["code"] == "hub-corrupt"


@pytest.mark.parametrize(
    ("path", "given", "bodies_at_once"),
    [
        ("mail inbox", {}, 0),
        ("mail sent", {}, 0),
        ("mail thread", {"token": "seeded"}, 0),
        ("mail await", {}, 0),
        ("mail search", {"text": ["NEEDLE"]}, 16),
    ],
)
def test_a_list_reads_only_what_it_prints_and_gives_true_sizes(meter, path, given, bodies_at_once):
    ann = meter.unit("ann")
    seed(ann, [LONG] * 20, sender=ann.id)
    meter.run(ann, path, **given)
    tracemalloc.start()
    try:
        listed = meter.run(ann, path, **given)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()

    assert peak < (bodies_at_once + 1) * len(LONG)
    assert {body.rpartition("…")[2] for body in bodies(listed)} == {f" ({len(LONG)} chars)"}
    assert set(bodies(meter.run(ann, path, format="json", **given))) == {LONG}


@pytest.mark.parametrize("length", [messages.BEGINNING + more for more in (0, 1, messages.BEGINNING + 1)])
@pytest.mark.parametrize("start", ["a", "\0"])
def test_a_size_is_true_however_the_body_was_stored(meter, start, length):
    ann, body = meter.unit("ann"), start.ljust(length, "é")
    seed(ann, [body, ""])
    with meter.open() as hub:
        hub.change("UPDATE texts SET body = ? WHERE body = ''", body)

    assert bodies(meter.run(ann, "mail inbox")) == [f"{body[:28]}… ({length} chars)"] * 2


def test_a_long_body_is_found_without_being_indexed(meter):
    ann = meter.unit("ann")
    seed(ann, [LONG, LONG + " cafe\u0301", "x" * search_index.LONGEST, "a needle"], subject="Report")

    def count(*words):
        return meter.run(ann, "mail search", text=list(words))["count"]

    assert [count("needle", "report"), count("CAFÉ", "needle"), count("xxx"), count("absent")] == [3, 1, 1, 0]
    with meter.open() as hub:
        assert hub.rows("SELECT 1 FROM search WHERE search MATCH 'ééé'") == []


def test_ack_all_lists_twenty_unless_all_is_asked_for(meter):
    ann = meter.unit("ann")
    for given, shown in (({}, 20), ({"format": "json"}, 250), ({"full": True}, 250)):
        ids = seed(ann, ["news"] * 250)
        assert meter.run(ann, "mail ack", all=True, **given) == {"count": 250, "acked": ids[:shown]}
        assert meter.run(ann, "mail inbox")["unread"] == 0


@linux_only
def test_a_suspended_writer_is_named_with_what_to_do(ann):
    code = (
        "import os, signal, sqlite3, sys; db = sqlite3.connect(sys.argv[1]); db.execute('BEGIN IMMEDIATE'); "
        "os.kill(os.getpid(), signal.SIGSTOP)"
    )
    with subprocess.Popen([sys.executable, "-c", code, ann.hub / "hub.db"]) as writer:
        try:
            until(lambda: psutil.Process(writer.pid).status() == "stopped", "the writer to stop")
            with contextlib.closing(Hub(str(ann.hub), patience=0)) as hub, pytest.raises(CodedError) as busy:
                values.put(hub, "a", 1)
            fix = f"kill -CONT {writer.pid}"

            holder = busy.value.details["holder"]
            assert (busy.value.code, holder["pid"], holder["state"]) == ("hub-busy", writer.pid, "stopped")
            assert fix in busy.value.message
            assert ann.json("mux", "doctor")["hubProblem"] == busy.value.message
            assert [row["fix"] for row in ann.json("admin", "check")["problems"]] == [fix]
        finally:
            writer.send_signal(signal.SIGCONT)
    send(ann, "ann")
