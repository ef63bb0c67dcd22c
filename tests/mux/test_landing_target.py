"""Moving a branch forward under a person who has it checked out."""

import os
import shutil
import threading
from pathlib import Path

import pytest

from cyberlegion.contract.errors import CodedError
from cyberlegion.mux.landing import files, journal, overlap
from cyberlegion.mux.landing.target import Obstacle, Target
from cyberlegion.mux.repository import locate
from tests.support.git import git, make_repo
from tests.support.repositories import add_submodule, build, commit, every_repository, upstream
from tests.support.targets import candidate, leftovers, on_disk, picture, put, status

BASE = {"a": "a\n", "b": "b\n", "c": "c\n", "dir/x": "x\n", ".gitignore": ".env\n*.log\n"}
lengthy = pytest.mark.lengthy


@pytest.fixture
def shop(repo):
    commit(repo, BASE)
    return repo


def advance(repo, old, new):
    outcome = Target(str(repo), "main").advance(old, new)
    assert not leftovers(repo)
    return outcome


def assert_held(repo, old, new, paths=(), why=""):
    before = picture(repo), git(repo, "rev-parse", "main")
    found = Target(str(repo), "main").obstacle(old, new)
    assert found and found.paths == tuple(paths) and why in found.why
    assert advance(repo, old, new) == found
    assert (picture(repo), git(repo, "rev-parse", "main")) == before


@every_repository
def test_it_lands_beside_unrelated_edits(repo):
    commit(repo, {"a": "a\n", "b": "b\n", "c": "c\n", "gone": "gone\n", ".gitignore": ".env\n"})
    old, new = candidate(
        repo, {"a": "new\n", "gone": None, "odd \n*é": "odd\n", "a.big": "1", "a.secret": "2"}
    )
    put(repo, {"b": "staged\n", "added": "added\n", "intended": "soon\n"})
    git(repo, "add", "b", "added")
    git(repo, "add", "-N", "intended")
    put(repo, {"b": "and more\n", "c": "unstaged\n", "notes": "untracked\n", ".env": "ignored\n"})
    os.utime(repo / "a", (1, 1))
    edits, before = status(repo), on_disk(repo)
    # A repository made with --separate-git-dir does not name its checkout.
    main = locate(str(repo)).main
    target = Target(str(repo) if main.endswith(".store") else main, "main")

    assert target.obstacle(old, new) is None and not target.contains(new)
    assert target.advance(old, new) is True and not leftovers(repo)

    assert target.tip() == new and target.contains(old)
    del before["gone"]
    assert on_disk(repo) == before | {"a": "new\n", "odd \n*é": "odd\n", "a.big": "1", "a.secret": "2"}
    assert status(repo) == edits and git(repo, "show", ":b") == "staged"


OVERLAPS = {
    "unstaged": ({"a": "new"}, {"a": "mine"}, None, "a"),
    "ignored": ({".env": "new"}, {".env": "mine"}, None, ".env"),
    "staged": ({"a": "new"}, {"a": "mine"}, "add a", "a"),
    "assume-unchanged": ({"a": "new"}, {"a": "m\n"}, "update-index --assume-unchanged a", "a"),
    "skip-worktree": ({"a": None}, {"a": "m\n"}, "update-index --skip-worktree a", "a"),
    "deleted": ({"a": "new"}, {"a": None}, None, "a"),
    "untracked since": ({"a": "new"}, {}, "rm --cached a", "a"),
    "untracked": ({"n": "same"}, {"n": "same"}, None, "n"),
    "intent-to-add": ({"n": "new"}, {"n": "mine"}, "add -N n", "n"),
    "folder where a file comes": ({"n": "new"}, {"n/a.log": "mine"}, None, "n"),
    "file where a folder comes": ({".env/n": "new"}, {".env": "mine"}, None, ".env"),
    "ignored in a folder that goes": ({"dir": "new"}, {"dir/a.log": "mine"}, None, "dir/a.log"),
    "edited file that becomes a folder": ({"a": None, "a/n": "new"}, {"a": "mine"}, None, "a"),
    "dangling symlink": ({"n": "new"}, {"n": Path("nowhere")}, None, "n"),
    "symlink for a folder": ({"dir/x": "new"}, {"mine/x": "x\n", "dir": Path("mine")}, None, "dir"),
    "symlink for a file": ({"a": "new"}, {"mine": "a\n", "a": Path("mine")}, None, "a"),
    "folder for a file": ({"a": "new"}, {"a": None, "a/a.log": "mine"}, None, "a"),
}


