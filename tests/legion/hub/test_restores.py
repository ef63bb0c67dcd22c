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
from tests.support.folders import copy_live
from tests.support.mail import blocked, bodies, restore, send, sql, unread, with_backstop
from tests.support.scripts import LINGER, REPLY, is_running, script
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
        copy_live(lead.hub, tmp_path / "backup", "bells")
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


def test_a_backup_of_a_moved_hub_controls_nothing(lead, backup, tmp_path):
    unit = lead.json(*script(LINGER))
    lead = lead.but(CYBERLEGION_ROOT=lead.hub.rename(tmp_path / "elsewhere"))
    assert lead.error("--space", backup(lead), "unit", "close", unit["id"])["code"] == "hub-is-copy"


def test_programs_that_were_started_since_the_backup_are_not_lost_by_a_restore(lead, backup, tmp_path):
    once = f"test -e {tmp_path}/ran && {LINGER}; touch {tmp_path}/ran; {REPLY} done"
    resumed = lead.json(*script(once, "--wait"))
    until(lambda: sql(lead, "SELECT 1 FROM units WHERE status = 'exited'"), "its exit")
    copy = backup(lead)
    lead.json("unit", "resume", resumed["id"])
    ids = [resumed["id"], lead.json(*script(LINGER))["id"]]
    stamps = sql(lead, "SELECT process FROM units WHERE id IN (?, ?)", *ids)
    programs = [stamp.split("|")[2] for (stamp,) in stamps]

    restore(lead, copy)

    # Whether or not its watcher has spoken up yet.
    assert lead.error("unit", "resume", resumed["id"])["code"] == "unit-running"
    until(lambda: [it["status"] for it in lead.json("who")["units"]] == ["active"] * 3, "both to be back")
    assert [row["survivors"] for row in lead.json("unit", "close", *ids)["closed"]] == [[], []]
    assert not any(map(is_running, programs))


def test_waits_and_exits_outlast_the_time_in_which_there_is_no_hub(lead, ann, backup, tmp_path):
    os.mkfifo(tmp_path / "go")
    unit = lead.json(*script("read x < go; echo boom; exit 3", "--handle=job", "--cwd", tmp_path))
    [(stamp,)] = sql(lead, "SELECT process FROM units WHERE id = ?", unit["id"])
    copy = backup(lead)
    waiter = blocked(with_backstop(ann, 0.01), "await")
    lead.hub.rename(tmp_path / "aside")

    (tmp_path / "go").write_text("\n")
    until(lambda: not is_running(stamp.split("|")[2]), "the exit")
    assert lead.json("who")["count"] == 0
    copy.rename(lead.hub)

    [notice] = until(lambda: lead.json("inbox")["messages"], "the notice")
    assert (notice["subject"], "boom" in notice["body"]) == ("job exited with status 3", True)
    send(lead, "ann", "still waiting")
    assert bodies(finish(waiter)) == ["still waiting"]
