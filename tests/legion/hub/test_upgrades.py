"""Every schema's hub opens whole, and an upgrade is one transaction that running processes survive."""

import contextlib
import shutil
import sys

import pytest

from cyberlegion.contract.errors import CodedError
from cyberlegion.legion.hub import additions, schema, values
from cyberlegion.legion.hub.database import FILE_NAME, Hub
from tests.support.cli import finish
from tests.support.confinement import after_mounting, behind
from tests.support.mail import blocked, bodies, send, sql
from tests.support.recordings import DATA
from tests.test_imports import imported

RELEASED = sorted(path.name for path in DATA.glob("hubs/*.db"))
LAYOUT = "SELECT name, sql FROM sqlite_master WHERE name NOT LIKE 'search%' ORDER BY name"


def from_the_future(cli, *statements):
    """The same caller, running a version that has one more addition."""
    code = (
        "import runpy, sys; from cyberlegion.legion.hub import additions, schema; "
        f"additions.ADDITIONS += ({statements!r},); schema.ADDITIONS_KNOWN += 1; "
        "del sys.argv[0]; runpy.run_path(sys.argv[0], run_name='__main__')"
    )
    other = cli.but()
    other.prefix = [sys.executable, "-c", code]
    return other


def test_the_additions_are_counted_rightly_and_loaded_only_when_one_is_due(legion):
    def loads_them():
        timed = behind(legion, sys.executable, "-X", "importtime")
        return additions.__name__ in imported(timed.run("unit", "register", "--standing").stderr)

    assert len(additions.ADDITIONS) == schema.ADDITIONS_KNOWN
    assert [loads_them(), loads_them()] == [True, False]


@pytest.mark.parametrize("name", RELEASED)
def test_a_hub_of_each_schema_opens_whole(legion, tmp_path, name):
    legion.hub.mkdir(0o700)
    shutil.copy(DATA / "hubs" / name, legion.hub / FILE_NAME)
    fresh = legion.but(CYBERLEGION_ROOT=tmp_path / "fresh").registered("new")

    inbox = legion.json("inbox", "--owner", "owner")["messages"]
    assert [(it["sender"], it["body"], it["read"]) for it in inbox] == [
        ("scout@label", "Three callers, café ☕", False),
        ("worker", "Fixed", True),
    ]
    assert bodies(legion.json("mail", "thread", inbox[1]["thread"])) == ["Fix the total", "Fixed"]
    assert bodies(legion.json("mail", "search", "café", "--owner", "owner")) == ["Three callers, café ☕"]
    assert [(unit["handle"], unit["status"]) for unit in legion.json("who")["units"]] == [
        ("owner", "standing"),
        ("worker", "exited"),
    ]
    assert legion.json("admin", "check")["ok"]
    assert sql(legion, LAYOUT) == sql(fresh, LAYOUT), "a schema changed without an addition"


def test_of_many_newer_processes_one_upgrades_while_an_older_one_waits_on(ann, bob):
    waiter = blocked(bob, "await", "--thread", "last")
    newer = from_the_future(ann, "ALTER TABLE messages ADD COLUMN priority INTEGER")

    senders = [newer.start("send", "--to", "bob", "--body", number) for number in range(6)]
    assert all("sent" in finish(sender) for sender in senders)
    send(newer, "bob", "for the old waiter", "--thread", "last")

    assert bodies(finish(waiter)) == ["for the old waiter"]
    send(bob, "ann", "and the older version goes on")
    assert sql(ann, "SELECT count(*), count(priority) FROM messages") == [(8, 0)]
    assert sql(ann, "PRAGMA user_version") == [(1,)], "0.1.0 refuses any other"


def test_an_upgrade_that_fails_halfway_changes_nothing(ann):
    before = sql(ann, LAYOUT)
    broken = from_the_future(
        ann.but(CYBERLEGION_DEBUG=None), "CREATE TABLE half (x)", "ALTER TABLE absent ADD y"
    )

    assert broken.error("inbox")["code"] == "internal-error"
    assert sql(ann, LAYOUT) == before
    assert ann.json("inbox")["count"] == 0


def test_what_each_unit_owed_is_worked_out_from_the_mail_of_an_older_hub(legion):
    legion.hub.mkdir(0o700)
    shutil.copy(DATA / "hubs/schema-1.db", legion.hub / FILE_NAME)
    [(owner,)] = sql(legion, "SELECT id FROM units WHERE handle = 'owner'")
    mail = "INSERT INTO messages (id, kind, sender, sender_name, recipient, thread, sent_at) VALUES "
    for name in ("briefed", "asked"):
        sql(
            legion,
            """INSERT INTO units (id, handle, named_at, created_at, status, status_at, report_to)
               VALUES (?1, ?1, 1, 1, 'exited', 1, ?2)""",
            *(name, owner),
        )
        sql(legion, mail + "(?1, 'brief', ?2, '', ?1, ?1, 1)", name, owner)
    sql(legion, mail + "('answer', 'mail', 'asked', '', ?, 'asked', 1)", owner)
    sql(legion, mail + "('again', 'mail', ?, '', 'asked', 'second', 1)", owner)

    legion.json("who")
    owed = dict(sql(legion, "SELECT handle, owed_thread FROM units"))
    assert owed == {"owner": None, "worker": None, "briefed": "briefed", "asked": "second"}


def test_an_older_hub_that_can_only_be_read_is_read_as_it_is(legion):
    legion.hub.mkdir(0o700)
    file = legion.hub / FILE_NAME
    shutil.copy(DATA / "hubs/schema-1.db", file)
    reader = after_mounting(legion, f"mount --bind -o ro {file} {file}")

    assert reader.json("inbox", "--owner", "owner")["count"] == 2
    assert reader.error("mail", "ack", "--all", "--owner", "owner")["code"] == "hub-unwritable"


def test_an_open_hub_whose_format_has_risen_takes_no_more_writes(ann):
    with contextlib.closing(Hub(str(ann.hub))) as hub:
        values.put(hub, "before", 1)
        sql(ann, f"PRAGMA user_version = {schema.FORMAT + 1}")
        with pytest.raises(CodedError) as refusal:
            values.put(hub, "after", 1)
    assert refusal.value.code == ann.error("inbox")["code"] == "hub-too-new"
