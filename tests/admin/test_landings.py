"""`admin check`, `gc`, `backup` and `migrate` with landings, their pins and their benches."""

import os
import shlex
import subprocess
from contextlib import closing

import pytest

from cyberlegion.legion.admin import backups, checking, collecting, migrating
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.hub.ids import mint
from cyberlegion.legion.landing import queries, states
from cyberlegion.legion.landing.record import Cause, Checks, Landing
from cyberlegion.legion.wake import lander_start
from cyberlegion.mux.landing import pins
from cyberlegion.mux.landing.bench import Bench
from tests.support.git import git


@pytest.fixture
def hub(legion):
    with closing(Hub(str(legion.hub))) as opened:
        yield opened


def submitted(hub, repo, name):
    """A queued entry for a new branch, with no lander."""
    git(repo, "switch", "-qc", name)
    (repo / name).write_text(f"{name}\n")
    git(repo, "add", name)
    git(repo, "commit", "-qm", name)
    git(repo, "switch", "-q", "main")
    entry = Landing(
        mint(), str(repo), "main", name, git(repo, "rev-parse", name), Checks("true", None, 9), name
    )
    pins.pin(str(repo), {entry.pin: entry.commit})
    states.submit(hub, [entry])
    return entry


def failed(hub, repo, name):
    entry = submitted(hub, repo, name)
    assert states.take(hub, entry) and states.fail(hub, entry, "red", "the log")
    return entry


def squashed(hub, repo, name):
    """Its lander was killed before it removed the pin."""
    entry = submitted(hub, repo, name)
    git(repo, "merge", "--squash", name)
    git(repo, "commit", "-qm", f"Land {name}")
    assert states.take(hub, entry) and states.intend(hub, [entry], git(repo, "rev-parse", "main"))
    assert states.land(hub, entry)
    return entry


def kinds(findings):
    return sorted(row["kind"] for row in findings)


def collected(hub, older_than=0, *, apply=True):
    counts = collecting.collect(hub, older_than, apply=apply)
    return counts["landings"], counts["pins"], counts["benches"]


def test_check_names_what_waits_in_vain_and_what_git_contradicts(hub, repo):
    start = git(repo, "rev-parse", "main")
    squashed(hub, repo, "good")
    git(repo, "commit", "--amend", "-qm", "Reworded")
    assert checking.problems(hub) == []

    git(repo, "reset", "--hard", start)
    held = submitted(hub, repo, "held")
    assert kinds(checking.problems(hub)) == ["landing-mismatch", "no-lander"]

    assert states.take(hub, held) and states.hold(hub, held, Cause.TARGET_RED, "main is red", start)
    pins.unpin(str(repo), [held.pin])
    waits, unpinned, undone = checking.problems(hub)
    assert (waits["kind"], waits["fix"]) == ("held-landing", f"cyberlegion land show {held.id}")
    assert "no longer has its work" in undone["what"]
    subprocess.run(shlex.split(unpinned["fix"]), check=True)
    assert checking.problems(hub) == [waits, undone]


def test_gc_keeps_unlanded_work_open_entries_and_another_hubs_pins(hub, repo, tmp_path):
    squashed(hub, repo, "good")
    failed(hub, repo, "red")
    lost, waiting = failed(hub, repo, "lost"), submitted(hub, repo, "waiting")
    with closing(Hub(str(tmp_path / "other"))) as other:
        foreign = failed(other, repo, "foreign")
    git(repo, "branch", "-D", "good", "lost")

    assert collected(hub, 3600) == (0, 0, 0)
    assert collected(hub, apply=False) == (2, 2, 0) and len(pins.listed(str(repo))) == 5
    assert collected(hub) == (2, 2, 0)

    assert set(pins.listed(str(repo))) == {lost.pin, waiting.pin, foreign.pin}
    unlanded, orphan = checking.leftovers(hub)
    assert (unlanded["kind"], orphan["kind"]) == ("unlanded-work", "orphan-pin")
    subprocess.run(shlex.split(unlanded["fix"]), check=True)
    assert collected(hub) == (1, 1, 0)
    assert queries.get(hub, waiting.id) and not queries.get(hub, lost.id)


def test_gc_removes_a_bench_only_when_it_is_old_free_and_not_needed(hub, repo, ann):
    ann.but(cwd=repo, CYBERLEGION_AGENT_ID=None).registered("lead")
    entry = submitted(hub, repo, "work")
    with Bench(str(repo), "main") as bench:
        bench.prepare(entry.commit)
    assert collected(hub) == (0, 0, 0)

    assert states.cancel(hub, entry, "not wanted")
    assert collected(hub, 3600) == (0, 0, 0)
    with bench:
        assert collected(hub, apply=False) == collected(hub) == (1, 1, 0)
    assert [row["what"] for row in checking.leftovers(hub)] == [bench.path]
    assert collected(hub, apply=False) == (0, 0, 1) and os.path.isdir(bench.path)
    assert collected(hub) == (0, 0, 1) and not os.path.exists(bench.path)


def test_a_backup_has_nothing_to_land_and_its_gc_leaves_the_repository_alone(hub, repo, tmp_path):
    ended, moving = failed(hub, repo, "red"), submitted(hub, repo, "moving")
    assert states.take(hub, moving) and states.intend(hub, [moving], moving.commit)
    with Bench(str(repo), "main") as bench:
        bench.prepare(ended.commit)

    backups.back_up(hub, str(tmp_path / "copy"))

    with closing(Hub(str(tmp_path / "copy"))) as copy:
        assert (queries.get(copy, ended.id).log, queries.get(copy, moving.id).state) == (
            "the log",
            "cancelled",
        )
        assert not lander_start.has_work(copy, str(repo), "main")
        assert checking.problems(copy) == checking.leftovers(copy) == []
        assert collected(copy) == (2, 0, 0)
    assert queries.get(hub, moving.id).state == "checking"
    assert len(pins.listed(str(repo))) == 2 and os.path.isdir(bench.path)


def test_migrate_brings_ended_landings_once_and_leaves_open_ones(hub, repo, tmp_path):
    with closing(Hub(str(tmp_path / "old"))) as old:
        ended, waiting = failed(old, repo, "red"), submitted(old, repo, "waiting")

    report = migrating.migrate(old.root, hub, dry_run=False)

    assert (report["landings"], queries.get(hub, ended.id), queries.open_ones(hub)) == (1, ended, [])
    assert [waiting.id in row["why"] for row in report["skipped"]] == [True]
    assert collected(hub) == (1, 0, 0)
    assert migrating.migrate(old.root, hub, dry_run=False)["landings"] == 0
