"""Planning and making worktrees, on real git."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from cyberlegion.contract.errors import CodedError
from cyberlegion.mux.worktrees import Worktree, create, edits, plan, remove, untouched
from tests.support.confinement import unshare
from tests.support.git import git, make_repo


def state(repo):
    return git(repo, "for-each-ref"), git(repo, "worktree", "list"), sorted(os.listdir(repo.parent))


def made(cwd, name="job", **options):
    worktree = plan(str(cwd), name, **options)
    create(worktree)
    return worktree


def hook(repo, script):
    (repo / ".git/hooks").mkdir(exist_ok=True)
    (repo / ".git/hooks/post-checkout").write_text(f"#!/bin/sh\n{script}\n")
    (repo / ".git/hooks/post-checkout").chmod(0o755)


def test_a_plan_changes_nothing_and_survives_json(repo):
    before = state(repo)
    worktree = plan(str(repo), "job")
    assert state(repo) == before
    assert (worktree.main, worktree.path, worktree.branch) == (str(repo), f"{repo}.worktrees/job", "job")
    assert (worktree.base, worktree.new_branch) == (git(repo, "rev-parse", "HEAD"), True)
    assert Worktree.from_dict(json.loads(json.dumps(worktree.to_dict()))) == worktree


def test_it_starts_at_the_callers_head_and_sits_beside_the_main_checkout(repo):
    first = made(repo, "first")
    git(first.path, "commit", "--allow-empty", "-m", "Ahead")
    second = made(first.path, "second")
    assert second.path == f"{repo}.worktrees/second"
    assert git(second.path, "log", "-1", "--format=%s") == "Ahead"
    assert "locked" not in git(repo, "worktree", "list")
    assert untouched(second)


def test_branch_base_and_path_can_be_chosen(repo):
    git(repo, "tag", "-a", "v1", "-m", "One")
    git(repo, "commit", "--allow-empty", "-m", "Later")
    worktree = made(repo, branch="feat/日本", base="v1", path="../-a #b")
    assert worktree.path == str(repo.parent / "-a #b")
    assert git(worktree.path, "branch", "--show-current") == "feat/日本"
    assert git(worktree.path, "rev-parse", "HEAD") == worktree.base == git(repo, "rev-parse", "v1^{commit}")


def test_an_existing_branch_is_used_and_outlives_the_worktree(repo):
    git(repo, "tag", "theirs")
    git(repo, "commit", "--allow-empty", "-m", "Later")
    git(repo, "branch", "theirs")
    worktree = made(repo, branch="theirs")
    assert git(worktree.path, "symbolic-ref", "HEAD") == "refs/heads/theirs"
    assert remove(worktree, force=False) == ["theirs"]


def test_a_bare_repository(repo, tmp_path):
    git(tmp_path, "clone", "--bare", repo, "bare.git")
    worktree = made(tmp_path / "bare.git", branch="main")
    assert Path(f"{tmp_path}/bare.git.worktrees/job/README.md").exists()
    assert remove(worktree, force=False) == ["main"]


@pytest.mark.parametrize(
    "options",
    [
        *({"branch": name} for name in ["main", "", "-f", "a..b", "a b", "HEAD", "@{-1}", "idle/x", "a\0"]),
        *({"base": name} for name in ["nowhere", "", "--all", "^HEAD", "HEAD:README.md"]),
        *({"path": name} for name in [".", "", "README.md", "README.md/x", ".git/x"]),
        {"branch": "idle", "base": "main"},
        {"name": "../out"},
    ],
    ids=repr,
)
def test_conflicts(repo, options):
    git(repo, "branch", "idle")
    with pytest.raises(CodedError) as caught:
        plan(str(repo), **{"name": "job", **options})
    assert caught.value.code == "worktree-conflict"


def test_no_repository_or_no_commit(tmp_path):
    git(tmp_path, "init", "empty")
    for folder in (tmp_path, tmp_path / "empty"):
        with pytest.raises(CodedError) as caught:
            plan(str(folder), "job")
        assert caught.value.code == "not-a-repository"


def test_inherited_git_variables_are_ignored(repo, tmp_path, monkeypatch):
    other = make_repo(tmp_path / "other")
    for name, path in {"GIT_DIR": ".git", "GIT_WORK_TREE": "", "GIT_INDEX_FILE": ".git/index"}.items():
        monkeypatch.setenv(name, str(other / path))
    assert edits(made(repo)) == []
    assert ("job" in git(repo, "branch"), "job" in git(other, "branch")) == (True, False)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_only_files_both_named_and_ignored_are_copied(repo, encoding):
    (repo / ".gitignore").write_text("*.env\nconf/\n")
    git(repo, "add", ".gitignore")
    git(repo, "commit", "-m", "Ignore")
    (repo / ".gitignore").write_text("*.env\nconf/\nignored-only-here\n")
    named = "*.env\r\n!no.env\r\nconf/\r\nuntracked\r\nignored-only-here"
    (repo / ".worktreeinclude").write_bytes(named.encode(encoding))
    (repo / "conf").mkdir()
    for name in (":é.env", "no.env", "conf/key", "untracked", "ignored-only-here"):
        (repo / name).write_text(name)
    (repo / "conf/key").chmod(0o600)
    (repo / "conf/link").symlink_to("nowhere")

    worktree = made(repo)
    root = Path(worktree.path)
    assert sorted(os.listdir(root)) == [".git", ".gitignore", ":é.env", "README.md", "conf"]
    assert ((root / "conf/key").stat().st_mode & 0o777, os.readlink(root / "conf/link")) == (0o600, "nowhere")
    assert git(root, "status", "--porcelain") == ""
    assert untouched(worktree)


def test_many_at_once(repo):
    before = state(repo)
    with ThreadPoolExecutor(8) as pool:
        worktrees = list(pool.map(lambda number: made(repo, f"job{number}"), range(8)))
        assert all(map(untouched, worktrees))
        assert list(pool.map(lambda worktree: remove(worktree, force=False), worktrees)) == [[]] * 8
    assert state(repo) == before


def test_the_loser_of_a_race_leaves_the_winners_worktree(repo):
    loser = plan(str(repo), "job")
    winner = made(repo)
    with pytest.raises(CodedError) as caught:
        create(loser)
    assert caught.value.code == "worktree-conflict"
    assert git(winner.path, "rev-parse", "job") == winner.base


def test_a_failure_is_undone_and_told_in_our_words_with_gits_in_the_details(repo):
    hook(repo, "echo raw words >&2; exit 1")
    before = state(repo)
    with pytest.raises(
        CodedError, match=r"^git failed to run the repository's post-checkout hook$"
    ) as caught:
        made(repo)
    assert caught.value.details == {"gitStatus": 1, "gitOutput": "raw words"}
    assert state(repo) == before


def test_a_crash_while_making_is_cleared_up_from_the_plan(repo):
    before = state(repo)
    worktree = plan(str(repo), "job")
    hook(repo, 'rm README.md "$(git rev-parse --git-dir)/index"; kill -KILL $MAKER')
    script = """
import json, os, sys
from cyberlegion.mux.worktrees import Worktree, create
os.environ["MAKER"] = str(os.getpid())
create(Worktree.from_dict(json.loads(sys.argv[1])))
"""
    assert subprocess.run([sys.executable, "-c", script, json.dumps(worktree.to_dict())]).returncode == -9
    assert untouched(worktree)
    assert remove(worktree, force=False) == []
    assert state(repo) == before


def test_a_read_only_repository_is_sandbox_denied(repo):
    sandbox = [*unshare("--mount"), "sh", "-c", 'mount --bind -o ro "$0" "$0" && exec "$@"', repo / ".git"]
    worktree = made(repo)
    Path(worktree.path, "new").touch()
    script = """
import json, sys
from cyberlegion.mux.worktrees import *
made = Worktree.from_dict(json.loads(sys.argv[1]))
for action in lambda: plan(made.main, "x"), lambda: commit_edits(made, ""), lambda: remove(made, force=True):
    try:
        action()
    except Exception as error:
        print(error.code)
"""
    printed = subprocess.check_output(
        [*sandbox, sys.executable, "-c", script, json.dumps(worktree.to_dict())]
    )
    assert printed.split() == [b"sandbox-denied"] * 3
    assert edits(worktree) == ["new"]
