"""What a runner clears up as it ends, and what it must leave alone."""

import subprocess

import pytest

from cyberlegion.mux.landing.pins import PREFIX
from tests.running.plans import failing
from tests.support.confinement import UNPRIVILEGED, behind
from tests.support.git import git
from tests.support.mail import sql
from tests.support.waiting import until

pytestmark = pytest.mark.lengthy

SLOW_TO_CLEAR_UP = """
import pathlib, time, cyberlegion.legion.running.cleaning as cleaning
after_run = cleaning.after_run
def slowly(*given):
    after_run(*given)
    pathlib.Path("../cleared").touch()
    while not pathlib.Path("../go").exists():
        time.sleep(0.02)
cleaning.after_run = slowly
"""
KILLED_AFTER = """
import os, cyberlegion.{module} as module
real = module.{function}
module.{function} = lambda *given: (real(*given), os.kill(os.getpid(), 9))
"""
KILLED_AFTER_PINNING = KILLED_AFTER.format(module="mux.landing.pins", function="pin")


def pins(plan):
    return git(plan.repo, "for-each-ref", "--format=%(refname)", "refs/cyberlegion").split()


@pytest.mark.parametrize("squash", [False, True])
def test_a_runner_killed_between_pin_and_record_leaves_no_pin(plan, squash):
    plan.write({"key": "a", "command": "touch a"}, squash=squash)
    plan.start(KILLED_AFTER_PINNING)
    assert plan.ending() == ""
    assert (len(pins(plan)), sql(plan.lead, "SELECT id FROM landings")) == (1, [])

    assert plan.run() == "finished"
    plan.assert_cleared()


def test_a_finished_plan_keeps_the_pins_of_others_and_one_that_alone_holds_work(plan):
    plan.write({"key": "a", "command": "touch a"})
    [(plan_id,)] = sql(plan.lead, "SELECT id FROM plans")
    adrift = git(plan.repo, "commit-tree", "-m", "work", "HEAD^{tree}")
    for name, commit, owner in [
        ("adrift", adrift, plan_id),
        ("other", "HEAD", "x"),
        ("spare", "HEAD", plan_id),
    ]:
        git(plan.repo, "update-ref", "--create-reflog", "-m", owner, PREFIX + name, commit)
    git(plan.repo, "update-ref", PREFIX + "unowned", "HEAD")

    assert plan.run() == "finished"
    assert pins(plan) == [PREFIX + name for name in ("adrift", "other", "unowned")]


def test_a_pin_stays_when_the_only_record_of_its_work_is_a_failure(plan):
    plan.write({"key": "a", "command": "touch a", "attempts": 1, "check": "false"})
    plan.start(KILLED_AFTER_PINNING)
    plan.ending()
    [unrecorded] = pins(plan)
    assert plan.run() == "nothing-to-start"
    git(plan.repo, "branch", "-D", plan.column("branch")["a"])
    plan.lead.json("task", "cancel", "a")

    assert plan.run() == "finished"
    assert pins(plan) == [unrecorded]


def test_a_pin_stays_when_its_work_landed_and_was_then_lost(plan):
    plan.write(
        {"key": "a", "command": "touch a"}, {"key": "b", "command": "false", "after": "a", "attempts": 1}
    )
    plan.start(KILLED_AFTER_PINNING)
    plan.ending()
    [unrecorded] = pins(plan)
    assert plan.run() == "nothing-to-start"
    git(plan.repo, "branch", "--force", "legion/p", "main")
    plan.lead.json("task", "cancel", "b")

    message = plan.lead.error("run")["message"]
    assert pins(plan) == [unrecorded]
    assert "1 of 2 done but landed work was lost, 1 cancelled" in message


def test_work_is_pinned_and_lands_where_no_reflog_can_be_made_for_it(plan):
    plan.write({"key": "a", "command": "echo done > a"})
    (plan.repo / ".git/logs/refs/cyberlegion").mkdir(0o500)
    behind(plan.lead, *UNPRIVILEGED).json("run")
    assert plan.file("a") == "done"