@pytest.mark.parametrize(
    "case", [name if n < 4 else pytest.param(name, marks=lengthy) for n, name in enumerate(OVERLAPS)]
)
def test_an_overlap_holds_it_and_changes_nothing(shop, case):
    work, edits, command, path = OVERLAPS[case]
    old, new = candidate(shop, work)
    git(shop, "config", "merge.autoStash", "true")
    put(shop, edits)
    if command:
        git(shop, *command.split())
    assert_held(shop, old, new, [path])


def test_files_folders_and_symlinks_swap(shop):
    work = {"a": None, "a/n": "n", "dir": "file", "b": Path("c"), "c": None, "C": "c\n"}
    old, new = candidate(shop, work)
    assert advance(shop, old, new) is True
    assert status(shop) == [] and on_disk(shop).items() >= {"a/n": "n", "dir": "file", "b": Path("c")}.items()


@lengthy
@pytest.mark.parametrize("mark", ["--assume-unchanged", "--skip-worktree"])
@pytest.mark.parametrize("touched", [False, True])
def test_marked_files_move_if_unedited_and_others_keep_their_marks(shop, mark, touched):
    old, new = candidate(shop, {"a": "new"})
    git(shop, "update-index", mark, "a", "b")
    put(shop, {"b": "mine"})
    if touched:
        os.utime(shop / "a", (1, 1))
    marked = git(shop, "ls-files", "-v", "b")
    assert advance(shop, old, new) is True
    assert on_disk(shop).items() >= {"a": "new", "b": "mine"}.items()
    assert git(shop, "ls-files", "-v", "b") == marked


@lengthy
def test_a_sparse_checkout_stays_sparse_and_keeps_what_is_outside_it(shop):
    old, new = candidate(shop, {"a": "new", "dir/x": "new", "far/n": "new"})
    git(shop, "sparse-checkout", "init", "--cone")
    put(shop, {"far/n": "mine"})
    assert_held(shop, old, new, ["far/n"])
    put(shop, {"far": None, "out/staged": "mine"})
    os.utime(shop / "out/staged", (1, 1))
    git(shop, "-c", "core.sparseCheckout=false", "add", "out/staged")
    before = on_disk(shop)
    assert advance(shop, old, new) is True
    assert on_disk(shop) == before | {"a": "new"} and status(shop) == ["A  out/staged"]


@lengthy
def test_a_submodule_is_never_entered_or_replaced(shop):
    add_submodule(shop, upstream(shop), "lib")
    old = git(shop, "rev-parse", "HEAD")

    def with_lib(mode, object_id):
        git(shop, "update-index", "--cacheinfo", f"{mode},{object_id},lib")
        new = git(shop, "commit-tree", "-p", old, "-m", "Work", git(shop, "write-tree"))
        git(shop, "read-tree", old)
        return new

    replaced = with_lib("100644", git(shop, "rev-parse", "HEAD:a"))
    bumped = with_lib("160000", git(shop / "lib", "rev-parse", "HEAD~"))
    git(shop, "config", "submodule.recurse", "true")
    put(shop, {"lib/README.md": "mine"})
    assert_held(shop, old, replaced, ["lib"])
    before = on_disk(shop)
    assert advance(shop, old, bumped) is True
    assert on_disk(shop) == before and git(shop, "diff", "--cached", "--name-only") == ""


