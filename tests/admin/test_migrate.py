"""`admin migrate`, from the recorded file hub and from hubs of ours."""

import json
import os
import shutil
import sqlite3
import threading
from contextlib import closing
from pathlib import Path

import pytest

from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.mail import queries
from tests.support.mail import bodies, seed, send, sql, unread
from tests.support.scripts import LINGER, script
from tests.support.waiting import until

SAMPLE = Path(__file__).parents[1] / "data" / "file-hub"
LEAD, WORKER = "90775840783a2ea0", "e982b765e84c94b8"
DONE = "1798199023315-175764"


@pytest.fixture
def old(tmp_path):
    return Path(shutil.copytree(SAMPLE, tmp_path / "old"))


@pytest.fixture
def other(legion, tmp_path):
    """A caller of a second hub."""
    return legion.but(CYBERLEGION_ROOT=tmp_path / "other")


def migrate(cli, source, *flags):
    return cli.json("admin", "migrate", "--from", source, *flags)


def added(report):
    return report["units"], report["messages"]


def resolved(report):
    return {(row["kind"], row["was"]): row for row in report["resolved"]}


def acting(cli, unit_id):
    return cli.but(CYBERLEGION_AGENT_ID=unit_id)


def units(cli):
    return {unit["handle"]: unit for unit in cli.json("unit", "who", "--all")["units"]}


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def write(path, **data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(data))


def write_mail(hub, inbox, name, **data):
    write(hub / "inbox" / inbox / f"{name}.json", **{"id": name, "from": LEAD, "body": name, "ts": 5, **data})


def test_the_file_hub_arrives_whole_and_is_left_untouched(legion, old):
    before = contents(old)
    report = migrate(legion, old)

    assert (added(report), report["resolved"], report["skipped"]) == ((3, 9), [], [])
    assert contents(old) == before
    found = units(legion)
    assert {name: (unit["id"], unit["status"], unit["pane"]) for name, unit in found.items()} == {
        "lead": (LEAD, "exited", None),
        "worker": (WORKER, "exited", None),
        "owner": ("standing-owner", "standing", None),
    }
    assert found["worker"]["spawnedBy"] == LEAD
    for path in old.glob("inbox/**/*.json"):
        original = json.loads(path.read_text())
        message = acting(legion, original["to"]).json("mail", "read", original["id"])
        assert message["read"] == (path.parent.name == "read")
        assert message["from"] == (None if original["from"] == "scout" else original["from"])
        for key in original.keys() - {"ts", "from"}:
            assert message[key] == original[key]
    thread = [message["id"] for message in legion.json("mail", "thread", "cart-1")["messages"]]
    assert (len(thread), thread) == (5, sorted(thread))
    brief = acting(legion, WORKER).json("mail", "read", found["worker"]["brief"])
    assert (brief["kind"], brief["from"], brief["read"]) == ("brief", LEAD, True)
    assert brief["body"] == (old / "data" / WORKER / "brief.md").read_text()


def test_run_twice_nothing_doubles_and_read_or_deleted_mail_stays_so(legion, old):
    migrate(legion, old)
    lead = acting(legion, LEAD)
    lead.json("mail", "ack", DONE)
    lead.json("mail", "delete", "1798199023885-44290b")
    moved = old.rename(old.with_name("moved"))

    assert added(migrate(legion, moved)) == (0, 0)
    assert unread(lead) == []


def test_a_rerun_takes_what_was_sent_and_read_in_the_source_since(legion, old):
    migrate(legion, old)
    (old / "inbox" / LEAD / f"{DONE}.json").rename(old / "inbox" / LEAD / "read" / f"{DONE}.json")
    write_mail(old, LEAD, "late")
    report = migrate(legion, old)

    assert (added(report), report["acked"]) == ((0, 1), 1)
    assert unread(acting(legion, LEAD)) == ["Three callers use total().", "late"]


def test_what_was_collected_stays_gone_until_it_gets_new_mail(legion, old):
    write_mail(old, "gone/read", "spent")
    migrate(legion, old)
    legion.json("unit", "close", "gone")
    assert legion.json("admin", "gc", "--older-than", "0", "--apply")["units"] == 1
    assert added(migrate(legion, old)) == (0, 0)

    write_mail(old, "gone", "news")
    assert added(migrate(legion, old)) == (1, 1)
    assert unread(acting(legion, "gone")) == ["news"]


def test_a_dry_run_reports_the_same_and_changes_nothing(legion, other, old):
    assert added(migrate(legion, old, "--dry-run")) == (3, 9)
    assert not legion.hub.exists()

    other.registered("lead")
    before = contents(other.hub)
    preview = migrate(legion, old, "--to", other.hub, "--dry-run")
    assert contents(other.hub) == before
    real = migrate(legion, old, "--to", other.hub)
    assert (added(preview), preview["resolved"]) == (added(real), real["resolved"])
    assert (len(units(other)), legion.hub.exists()) == (4, False)