def put(*paths):
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    return list(paths)


def closed_units_folder(plan):
    plan.write({"key": "a", "command": "touch a"})
    assert plan.run() == "finished"
    return plan.lead.hub / "units" / sql(plan.lead, "SELECT id FROM units WHERE plan NOTNULL")[0][0]


def test_a_finished_plan_sweeps_what_a_killed_pin_and_a_killed_close_left(plan):
    left = put(closed_units_folder(plan) / "file", plan.repo / ".git" / PREFIX / "a23456789abc.lock")

    assert plan.run() == "finished"
    assert [path for path in left if path.exists()] == []
    assert plan.lead.json("admin", "check")["problems"] == []


def test_a_persons_files_in_the_hubs_folder_stay(plan):
    units = closed_units_folder(plan).parent
    theirs = put(units / "__init__.py", units / "2024/notes.md", units / "measurements/data.csv")

    assert plan.run() == "finished"
    assert [path for path in theirs if path.exists()] == theirs
    plan.lead.json("unit", "prune")
    assert all(path.exists() for path in theirs[:2])


def test_a_link_in_place_of_a_units_folder_goes_and_what_it_points_to_stays(plan):
    link = closed_units_folder(plan)
    [theirs] = put(plan.folder / "theirs/notes.md")
    link.symlink_to(theirs.parent)

    plan.lead.json("unit", "prune")
    assert (link.is_symlink(), theirs.exists()) == (False, True)


@pytest.mark.parametrize("mode", [0o300, 0o500])
def test_what_cannot_be_listed_or_removed_fails_no_run(plan, mode):
    [left] = put(closed_units_folder(plan))
    left.parent.chmod(mode)
    try:
        assert behind(plan.lead, *UNPRIVILEGED).json("run")["ended"] == "every task is done or cancelled"
    finally:
        left.parent.chmod(0o700)
    assert left.exists()


