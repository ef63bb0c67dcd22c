"""`kill -9` at random points of the real commands loses nothing, and `prune` clears up after it."""

import itertools
import json
import random
from pathlib import Path

import pytest

from tests.endurance.killer import Killer
from tests.endurance.remains import assert_no_remains, prune
from tests.endurance.size import FULL, SEED, TIMEOUT
from tests.support.git import git
from tests.support.mail import seed, sql, unread
from tests.support.scripts import LINGER, script
from tests.support.waiting import until

MAIL_KILLS, UNIT_KILLS = (200, 200) if FULL else (8, 5)

pytestmark = pytest.mark.timeout(TIMEOUT)


def test_send(ann, bob):
    killer, stored = Killer("send", MAIL_KILLS, skew=2), []
    numbers = itertools.count()
    while killer.wants_more:
        body = f"{next(numbers)} " + "long enough to fill several pages " * 400 + "end"
        printed = killer.run(ann, "mail", "send", "--to", "bob", "--to", "ann", "--body", body)
        found = sql(ann, "SELECT id FROM messages JOIN bodies USING (seq) WHERE body = ? ORDER BY seq", body)
        assert len(found) in (0, 2)
        if printed:
            assert found == [(row["id"],) for row in printed["sent"]]
        stored += [body] if found else []
        killer.left("printed" if printed else "stored" if found else "not_stored")
    prune(ann)
    assert sql(ann, "SELECT count(*) FROM messages") == [(2 * len(stored),)]
    assert [body[:8] for body in unread(bob)] == [body[:8] for body in stored]
    killer.finish("not_stored", "stored", "printed")


def test_ack(bob):
    killer = Killer("ack", MAIL_KILLS, skew=2, at_output=0.2)
    while killer.wants_more:
        ids = seed(bob, ["one", "two"])
        printed = killer.run(bob, "mail", "ack", *ids)
        [(acked,)] = sql(bob, "SELECT count(acked_at) FROM messages WHERE id IN (?, ?)", *ids)
        assert acked in (0, 2)
        if acked:
            assert printed and printed["acked"] == ids
        killer.left("acked" if acked else "printed" if printed else "not_printed")
    prune(bob)
    killer.finish("not_printed", "printed", "acked")


def test_await(bob):
    killer, waiting = Killer("await", MAIL_KILLS, skew=2, at_output=0.2), None
    while killer.wants_more:
        # A message that a killed waiter left must be the one that the next waiter gets.
        waiting = waiting or seed(bob, ["hello"])[0]
        state = ("SELECT claim, acked_at FROM messages WHERE id = ?", waiting)
        [(former_claim, _)] = sql(bob, *state)
        printed = killer.run(bob, "mail", "await", "--timeout=20s")
        [(claim, acked)] = sql(bob, *state)
        if printed or acked:
            assert printed and [(m["id"], m["body"]) for m in printed["messages"]] == [(waiting, "hello")]
        waiting = None if acked else waiting
        claimed = "claimed" if claim != former_claim else "not_claimed"
        killer.left("acked" if acked else "printed" if printed else claimed)
    prune(bob)
    assert unread(bob) == (["hello"] if waiting else [])
    # "claimed" is too brief to count on, and "printed" also leaves a dead waiter's claim.
    killer.finish("not_claimed", "printed", "acked")


@pytest.fixture
def lead(lead, repo, tmp_path):
    """Its repository has enough files for a kill to land in the middle of a checkout or a removal."""
    for number in range(100):
        (repo / f"file{number}").write_text(f"{number}\n" * 100)
    (repo / ".gitignore").write_text(".env\n*.log\n")
    (repo / ".worktreeinclude").write_text(".env\n")
    (repo / ".env").write_text("KEY=dummy\n")
    git(repo, "add", ".")
    git(repo, "commit", "--message=Grow")
    (tmp_path / "temporary").mkdir()
    return lead.but(TMPDIR=tmp_path / "temporary")


def open_unit(lead):
    """The id, pending mark, worktree and process of the spawned unit that isn't closed, if there is one."""
    where = "spawned_by NOTNULL AND status != 'closed'"
    found = sql(lead, f"SELECT id, pending, worktree, process FROM units WHERE {where}")
    if not found:
        return None
    [(unit, pending, worktree, process)] = found
    return {"id": unit, "pending": pending, "process": process, **json.loads(worktree)}


def test_spawn(lead, tmux, repo):
    killer = Killer("spawn", UNIT_KILLS, skew=1.5)
    while killer.wants_more:
        printed = killer.run(lead, *script(LINGER))
        before = open_unit(lead)
        begun = before and Path(before["path"]).exists()
        prune(lead)
        if unit := open_unit(lead):
            until(lambda: open_unit(lead)["process"], "the program to start")
            assert git(unit["path"], "status", "--porcelain") == ""
            assert (Path(unit["path"]) / ".env").exists()
            lead.json("unit", "close", unit["id"])
        if printed:
            assert unit and unit["id"] == printed["id"]
        assert_no_remains(lead, tmux, repo)
        undone = "undone_with_worktree" if begun else "undone_before_worktree"
        killer.left("running" if unit else undone if before else "not_recorded")
    killer.finish("not_recorded", "undone_before_worktree", "undone_with_worktree", "running")


def test_close(lead, tmux, repo):
    killer, chance = Killer("close", UNIT_KILLS), random.Random(SEED)
    while killer.wants_more:
        lead.json(*script(LINGER))
        unit = open_unit(lead)
        flags = chance.choice([[], ["--commit"], ["--force"]])
        files = work(Path(unit["path"]), commits=chance.random() < 0.5, edits=bool(flags))
        head = git(unit["path"], "rev-parse", "HEAD")
        while open_unit(lead):
            if not killer.wants_more:
                lead.json("unit", "close", unit["id"], *flags)
                break
            printed = killer.run(lead, "unit", "close", unit["id"], *flags)
            before = open_unit(lead)
            assert not (printed and before)
            where = "finished_with_worktree" if Path(unit["path"]).exists() else "finished_after_worktree"
            killer.left("closed" if not before else where if before["pending"] else "not_begun")
            prune(lead)
            assert bool(open_unit(lead)) == bool(before and not before["pending"])

        kept = [unit["branch"]] if head != unit["base"] or flags == ["--commit"] else []
        assert_no_remains(lead, tmux, repo, kept)
        saved = git(repo, "for-each-ref", "--format=%(refname)", "refs/cyber-mux").split()
        assert bool(saved) == (flags == ["--force"])
        for ref in saved or kept:
            assert git(repo, "merge-base", head, ref) == head
            assert git(repo, "diff", "--name-only", "main", ref).split() == sorted(files)
            assert {name: git(repo, "show", f"{ref}:{name}") for name in files} == files
        for ref in saved + [f"refs/heads/{branch}" for branch in kept]:
            git(repo, "update-ref", "-d", ref)
    git(repo, "fsck", "--no-dangling")
    killer.finish("not_begun", "finished_with_worktree", "finished_after_worktree", "closed")


def work(folder, *, commits, edits):
    """Do what a unit might. Gives the files that must survive, with their text."""
    (folder / "build.log").write_text("ignored")
    committed = {"committed": f"by {folder.name}"} if commits else {}
    edited = {"file7": f"changed by {folder.name}", "untracked": "new"} if edits else {}
    for name, text in (committed | edited).items():
        (folder / name).write_text(text)
    if commits:
        git(folder, "add", "committed")
        git(folder, "commit", "--message=Work")
    return committed | edited
