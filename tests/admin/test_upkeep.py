"""`admin check`, `backup` and `gc`."""

import shlex
import threading
from contextlib import closing

import psutil

from cyberlegion.legion.hub.database import FILE_NAME, Hub
from tests.support.confinement import after_mounting
from tests.support.mail import bodies, seed, send, sql, unread
from tests.support.scripts import LINGER, REPLY, script
from tests.support.waiting import until

DAY = 86_400_000


def kinds(rows):
    return sorted(row["kind"] for row in rows)


def test_a_hub_in_ordinary_use_is_clean_and_a_missing_one_stays_missing(legion, tmux, repo):
    assert legion.json("admin", "check")["ok"]
    assert not legion.hub.exists()

    lead = legion.but(cwd=repo, **tmux.env_of(tmux.first_pane))
    lead.json(*script(f"{REPLY} ok; {LINGER}", "--wait"))
    assert lead.json("admin", "check") == {"ok": True, "count": 0, "problems": [], "leftovers": []}


def test_each_problem_goes_when_its_fix_is_run(lead):
    killed = lead.json(*script(f"{REPLY} $PPID; {LINGER}", "--wait"))
    closing_one = lead.json(*script(LINGER))
    sql(
        lead,
        "UPDATE units SET pending = 'close', pending_by = 'another-boot|||' WHERE id = ?",
        closing_one["id"],
    )
    (lead.hub / "units/abcdefghijkm").mkdir()
    (lead.hub / "units/my-notes").mkdir()
    psutil.Process(int(killed["reply"]["body"])).kill()
    until(lambda: lead.json("admin", "check")["count"] == 3, "the program to end with its watcher")

    found = lead.json("admin", "check")
    assert (found["ok"], kinds(found["problems"])) == (False, ["stale-file", "stale-lock", "unseen-exit"])
    assert [row["what"] for row in found["leftovers"]] == [killed["worktree"]]
    for row in found["problems"] + found["leftovers"]:
        lead.json(*shlex.split(row["fix"])[1:])
    assert lead.json("admin", "check") == {"ok": True, "count": 0, "problems": [], "leftovers": []}
    assert (lead.hub / "units/my-notes").exists()


def test_a_hub_that_others_can_read_is_a_problem(ann):
    ann.hub.chmod(0o755)
    (ann.hub / FILE_NAME).chmod(0o644)
    assert kinds(ann.json("admin", "check")["problems"]) == ["permissions"]


def test_damage_that_ordinary_commands_miss_is_found_and_never_backed_up(ann, tmp_path):
    seed(ann, ["x" * 100_000])
    sql(ann, "PRAGMA wal_checkpoint(TRUNCATE)")
    with (ann.hub / FILE_NAME).open("r+b") as file:
        file.seek(-5 * 4096, 2)
        file.write(b"\xff" * 4096)

    assert ann.json("who")["count"] == 1
    assert ann.error("admin", "check")["code"] == "hub-corrupt"
    assert ann.error("admin", "backup", tmp_path / "copy")["code"] == "hub-corrupt"


def test_a_backup_taken_under_load_is_one_instant_and_opens_as_a_hub(ann, tmp_path):
    stop = threading.Event()

    def write_pairs():
        while not stop.wait(0.001):
            seed(ann, ["left", "right"])

    seed(ann, ["left", "right"])
    writer = threading.Thread(target=write_pairs)
    with closing(Hub(str(ann.hub))) as keeps_the_log:
        keeps_the_log.rows("SELECT 1")
        writer.start()
        try:
            made = ann.json("admin", "backup", tmp_path / "copy")
        finally:
            stop.set()
            writer.join()

    copy = ann.but(CYBERLEGION_ROOT=tmp_path / "copy")
    assert unread(copy) == ["left", "right"] * (made["messages"] // 2) != []
    assert copy.json("admin", "check")["ok"]
    assert (copy.hub.stat().st_mode & 0o777, (copy.hub / FILE_NAME).stat().st_mode & 0o777) == (0o700, 0o600)
    assert ann.error("admin", "backup", copy.hub)["code"] == "path-exists"


def test_a_backup_that_does_not_fit_says_so_and_leaves_no_half_copy(ann, tmp_path):
    seed(ann, ["x" * 500_000])
    (tmp_path / "small").mkdir()
    script = f"cd {tmp_path}; mount -t tmpfs -o size=128k none small; trap 'ls -A small > left' EXIT"
    cramped = after_mounting(ann, f'{script}; "$@"; exit')

    assert cramped.error("admin", "backup", tmp_path / "small")["code"] == "hub-unwritable"
    assert (tmp_path / "left").read_text() == ""


def test_gc_previews_and_then_deletes_only_what_is_old_acked_and_finished(legion, ann, bob):
    gone, haunted = legion.registered("gone"), legion.registered("haunted")
    seed(ann, ["finished"], thread="a", sent_at=DAY, acked_at=DAY)
    seed(gone, ["to a closed unit"], thread="b", sent_at=DAY, acked_at=DAY)
    seed(haunted, ["unread, to a closed unit"], thread="c", sent_at=DAY)
    seed(ann, ["question"], thread="d", sent_at=DAY, acked_at=DAY)
    seed(bob, ["unread answer"], thread="d", sent_at=DAY)
    seed(ann, ["old start"], thread="e", sent_at=DAY, acked_at=DAY)
    bob.json("mail", "ack", send(ann, "bob", "new end", "--thread", "e")["id"])
    assert bodies(ann.json("mail", "search", "finished")) == ["finished"]
    legion.json("unit", "close", "gone", "haunted")
    sql(legion, "UPDATE units SET status_at = ?", DAY)

    preview = legion.json("admin", "gc", "--older-than", "30d")
    assert (preview["messages"], preview["units"], len(sql(legion, "SELECT * FROM bodies"))) == (2, 1, 7)
    assert legion.json(*shlex.split(preview["help"][0])[1:]) == {
        "applied": True,
        "messages": 2,
        "units": 1,
        "approvals": 0,
        **dict.fromkeys(("landings", "pins", "benches", "plans"), 0),
    }

    left = [body for (body,) in sql(legion, "SELECT body FROM bodies ORDER BY seq")]
    assert left == ["unread, to a closed unit", "question", "unread answer", "old start", "new end"]
    assert ann.json("mail", "search", "finished")["count"] == 0
    assert legion.json("admin", "check")["ok"]


def test_gc_keeps_the_thread_of_a_running_units_brief(lead):
    job = f'cyberlegion mail ack "$CYBERLEGION_BRIEF"; {REPLY} ok; {LINGER}'
    unit = lead.json(*script(job, "--wait"))

    assert lead.json("admin", "gc", "--older-than", "0", "--apply")["messages"] == 0
    lead.json("unit", "close", unit["id"])
    assert lead.json("admin", "gc", "--older-than", "0", "--apply") == {
        "applied": True,
        "messages": 2,
        "units": 1,
        "approvals": 0,
        **dict.fromkeys(("landings", "pins", "benches", "plans"), 0),
    }