@pytest.mark.parametrize(
    ("way", "is_linked"), [("--git-dir={}", False), ("--git-dir {}", True), ("GIT_DIR", False)]
)
def test_the_lock_of_a_git_that_works_from_outside_the_repository_stays(plan, way, is_linked):
    closed_units_folder(plan)
    git(plan.repo, "worktree", "add", "--detach", linked := plan.folder / "linked")
    git_dir, head = str((linked if is_linked else plan.repo) / ".git"), git(plan.repo, "rev-parse", "HEAD")
    flags, env = ([], {way: git_dir}) if way == "GIT_DIR" else (way.format(git_dir).split(), {})
    argv = ["git", *flags, "update-ref", "--stdin"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(argv, cwd=plan.folder, env=plan.lead.env | env, **pipes) as other:
        print(f"start\ncreate {PREFIX}theirs {head}\nprepare", file=other.stdin, flush=True)
        until((plan.repo / ".git" / PREFIX / "theirs.lock").exists, "git to take its lock")
        assert plan.run() == "finished"
        other.communicate("commit\n")
    assert pins(plan) == [PREFIX + "theirs"]


def test_a_task_that_is_imported_while_the_runner_clears_up_is_run(plan):
    tasks = [{"key": key, "command": f"echo {key} > {key}"} for key in "ab"]
    plan.write(tasks[0])
    plan.start(SLOW_TO_CLEAR_UP)
    plan.until_there("cleared")
    plan.write(*tasks)
    assert "takes up what was just imported" in plan.lead.error("run", plan.folder / "p.json")["message"]
    (plan.folder / "go").touch()

    assert (plan.ending(), plan.file("b")) == ("finished", "b")
    plan.assert_cleared()


def test_a_task_that_is_imported_while_the_runner_stops_at_a_limit_is_not_promised_and_waits(plan):
    tasks = [{"key": "a", "command": "sleep 600"}, {"key": "b", "command": "echo b > b"}]
    plan.write(tasks[0])
    plan.start(SLOW_TO_CLEAR_UP, seconds=0.1)
    plan.until_there("cleared")
    plan.write(*tasks)
    message = plan.lead.error("run", plan.folder / "p.json")["message"]
    (plan.folder / "go").touch()

    assert (plan.ending(), plan.column("state")["b"]) == ("time-limit", "ready")
    assert message.endswith("unless it is stopped or reaches a limit first")
    plan.lead.json("task", "cancel", "a")
    assert (plan.run(), plan.file("b")) == ("finished", "b")


def test_a_killed_spawn_is_undone_whole_beside_a_half_made_worktree(plan):
    plan.write({"key": "a", "command": "touch a"})
    plan.start(KILLED_AFTER.format(module="mux.worktrees", function="create"))
    assert plan.ending() == ""
    git(plan.repo, "worktree", "add", "--detach", plan.folder / "other")
    # As `git worktree add` leaves it when it is killed.
    head = plan.repo / ".git/worktrees/other/HEAD"
    commit = head.read_text()
    head.write_text("0" * 40 + "\n")
    assert [row["outcome"] for row in plan.lead.json("unit", "prune")["pruned"]] == ["undone"]
    head.write_text(commit)
    git(plan.repo, "worktree", "remove", plan.folder / "other")
    assert git(plan.repo, "branch", "--list", "legion/p-*") == ""

    assert (plan.run(), plan.outcomes("a")) == ("finished", ["stopped", "done"])
    plan.assert_cleared()


def test_the_branch_of_a_killed_spawn_goes_though_git_refused_at_first(plan):
    plan.write({"key": "a", "command": "touch a"})
    plan.start(KILLED_AFTER.format(module="mux.worktrees", function="create"))
    assert plan.ending() == ""
    refusal = plan.repo / ".git/hooks/reference-transaction"
    refusal.write_text("#!/bin/sh\nexit 1\n")
    refusal.chmod(0o755)
    plan.lead.json("unit", "prune")
    refusal.unlink()
    assert git(plan.repo, "branch", "--list", "legion/p-*") != ""
    # Its path is free for others now.
    assert sql(plan.lead, "SELECT worktree FROM units WHERE plan NOTNULL") == [(None,)]

    assert plan.run() == "finished"
    plan.assert_cleared()


def test_a_branch_with_a_line_separator_in_its_name_stops_no_run(plan):
    plan.write({"key": "a", "command": "touch a"})
    git(plan.repo, "branch", "legion/one\u2028two")

    assert plan.run() == "finished"


def test_a_task_is_not_done_without_the_edits_in_a_worktree_that_it_made_again(plan):
    again = (
        f"cd {plan.repo}; git worktree remove $was; git worktree add -b again $was $branch; touch $was/two"
    )
    commit = "touch one; git add one; git -c user.name=T -c user.email=t.invalid commit -m one"
    command = f"was=$PWD; branch=$(git branch --show-current); {commit}; {again}"
    plan.write({"key": "a", "command": command, "attempts": 1})

    assert (plan.run(), plan.column("state")) == ("nothing-to-start", {"a": "parked"})
    [two] = plan.repo.parent.glob("*.worktrees/*/two")
    assert f"{two.parent} has work" in plan.column("why")["a"]


def test_a_task_names_the_branch_with_its_work_though_a_later_empty_one_stays(plan):
    command = "if mkdir @/once; then echo work > a; else git worktree lock .; fi; exit 1"
    plan.write({"key": "a", "command": command, "attempts": 2})

    assert plan.run() == "nothing-to-start"
    assert len(git(plan.repo, "branch", "--list", "legion/p-*").splitlines()) == 2
    assert plan.file("a", plan.column("branch")["a"]) == "work"


def test_a_busy_hub_at_the_end_fails_no_run(plan):
    plan.write({"key": "a", "command": "touch a"})
    error = "module.CodedError('hub-busy', 'another writer has it')"
    no_pause = "import cyberlegion.legion.running.runner as runner; runner._RETRY_AFTER = 0\n"
    plan.start(no_pause + failing("running.cleaning", "after_run", error, 1))

    assert plan.ending() == "finished"
    plan.assert_cleared()
