"""The hub as mail finds it: missing, contended, newer, damaged, read-only or out of space."""

import contextlib
import shutil
import sqlite3
from pathlib import Path

import pytest

from tests.support.cli import finish
from tests.support.confinement import after_mounting, behind
from tests.support.mail import seed, send, sql, unread

LETTER = ("send", "--to", "ann", "--body", "x")


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_reads_and_refused_sends_make_no_hub(legion):
    for args in ([], ["who"], ["mail", "thread", "t"], ["mail", "mint"], ["mux", "doctor"]):
        legion.json(*args)
    for args in (["inbox"], ["mail", "await"], ["mail", "search", "word"], ["mail", "ack", "--all"]):
        assert legion.error(*args)["code"] == "not-registered"
    assert legion.error(*LETTER, "--from", "cron")["code"] == "unit-not-found"
    assert not legion.hub.exists()


def test_space_outranks_the_variable_which_outranks_home_and_xdg_is_ignored(legion, tmp_path):
    legion = legion.but(XDG_STATE_HOME=tmp_path / "xdg")
    legion.json("unit", "register", "--space", "near")
    legion.json("unit", "register")
    legion.but(CYBERLEGION_ROOT=None).json("unit", "register")

    hubs = {str(path.parent.relative_to(tmp_path)) for path in tmp_path.rglob("hub.db")}
    assert hubs == {"cwd/near", "hub", "home/.local/state/cyberlegion"}


def test_the_hub_is_private_whatever_the_umask(legion):
    ann = behind(legion, "sh", "-c", 'umask 0; exec "$@"', "sh").registered("ann")
    with contextlib.closing(sqlite3.connect(ann.hub / "hub.db")) as keeps_the_log:
        assert keeps_the_log.execute("PRAGMA journal_mode").fetchall() == [("wal",)]
        send(ann, "ann")
        modes = {path.name: path.stat().st_mode & 0o777 for path in (ann.hub, *ann.hub.glob("hub.db*"))}
    assert modes == {"hub": 0o700, "hub.db": 0o600, "hub.db-wal": 0o600, "hub.db-shm": 0o600}


def test_sixteen_first_sends_at_once_with_no_hub_yet_all_succeed(legion):
    # Nobody can be written to before someone registers, so each sender first makes sure of the recipient.
    first = 'cyberlegion unit register --standing --handle boss >/dev/null && exec "$@"'
    caller = behind(legion, "sh", "-c", first, "sh")
    senders = [caller.start("send", "--to=boss", "--from=cron", "--body", number) for number in range(16)]

    assert [finish(sender)["count"] for sender in senders] == [1] * 16
    assert legion.json("inbox", "--owner", "boss")["count"] == 16


def test_a_newer_hub_is_refused_untouched(ann):
    sql(ann, "PRAGMA user_version = 999")
    before = files(ann.hub)
    for args in (LETTER, ["who"], ["unit", "register"]):
        assert ann.error(*args)["code"] == "hub-too-new"
    assert files(ann.hub) == before


@pytest.mark.parametrize("damage", ["emptied", "overwritten", "truncated", "foreign"])
def test_a_damaged_hub_is_named_and_left_as_it_is(ann, damage):
    path = ann.hub / "hub.db"
    if damage == "foreign":
        path.unlink()
        sql(ann, "CREATE TABLE recipes (name)")
    else:
        path.write_bytes({"emptied": b"", "overwritten": b"junk" * 999}.get(damage, path.read_bytes()[:6000]))
    before = files(ann.hub)

    for args in (LETTER, ["unit", "register"]):
        error = ann.error(*args)
        assert (error["code"], str(path) in error["message"]) == ("hub-corrupt", True)
    assert files(ann.hub) == before


def test_starting_afresh_keeps_the_old_log_out_of_the_new_hub(legion, ann, tmp_path):
    with contextlib.closing(sqlite3.connect(ann.hub / "hub.db")) as keeps_the_log:
        keeps_the_log.execute("SELECT * FROM units").fetchall()
        seed(ann, ["old"] * 200)
        legion.registered("bob")
        log = (ann.hub / "hub.db-wal").read_bytes()
    shutil.move(ann.hub / "hub.db", tmp_path / "aside.db")
    (ann.hub / "hub.db-wal").write_bytes(log)

    legion.registered("cat")
    assert [unit["handle"] for unit in legion.json("who")["units"]] == ["cat"]
    assert sql(legion, "PRAGMA integrity_check") == [("ok",)]
    assert log in files(ann.hub).values()


def test_a_read_only_hub_is_named_and_no_second_one_appears(ann, tmp_path):
    [message] = seed(ann, ["kept"])
    caller = after_mounting(ann, 'mount --bind -o ro "$CYBERLEGION_ROOT" "$CYBERLEGION_ROOT"')

    for args in (LETTER, ["mail", "ack", message], ["mail", "await"]):
        error = caller.error(*args)
        assert (error["code"], str(ann.hub) in error["message"]) == ("hub-unwritable", True)
        assert "writable" in error["message"]
    assert caller.but(CODEX_THREAD_ID="t").error(*LETTER)["code"] == "sandbox-denied"
    assert list(tmp_path.rglob("hub.db")) == [ann.hub / "hub.db"]
    assert unread(ann) == ["kept"]


@pytest.mark.parametrize("options", ["ro", "size=8k"])
def test_a_hub_that_cannot_be_made_is_named(legion, options):
    legion.hub.mkdir()
    caller = after_mounting(legion, f'mount -t tmpfs -o {options} none "$CYBERLEGION_ROOT"')

    assert caller.error("unit", "register")["code"] == "hub-unwritable"
    assert not list(Path(legion.env["HOME"]).iterdir())


def test_a_send_that_fills_the_disk_says_so(ann, tmp_path):
    shutil.copytree(ann.hub, tmp_path / "copy")
    caller = after_mounting(ann, "mount -t tmpfs -o size=1m none ../hub; cp ../copy/hub.db ../hub")

    assert send(caller, "ann")["id"]
    error = caller.error("send", "--to", "ann", "--body-file", "-", stdin="x" * 2_000_000)
    assert (error["code"], "full" in error["message"]) == ("hub-unwritable", True)


def test_with_no_room_to_write_nothing_is_reported_as_sent_or_acked(ann):
    [message] = seed(ann, ["kept"])
    caller = behind(ann, "sh", "-c", 'ulimit -f 1; exec "$@"', "sh")
    # With the hub open elsewhere, reading needs no new file, and only the write itself is refused.
    with contextlib.closing(sqlite3.connect(ann.hub / "hub.db")) as elsewhere:
        elsewhere.execute("SELECT * FROM units").fetchall()
        assert unread(caller) == ["kept"]
        for args in (LETTER, ["mail", "ack", message], ["mail", "read", message, "--ack"], ["mail", "await"]):
            assert caller.error(*args)["code"] == "hub-unwritable"
    assert unread(ann) == ["kept"]
