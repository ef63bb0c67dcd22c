"""The board's commands as processes, with a real lander, real workers and a read-only repository."""

import json
import os
import sys

import pytest

from cyberlegion import Legion
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.operations import tasks
from cyberlegion.legion.tasks import states
from cyberlegion.legion.tasks.record import Spec
from tests.running.plans import Plan
from tests.support.board import Board
from tests.support.cli import finish
from tests.support.confinement import after_mounting, behind
from tests.support.git import git
from tests.support.mail import sql
from tests.support.repositories import commit
from tests.support.scripts import LINGER, is_running, script
from tests.support.waiting import until
from tests.test_imports import imported

pytestmark = pytest.mark.lengthy


def write(cli, *listed):
    path = cli.cwd.parent / "p.json"
    path.write_text(json.dumps({"check": "true", "tasks": [{"title": "x", **each} for each in listed]}))
    cli.json("task", "import", path)


def test_one_of_eight_wins_the_lander_settles_it_and_parking_runs_notify(legion, repo, tmp_path, monkeypatch):
    git(repo, "config", "cyberlegion.notify", f"echo >> {tmp_path}/notified")
    maker = legion.but(cwd=repo).registered("maker")
    write(maker, {"key": "a"}, {"key": "b", "after": "a"})
    rivals = {f"u{number}": legion.but(cwd=repo).registered(f"u{number}") for number in range(8)}
    started = {handle: cli.start("task", "claim", "a") for handle, cli in rivals.items()}
    got = {handle: finish(process) for handle, process in started.items()}
    [winner] = [handle for handle in got if "error" not in got[handle]]
    errors = {(each["error"]["code"], each["error"]["message"]) for each in got.values() if "error" in each}
    assert errors == {("task-taken", f"'a' is taken by {winner}")}

    git(repo, "switch", "-qc", "work")
    commit(repo, {"a": "a"})
    for caller, words in ((rivals[winner], "done"), (maker, "list"), (maker, "claim --plan p b")):
        if words.startswith("claim"):
            until(lambda: maker.json("inbox")["unread"], "the maker to be told that b is ready")
        done = behind(caller, sys.executable, "-X", "importtime").run("task", *words.split())
        assert (done.returncode, "yaml" in imported(done.stderr)) == (0, False), done.stdout

    monkeypatch.setattr(os, "environ", dict(maker.env))
    maker.json("task", "stuck", "--why", "No rates")
    until((tmp_path / "notified").exists, "notify to run")
    with Legion(cwd=repo) as api:
        shown = [vars(task) | {"after": list(task.after)} for task in api.tasks()]
        rows = maker.json("task", "list")["tasks"]
        assert [{name: task[name] for name in row} for task, row in zip(shown, rows, strict=True)] == rows
        [retried] = api.retry_tasks("b", note="Again")
        stuck = api.task_stuck(api.claim_task(retried), why="Still none")
        assert [event.event for event in stuck.history][-3:] == ["retry", "claim", "park"]
        assert [task.state for task in api.cancel_tasks(stuck)] == ["cancelled"]
        assert api.tasks(state="done") == [api.task("a")]


def test_edits_that_a_sandbox_cannot_commit_are_committed_outside_without_the_set_ups(lead, repo):
    git(repo, "config", "cyberlegion.setup", "touch built")
    write(lead, {"key": "a"})
    unit = lead.json(*script(f"echo a > a; {LINGER}"))
    until(lambda: os.path.exists(f"{unit['worktree']}/a"), "the worker's edit")
    worker = lead.but(cwd=unit["worktree"], CYBERLEGION_AGENT_ID=unit["id"], TMUX=None, TMUX_PANE=None)
    worker.json("task", "claim")
    read_only = f"mount --bind {repo}/.git {repo}/.git; mount -o remount,bind,ro {repo}/.git"
    sandboxed = after_mounting(worker.but(CODEX_SANDBOX="1"), read_only)

    assert "sandbox" in sandboxed.json("task", "done", "--summary", "Wrote a")["note"]
    assert sandboxed.json("task", "show")["state"] == "landing"
    lead.json("task", "list")
    until(lambda: sql(lead, "SELECT state, attempts FROM tasks") == [("done", 1)], "the task to land")
    assert git(repo, "ls-tree", "--name-only", "legion/p").split() == ["README.md", "a"]


def test_with_no_runner_cancel_ends_the_worker_and_keeps_its_edits(lead, tmux, tmp_path):
    plan = Plan(lead, tmux, tmp_path)
    plan.write({"key": "a", "command": f"echo half > a; echo $$ > @/new; mv @/new @/pid; {LINGER}"})
    plan.start()
    plan.until_there("pid")
    until(lambda: sql(lead, "SELECT 1 FROM units WHERE plan NOTNULL AND pending ISNULL"), "the spawn to end")
    plan.end()

    [row] = lead.json("task", "cancel", "a")["tasks"]
    assert (row["state"], plan.file("a", row["branch"])) == ("cancelled", "half")
    assert not is_running((tmp_path / "pid").read_text())


def test_claim_and_done_do_no_more_work_among_ten_thousand_tasks(tmp_path, repo, monkeypatch):
    """Counted in steps of SQLite's machine. A list counts its rows, which takes a few steps for each."""
    board, steps, connect = Board(tmp_path, repo, monkeypatch), [], Hub._connect

    def counting(hub, path):
        connection = connect(hub, path)
        connection.set_progress_handler(lambda: steps.append(1), 10)
        return connection

    def cost(branch):
        (path := board.worktree(branch)).joinpath(branch).touch()
        git(path, "add", ".")
        git(path, "commit", "-qm", branch)
        with monkeypatch.context() as patch:
            patch.setattr(Hub, "_connect", counting)
            person = board.actor(None, repo)
            steps.clear()
            tasks.claim(person)
            tasks.done(person, branch=branch)
            writing = len(steps)
            assert len(tasks.listed(person, limit=50)[1]) == 50
        board.land()
        return writing, len(steps) - writing

    board.write(**{f"t{number}": {} for number in range(100)})
    few = cost("few")
    with board.hub.transaction():
        states.put(board.hub, board.plan, {f"more{number}": Spec("x", "x") for number in range(9900)})
    many = cost("many")
    board.close()
    assert many[0] <= 1.5 * few[0]
    assert many[1] <= few[1] + 2 * 9900
