"""Every schema's hub opens whole, and an upgrade is one transaction that running processes survive."""

import shutil
import sys

import pytest

from cyberlegion.legion.hub import schema
from cyberlegion.legion.hub.database import FILE_NAME
from tests.support.cli import finish
from tests.support.mail import blocked, bodies, send, sql
from tests.support.recordings import DATA

VERSIONS = range(1, len(schema.MIGRATIONS) + 1)
LAYOUT = "SELECT name, sql FROM sqlite_master WHERE name NOT LIKE 'search%' ORDER BY name"


def from_the_future(cli, *statements):
    """The same caller, running a version that has one more migration."""
    code = (
        "import runpy, sys; from cyberlegion.legion.hub import schema; "
        f"schema.MIGRATIONS += ({statements!r},); "
        "del sys.argv[0]; runpy.run_path(sys.argv[0], run_name='__main__')"
    )
    other = cli.but()
    other.prefix = [sys.executable, "-c", code]
    return other


@pytest.mark.parametrize("version", VERSIONS)
def test_a_hub_of_each_schema_opens_whole(legion, tmp_path, version):
    legion.hub.mkdir(0o700)
    shutil.copy(DATA / f"hubs/schema-{version}.db", legion.hub / FILE_NAME)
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
    assert sql(legion, LAYOUT) == sql(fresh, LAYOUT), "a schema changed without a migration"


def test_of_many_newer_processes_one_upgrades_while_an_older_one_waits_on(ann, bob):
    waiter = blocked(bob, "await", "--thread", "last")
    newer = from_the_future(ann, "ALTER TABLE messages ADD COLUMN priority INTEGER")

    senders = [newer.start("send", "--to", "bob", "--body", number) for number in range(6)]
    assert all("sent" in finish(sender) for sender in senders)
    send(newer, "bob", "for the old waiter", "--thread", "last")

    assert bodies(finish(waiter)) == ["for the old waiter"]
    assert bob.error("inbox")["code"] == "hub-too-new"
    assert sql(ann, "SELECT count(*), count(priority) FROM messages") == [(7, 0)]


def test_an_upgrade_that_fails_halfway_changes_nothing(ann):
    before = sql(ann, LAYOUT)
    broken = from_the_future(
        ann.but(CYBERLEGION_DEBUG=None), "CREATE TABLE half (x)", "ALTER TABLE absent ADD y"
    )

    assert broken.error("inbox")["code"] == "internal-error"
    assert sql(ann, LAYOUT) == before
    assert ann.json("inbox")["count"] == 0