@pytest.mark.parametrize(
    "command",
    [
        "rebase side",
        *(
            pytest.param(command, marks=lengthy)
            for command in ("rebase --apply side", "merge side", "cherry-pick side", "revert HEAD~")
        ),
        *(pytest.param(command, marks=lengthy) for command in ("am ../patch", "bisect start HEAD HEAD~3")),
    ],
)
def test_an_operation_under_way_holds_it(shop, command):
    git(shop, "switch", "-c", "side")
    commit(shop, {"b": "side\n"})
    (shop.parent / "patch").write_text(git(shop, "format-patch", "-1", "--stdout") + "\n")
    git(shop, "switch", "main")
    commit(shop, {"b": "one\n"})
    commit(shop, {"b": "two\n"})
    old, new = candidate(shop, {"a": "new"})
    git(shop, *command.split(), check=False)
    assert_held(shop, old, new, why=command.split()[0].replace("am", "patch series"))


def test_settings_and_hooks_do_not_matter(shop):
    old, new = candidate(shop, {"a": "new"})
    for name in ("reference-transaction", "post-index-change", "post-merge", "post-checkout", "monitor"):
        put(shop, {f".git/hooks/{name}": f"#!/bin/sh\ntouch {shop.parent}/ran\nexit 1\n"})
        (shop / ".git/hooks" / name).chmod(0o755)
    with open(shop / ".git/config", "a") as config:
        config.write('[merge]\nff=false\nverifySignatures=true\n[branch "main"]\nmergeOptions=--squash\n')
        config.write(f"[core]\nfsmonitor={shop}/.git/hooks/monitor\n")
    assert advance(shop, old, new) is True
    assert (shop / "a").read_text() == "new" and not (shop.parent / "ran").exists()


def test_it_moves_only_forward_from_the_commit_given_and_only_that_branch(shop):
    old, new = candidate(shop, {"a": "new"})
    theirs = commit(shop, {"b": "theirs"})
    assert advance(shop, old, new) is False
    commit(shop, {"a": "theirs"})
    assert Target(str(shop), "main").obstacle(old, new) is None
    git(shop, "reset", "--hard", theirs)
    with pytest.raises(CodedError, match="only moves forward"):
        advance(shop, theirs, new)
    git(shop, "branch", "other/one", old)
    git(shop, "symbolic-ref", "refs/heads/alias", "refs/heads/other/one")
    assert "another name" in Target(str(shop), "alias").advance(old, new).why
    assert Target(str(shop), "other").tip() is None and Target(str(shop), "other").advance(old, new) is False
    before = picture(shop)
    assert Target(str(shop), "other/one").advance(old, new) is True
    assert picture(shop) == before and git(shop, "rev-parse", "other/one") == new


def test_every_checkout_moves_and_one_that_is_gone_holds_it(shop):
    old, new = candidate(shop, {"a": "new"})
    second, third = shop.parent / "second", shop.parent / "third"
    for folder in (second, third):
        git(shop, "worktree", "add", "--force", folder, "main")
    shutil.rmtree(third)
    assert_held(shop, old, new, why="which is gone")
    git(shop, "worktree", "prune")
    put(second, {"a": "mine"})
    assert_held(shop, old, new, ["a"], why=str(second))
    put(second, {"a": "a\n", "b": "mine"})
    assert advance(shop, old, new) is True
    assert (status(shop), status(second)) == ([], [" M b"])


@lengthy
def test_a_checkout_that_its_repository_does_not_name_holds_it_until_it_does(tmp_path):
    repo = build("separate_git_dir", tmp_path / "shop")
    old, new = candidate(repo, {"a": "new"})
    store = locate(str(repo)).main
    assert "git config core.worktree" in Target(store, "main").advance(old, new).why
    git(repo, "config", "core.worktree", repo)
    assert Target(store, "main").advance(old, new) is True and status(repo) == []