def test_a_handle_stays_with_its_holder_and_two_owners_become_one(legion, old):
    mine = legion.registered("lead")
    owner = legion.json("unit", "register", "--standing")["id"]
    changes = resolved(migrate(legion, old))

    found = units(legion)
    assert found["lead"]["id"] == mine.id
    assert found[changes["handle", "lead"]["now"]]["id"] == LEAD
    assert changes["merged", "standing-owner"]["id"] == owner
    inbox = legion.json("mail", "inbox", "--unread", "--owner", "owner")
    assert bodies(inbox) == ["The cart fix is on the worker branch."]
    assert added(migrate(legion, old)) == (0, 0)


@pytest.mark.parametrize(
    ("name", "handle"), [("a b'é", "me@home"), ("..", "-x"), ("x" * 200, "y" * 99), ("same", "same")]
)
def test_any_file_name_is_an_id_and_a_bad_handle_is_replaced(legion, old, name, handle):
    write(old / "agents" / f"{name}.json", handle=handle)
    row = resolved(migrate(legion, old))["handle", handle]

    adopted = legion.json("unit", "register", "--adopt", row["now"])
    assert (adopted["id"], adopted["status"]) == (name, "active")
    legion.json("unit", "close", name)
    assert "lead" in units(legion)


@pytest.mark.parametrize("name", ["ann", "@all", "two\nlines", os.fsdecode(b"caf\xe9")])
def test_an_id_that_would_misdirect_mail_or_cannot_be_typed_is_replaced(legion, ann, old, name):
    try:
        write_mail(old, name, "hello")
    except OSError:
        pytest.skip("this file system takes only UTF-8 names")
    [row] = [row for row in migrate(legion, old)["resolved"] if row["kind"] == "unit-id"]

    assert unread(acting(legion, row["now"])) == ["hello"]
    assert send(ann, "ann")["to"] == ann.id
    assert added(migrate(legion, old)) == (0, 0)


def test_the_same_ids_with_other_content_are_kept_apart(legion, old, tmp_path):
    second = tmp_path / "second"
    write(second / "agents" / f"{LEAD}.json", handle="chief", createdAt="2020-01-01T00:00:00Z")
    write_mail(second, LEAD, DONE, body="question")
    write_mail(second, LEAD, "answer", replyTo=DONE, ts=6)
    migrate(legion, old)
    changes = resolved(migrate(legion, second))

    question, answer = acting(legion, changes["unit-id", LEAD]["now"]).json("mail", "inbox")["messages"]
    assert (question["body"], question["id"]) == ("question", changes["message-id", DONE]["now"])
    assert (answer["replyTo"], answer["thread"]) == (question["id"], question["thread"])
    assert acting(legion, LEAD).json("mail", "read", DONE)["subject"] == "Done, tests pass"
    assert added(migrate(legion, second)) == (0, 0)


def test_copies_count_once_in_one_inbox_and_once_for_each_other(legion, old):
    for inbox in ("a", "a/read", "b"):
        write_mail(old, inbox, "copy")

    assert added(migrate(legion, old)) == (5, 11)
    assert (unread(acting(legion, "a")), unread(acting(legion, "b"))) == ([], ["copy"])
    assert added(migrate(legion, old)) == (0, 0)


def test_mail_outlives_its_units_record_and_a_repaired_record_finds_it(legion, old):
    record = old / "agents" / f"{WORKER}.json"
    record.write_text("{")
    report = migrate(legion, old)

    assert report["resolved"] == [{"kind": "recovered", "id": WORKER, "was": None, "now": "worker"}]
    assert acting(legion, WORKER).json("mail", "inbox")["count"] == 4
    shutil.copy(SAMPLE / "agents" / record.name, record)
    assert migrate(legion, old)["messages"] == 0
    assert (len(units(legion)), units(legion)["worker"]["spawnedBy"]) == (3, LEAD)


def test_each_damaged_file_is_named_and_hides_nothing(legion, old):
    inbox = old / "inbox" / LEAD
    damaged = {
        "cut": b'{"id": "x", "bo',
        "empty": b"",
        "list": b"[]",
        "deep": b"[" * 100_000,
        "latin": b'{"body": "caf\xe9", "ts": 1}',
        "typed": b'{"body": 7, "ts": 1}',
        "nan": b'{"body": "x", "ts": NaN}',
        "digits": b'{"body": "x", "ts": ' + b"9" * 5000 + b"}",
        "huge": b"",
    }
    for name, data in damaged.items():
        (inbox / f"{name}.json").write_bytes(data)
    os.truncate(inbox / "huge.json", 1 << 32)
    os.mkfifo(inbox / "fifo.json")
    (inbox / "folder.json").mkdir()
    (inbox / "draft.json.tmp").write_text("{")
    write_mail(old, LEAD, "half", body="cut \ud83d", fromHandle="@notice")
    report = migrate(legion, old)

    assert added(report) == (3, 10)
    assert {Path(row["file"]).stem for row in report["skipped"]} == {*damaged, "fifo", "folder"}
    half = acting(legion, LEAD).json("mail", "read", "half")
    assert (half["body"], half["fromHandle"]) == ("cut \ufffd", "_notice")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows_are_the_same_files(legion, old, encoding):
    for path in (*old.rglob("*.json"), *old.rglob("*.md")):
        path.write_text(path.read_text("utf-8"), encoding, newline="\r\n")

    assert added(migrate(legion, old)) == (3, 9)
    assert added(migrate(legion, SAMPLE)) == (0, 0)


