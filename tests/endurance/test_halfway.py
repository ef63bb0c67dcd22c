"""Kills at the points that chance seldom finds: git is held there by a hook or a filter."""

import os
import signal
import subprocess

import psutil
import pytest

from tests.endurance.remains import assert_no_remains, prune
from tests.support.git import git
from tests.support.mail import sql
from tests.support.scripts import LINGER, script
from tests.support.waiting import until


class Trap:
    """Holds the first git that runs `program`, until it is released."""

    def __init__(self, folder):
        self._sprung, self._gate = folder / "sprung", folder / "gate"
        os.mkfifo(self._gate)
        self.program = folder / "trap"
        self.program.write_text(f"#!/bin/sh\nmkdir {self._sprung} 2>&- && read _ <{self._gate}\nexec cat\n")
        self.program.chmod(0o755)

    def on_ref_change(self, repo):
        (repo / ".git/hooks/reference-transaction").symlink_to(self.program)

    def on_checkout(self, repo):
        (repo / ".git/info/attributes").write_text("README.md filter=trap\n")
        git(repo, "config", "filter.trap.smudge", self.program)

    def kill(self, cli, *args, send=os.killpg):
        process = cli.start(*args, start_new_session=True)
        until(self._sprung.exists, "git to reach the trap")
        send(process.pid, signal.SIGKILL)
        process.communicate()

    def release(self):
        self._gate.write_text("\n")


@pytest.fixture
def trap(tmp_path):
    return Trap(tmp_path)


def folder_of_unit(lead, repo):
    [(cwd,)] = sql(lead, "SELECT cwd FROM units WHERE spawned_by NOTNULL")
    return repo / cwd


def test_a_spawn_killed_while_git_makes_the_branch(lead, tmux, repo, trap):
    trap.on_ref_change(repo)
    trap.kill(lead, *script(LINGER))
    assert [*repo.glob(".git/refs/heads/*.lock")]
    prune(lead)
    assert_no_remains(lead, tmux, repo)


@pytest.mark.parametrize("files", [[], ["locked"], ["locked", "gitdir"]])
def test_a_spawn_killed_before_git_has_registered_the_worktree(lead, tmux, repo, trap, files):
    trap.on_ref_change(repo)
    trap.kill(lead, *script(LINGER))
    stub = repo / ".git/worktrees" / folder_of_unit(lead, repo).name
    stub.mkdir(parents=True)
    for name in files:
        (stub / name).touch()
    prune(lead)
    assert_no_remains(lead, tmux, repo)


@pytest.mark.parametrize("text", ["", "A repos", "Someone's edit"])
def test_a_half_written_file_is_no_edit(lead, tmux, repo, trap, text):
    trap.on_checkout(repo)
    trap.kill(lead, *script(LINGER))
    file = folder_of_unit(lead, repo) / "README.md"
    file.write_text(text)
    prune(lead)
    if text == "Someone's edit":
        assert file.read_text() == text
    else:
        assert_no_remains(lead, tmux, repo)


def test_prune_leaves_a_worktree_to_the_git_that_outlived_its_spawn(lead, tmux, repo, trap):
    trap.on_checkout(repo)
    trap.kill(lead, *script(LINGER), send=os.kill)
    try:
        [row] = lead.json("unit", "prune")["pruned"]
        assert (row["outcome"], "still at work" in row["why"]) == ("stuck", True)
        assert folder_of_unit(lead, repo).exists()
    finally:
        trap.release()
    prune(lead)
    assert_no_remains(lead, tmux, repo)


@pytest.mark.parametrize("again", [False, True])
def test_a_close_killed_while_git_saves_the_edits(lead, tmux, repo, trap, again):
    unit = lead.json(*script(LINGER))["id"]
    (folder_of_unit(lead, repo) / "notes").write_text("keep me")
    trap.on_ref_change(repo)
    trap.kill(lead, "unit", "close", unit, "--force")
    lead.json("unit", "close", unit, "--force") if again else prune(lead)
    assert_no_remains(lead, tmux, repo)
    assert (
        git(repo, "show", git(repo, "for-each-ref", "--format=%(refname):notes", "refs/cyber-mux"))
        == "keep me"
    )


def test_a_close_killed_while_git_deletes_the_branch(lead, tmux, repo, trap):
    unit = lead.json(*script(LINGER))["id"]
    trap.on_ref_change(repo)
    trap.kill(lead, "unit", "close", unit)
    assert (repo / ".git/packed-refs.lock").exists()
    prune(lead)
    assert_no_remains(lead, tmux, repo)


def test_a_lock_that_a_running_git_may_hold_stays(lead, repo, trap):
    unit = lead.json(*script(LINGER))["id"]
    trap.on_ref_change(repo)
    trap.kill(lead, "unit", "close", unit)
    with subprocess.Popen(
        ["git", "cat-file", "--batch"], cwd=repo, env=lead.env, stdin=subprocess.PIPE
    ) as other:
        until(lambda: psutil.Process(other.pid).name() == "git", "git to start")
        [row] = lead.json("unit", "prune")["pruned"]
        assert (row["outcome"], "packed-refs.lock" in row["why"]) == ("stuck", True)
        assert (repo / ".git/packed-refs.lock").exists()
    prune(lead)
    assert not (repo / ".git/packed-refs.lock").exists()