def test_a_bare_repository_has_only_its_ref_moved(tmp_path):
    old, new = candidate(make_repo(tmp_path / "source"), {"a": "new"})
    bare = tmp_path / "bare.git"
    git(tmp_path, "clone", "--bare", "source", bare)
    assert advance(bare, old, new) is True
    assert (
        git(bare, "rev-parse", "main") == new and not (bare / "index").exists() and not (bare / "a").exists()
    )


def test_someone_elses_lock_is_waited_for_and_never_removed(shop, monkeypatch):
    old, new = candidate(shop, {"a": "new"})
    lock, target = shop / ".git/index.lock", Target(str(shop), "main")
    lock.touch()
    with monkeypatch.context() as patch:
        patch.setattr(journal, "LOCK_PATIENCE_SECONDS", 0.02)
        assert str(lock) in target.advance(old, new).why
    target.recover()
    assert leftovers(shop) == [lock] and target.tip() == old
    threading.Timer(0.1, lock.unlink).start()
    assert advance(shop, old, new) is True


@lengthy
@pytest.mark.parametrize("name", ["HEAD.lock", "refs/heads/main.lock"])
def test_someone_elses_lock_on_a_ref_holds_it(shop, name):
    old, new = candidate(shop, {"a": "new"})
    lock = shop / ".git" / name
    lock.touch()
    assert str(lock) in Target(str(shop), "main").advance(old, new).why
    assert leftovers(shop) == [lock] and status(shop) == []


def before_first(monkeypatch, module, name, act):
    real = getattr(module, name)

    def wrapped(*args):
        monkeypatch.setattr(module, name, real)
        act()
        return real(*args)

    monkeypatch.setattr(module, name, wrapped)


def test_a_commit_at_the_last_instant_wins(shop, monkeypatch):
    old, new = candidate(shop, {"a": "new"})
    theirs = git(shop, "commit-tree", "-p", old, "-m", "Theirs", "HEAD^{tree}")
    before_first(monkeypatch, overlap, "overlap", lambda: git(shop, "update-ref", "HEAD", theirs))
    assert advance(shop, old, new) is False
    assert git(shop, "rev-parse", "main") == theirs and status(shop) == []


def test_a_switch_at_the_last_instant_leaves_the_new_branch_and_its_files_alone(shop, monkeypatch):
    old, new = candidate(shop, {"a": "new"})
    before = picture(shop)
    before_first(monkeypatch, overlap, "overlap", lambda: git(shop, "switch", "-c", "side"))
    assert advance(shop, old, new) is True
    assert picture(shop) == before and git(shop, "rev-parse", "main") == new


def test_nobody_can_commit_or_switch_while_files_move(shop, monkeypatch):
    old, new = candidate(shop, {"a": "new"})

    def interfere():
        git(shop, "commit", "--allow-empty", "-m", "Theirs", check=False)
        git(shop, "switch", "-c", "side", check=False)

    before_first(monkeypatch, files, "write", interfere)
    assert advance(shop, old, new) is True
    assert git(shop, "branch", "--show-current") == "main" and picture(shop)[0] == new and status(shop) == []


def test_a_file_saved_at_the_last_instant_is_kept(shop, monkeypatch):
    old, new = candidate(shop, {"a": "new", "b": "new"})
    before_first(monkeypatch, files, "write", lambda: put(shop, {"b": ""}))
    outcome = advance(shop, old, new)
    assert isinstance(outcome, Obstacle) and outcome.paths == ("b",)
    assert status(shop) == [" M b"] and (shop / "b").read_text() == ""


def test_a_filter_that_fails_half_way_leaves_all_as_it_was(shop):
    old, new = candidate(shop, {"a": "new", "b": None, "dir": "file", "new/z": "z"})
    put(shop, {".git/info/attributes": "z filter=broken\n"})
    git(shop, "config", "filter.broken.smudge", "false")
    git(shop, "config", "filter.broken.required", "true")
    before = picture(shop)
    with pytest.raises(CodedError, match="a filter"):
        advance(shop, old, new)
    assert picture(shop) == before and not leftovers(shop)