def test_a_hub_of_ours_arrives_with_the_mail_that_is_only_in_its_log(legion, other):
    ann, bob = other.registered("ann"), other.registered("bob")
    with closing(sqlite3.connect(other.hub / "hub.db")) as holder:
        holder.execute("SELECT * FROM units").fetchall()
        first = send(ann, "bob", "only in the log")
        bob.json("mail", "reply", first["id"], "--body", "two")
        bob.json("mail", "ack", first["id"])
        send(other, "ann", "three", "--from", "cron", "--thread", first["thread"])
        expected = other.json("mail", "thread", first["thread"])["messages"]
        before = contents(other.hub)
        assert b"only in the log" not in before[other.hub / "hub.db"]

        assert added(migrate(legion, other.hub)) == (2, 3)
        assert contents(other.hub) == before
    assert legion.json("mail", "thread", first["thread"])["messages"] == expected

    before = contents(other.hub)
    assert added(migrate(legion, other.hub)) == (0, 0)
    assert contents(other.hub) == before
    assert added(migrate(other, legion.hub)) == (0, 0)


def test_a_hub_in_use_is_read_at_one_instant(legion, other):
    ann = other.registered("ann")
    stop, sent = threading.Event(), []

    def keep_sending():
        while not stop.is_set() and len(sent) < 3000:
            sent.extend(seed(ann, [f"{len(sent)} " + "x" * 5000]))

    writer = threading.Thread(target=keep_sending)
    writer.start()
    try:
        until(lambda: sent, "the first message")
        for _ in range(3):
            committed = len(sent)
            migrate(legion, other.hub)
            arrived = [row[0] for row in sql(legion, "SELECT id FROM messages ORDER BY seq")]
            assert len(arrived) >= committed
    finally:
        stop.set()
        writer.join()
    assert arrived == sent[: len(arrived)]


def test_a_killed_run_is_finished_by_the_next(legion, ann, other):
    ids = seed(other.registered("bob"), map(str, range(4000)))
    with closing(Hub(str(legion.hub))) as hub, legion.start("admin", "migrate", "--from", other.hub) as run:
        until(lambda: queries.count(hub, "1"), "the first batch")
        with hub.transaction():
            run.kill()
            done = queries.count(hub, "1")

    assert migrate(legion, other.hub)["messages"] == len(ids) - done
    assert [row[0] for row in sql(legion, "SELECT id FROM messages ORDER BY seq")] == ids


def test_closing_an_imported_unit_spares_its_process_pane_and_worktree(lead, other):
    unit = lead.json(*script(LINGER))
    migrate(other, lead.hub)
    imported = units(other)[unit["handle"]]
    assert (imported["status"], imported["pane"], imported["worktree"]) == ("exited", None, None)

    other.json("unit", "close", unit["id"], "--force")
    assert os.path.isdir(unit["worktree"])
    assert units(lead)[unit["handle"]]["status"] != "exited"
    assert lead.but(program="cyber-mux").json("exists", unit["pane"])["live"]


def test_a_source_that_cannot_be_merged_gets_its_error_and_no_hub_is_made(legion, other, tmp_path):
    def refusal(source, *flags):
        error = legion.error("admin", "migrate", "--from", source, *flags)
        assert str(source) in error["message"]
        return error["code"]

    other.registered("ann")
    (tmp_path / "link").symlink_to(other.hub)
    assert refusal(tmp_path / "absent") == refusal(legion.cwd) == "path-not-found"
    assert refusal(other.hub, "--to", tmp_path / "link") == "usage-error"
    assert refusal(other.hub, "--to", other.hub / "inside") == "usage-error"
    sql(other, "DROP TABLE units")
    assert refusal(other.hub) == "hub-corrupt"
    whole = (other.hub / "hub.db").read_bytes()
    sql(other, "PRAGMA user_version = 999")
    assert refusal(other.hub) == "hub-too-new"
    for data in (whole[: len(whole) // 2], b"not a database", b""):
        (other.hub / "hub.db").write_bytes(data)
        assert refusal(other.hub) == "hub-corrupt"
    assert not legion.hub.exists()
