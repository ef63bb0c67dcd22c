"""Every long-lived process follows a restore, and a copy of a hub controls nothing."""

import contextlib
import json
import os
import shutil

import pytest

from cyberlegion import CodedError, Legion
from cyberlegion.legion.hub import values
from cyberlegion.legion.hub.database import FILE_NAME, Hub
from tests.support.cli import finish
from tests.support.mail import blocked, bodies, restore, send, sql, unread, with_backstop
from tests.support.scripts import LINGER, script
from tests.support.waiting import until


@pytest.fixture
def backup(tmp_path):
    def take(cli):
        cli.json("admin", "backup", tmp_path / "backup")
        return tmp_path / "backup"

    return take


@pytest.mark.parametrize("way", ["folder aside", "folder emptied"])
def test_a_held_legion_writes_to_the_restored_hub(ann, backup, way):
    copy = backup(ann)
    with Legion(ann.hub) as held:
        held.send("ann", "before the restore", label="script")
        if way == "folder aside":
            restore(ann, copy)
        else:
            shutil.rmtree(ann.hub)
            shutil.copytree(copy, ann.hub)
        # The log of the new hub must outlive the old connection's end.
        with Legion(ann.hub) as other:
            other.send("ann", "from a newcomer", label="script")
            held.send("ann", "after the restore", label="script")
            assert unread(ann) == ["from a newcomer", "after the restore"]
    assert ann.json("admin", "check")["ok"]


def test_a_write_that_a_restore_overtakes_is_refused(ann, backup):
    copy = backup(ann)
    with contextlib.closing(Hub(str(ann.hub))) as hub:
        with pytest.raises(CodedError) as refusal, hub.transaction():
            values.put(hub, "overtaken", 1)
            restore(ann, copy)
        assert (refusal.value.code, values.get(hub, "overtaken")) == ("hub-replaced", None)


def test_a_wait_and_a_stream_go_on_in_the_restored_hub(ann, bob, backup):
    copy = backup(ann)
    with blocked(with_backstop(bob, 0.1), "watch") as stream:
        try:
            waiter = blocked(with_backstop(bob, 0.1), "await", "--thread=later")
            for body in ("one", "two"):
                send(ann, "bob", body)
                assert json.loads(stream.stdout.readline())["body"] == body
            restore(ann, copy)
            until(lambda: list(ann.hub.glob(f"bells/{bob.id}/await-*.note")), "the waiter to move")
            send(ann, "bob", "numbered as the first was", "--thread=later")

            assert bodies(finish(waiter)) == ["numbered as the first was"]
            assert json.loads(stream.stdout.readline())["body"] == "numbered as the first was"
        finally:
            stream.kill()


@pytest.mark.parametrize("made_by", ["backup", "cp", "0.1.0"])
def test_a_copy_controls_no_process_or_worktree(lead, backup, tmp_path, made_by):
    live = lead.json(*script(LINGER, "--handle=live"))
    done = lead.json(*script("cyberlegion send --to lead --body bye --no-nudge; exit 0", "--handle=done"))
    until(lambda: sql(lead, "SELECT 1 FROM units WHERE handle = 'done' AND status = 'exited'"), "its exit")
    if made_by == "cp":
        shutil.copytree(lead.hub, tmp_path / "backup", ignore=shutil.ignore_patterns("bells"))
    else:
        backup(lead)
    copy = lead.but(CYBERLEGION_ROOT=tmp_path / "backup")
    if made_by == "0.1.0":
        sql(copy, "UPDATE units SET home = NULL")
    space = ("--space", copy.hub)

    for args in (
        ["close", "live"],
        ["close", "done", "--force"],
        ["resume", "done"],
        ["register", "--adopt=done"],
    ):
        error = lead.error(*space, "unit", *args)
        assert (error["code"], error["details"]["original"]) == ("hub-is-copy", str(lead.hub))
    sql(
        copy,
        "UPDATE units SET pending = 'close force', pending_by = 'another-boot|||' WHERE worktree NOTNULL",
    )
    lead.json(*space, "unit", "prune")
    checked = lead.json(*space, "admin", "check")

    assert (checked["problems"], checked["leftovers"]) == ([], [])
    assert {unit["handle"]: unit["status"] for unit in lead.json("who")["units"]}["live"] == "active"
    assert os.path.isdir(live["worktree"]) and os.path.isdir(done["worktree"])
    assert lead.json(*space, "inbox")["count"] == 1


def test_a_copy_controls_the_units_that_were_spawned_in_it(lead, backup):
    space = ("--space", backup(lead))
    unit = lead.json(*space, *script(LINGER))
    lead.json(*space, "unit", "close", unit["id"])
    assert not os.path.exists(unit["worktree"])


@pytest.mark.parametrize("way", ["restored", "moved"])
def test_a_hub_that_was_restored_or_moved_controls_its_units(lead, backup, tmp_path, way):
    unit = lead.json(*script(LINGER))
    if way == "restored":
        restore(lead, backup(lead))
    else:
        lead = lead.but(CYBERLEGION_ROOT=lead.hub.rename(tmp_path / "elsewhere"))

    assert lead.json("unit", "close", unit["id"])["closed"][0]["survivors"] == []
    assert not os.path.exists(unit["worktree"])
    assert way == "restored" or not (tmp_path / "hub" / FILE_NAME).exists(), "a watcher made a hub"
