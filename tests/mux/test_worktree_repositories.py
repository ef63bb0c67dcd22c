"""Making worktrees in repositories that are not plain ones."""

import os
import shutil
from pathlib import Path

import pytest

from cyberlegion.contract.errors import CodedError
from cyberlegion.mux.git import in_full
from cyberlegion.mux.repository import locate
from cyberlegion.mux.worktrees import edits, follow, remove, untouched
from cyberlegion.mux.worktrees.survey import Survey
from tests.mux.test_worktree_making import hook, made, state
from tests.support.git import git, make_repo
from tests.support.repositories import (
    KINDS,
    LOCAL,
    chosen,
    commit,
    every_repository,
    every_repository_if_thorough,
    upstream,
)


def of_kind(*names):
    return pytest.mark.parametrize("repo", names, indirect=True)


@pytest.fixture(autouse=True)
def _home_of_the_matrix(_own_surroundings, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))


def files(root):
    found = (path for path in Path(root).rglob("*") if path.is_file())
    return {path.relative_to(root): path.read_bytes() for path in found if ".git" not in path.parts}


def failing(repo, **options):
    before = state(repo)
    with pytest.raises(CodedError) as caught:
        made(repo, **options)
    assert state(repo) == before
    return caught.value


@every_repository
def test_a_worktree_has_the_callers_files_in_a_visible_place_and_leaves_nothing(repo, tmp_path):
    before = state(repo)
    worktree = made(repo)
    parent = Path(worktree.path).parent
    assert parent.parent == tmp_path
    assert parent.name in ("shop.worktrees", "shop.git.worktrees", "shop-lib.worktrees")
    assert files(worktree.path) == files(repo)
    assert git(worktree.path, "status", "--porcelain", "--branch") == "## job"
    assert untouched(worktree)
    assert "job" in [row["branch"] for row in Survey(str(repo)).rows()]
    assert remove(worktree, force=False) == []
    assert state(repo) == before
    assert not parent.exists()


@every_repository_if_thorough
def test_a_worktree_made_from_another_sits_beside_it(repo):
    first = made(repo, "first")
    second = made(first.path, "second")
    assert (second.main, os.path.dirname(second.path)) == (first.main, os.path.dirname(first.path))
    assert (remove(first, force=False), files(second.path)) == ([], files(repo))
    assert remove(second, force=False) == []


@of_kind("dot_bare", "bare_dot_git")
def test_from_the_folder_that_holds_a_bare_repository_its_head_branch_is_free(repo, tmp_path):
    git(repo.parent, "worktree", "remove", repo)
    worktree = made(repo.parent, branch="main")
    assert worktree.path == f"{tmp_path}/shop.worktrees/job"
    assert [row["root"] for row in Survey(str(repo.parent)).rows()] == [worktree.path]
    assert remove(worktree, force=False) == ["main"]


@of_kind("explicit_bare")
def test_a_bare_repository_that_git_may_not_find_by_itself_is_refused_from_inside(repo):
    with pytest.raises(CodedError, match="run this from one of its worktrees") as caught:
        made(f"{repo}.git")
    assert "safe.bareRepository" in caught.value.details["gitOutput"]


@of_kind("separate_git_dir")
def test_the_branch_of_a_checkout_kept_apart_from_its_repository_is_taken(repo):
    assert failing(repo, branch="main").code == "worktree-conflict"


@of_kind("inside_submodule")
def test_a_sparse_submodule_with_an_awkward_name_is_still_known_by_its_folder(repo):
    git(repo.parent, "mv", "lib", 'li#"b')
    folder = repo.parent / 'li#"b'
    git(folder, "sparse-checkout", "set", "docs")
    assert locate(str(folder)).main == str(folder)


@of_kind("submodules")
def test_submodules_come_offline_at_recorded_commits_that_were_never_pushed(repo, tmp_path):
    inner = commit(repo / "lib/inner", {"new.txt": "never pushed"})
    git(repo / "lib", "commit", "--all", "-m", "Bump inner")
    git(repo, "commit", "--all", "-m", "Bump lib")
    commit(repo / "lib", {"later.txt": "not recorded"})
    (repo / "lib/README.md").write_text("stashed")
    git(repo / "lib", "stash")
    shutil.rmtree(tmp_path / "remotes")
    leads = git(repo / "lib", "for-each-ref"), files(repo)

    worktree = made(repo)
    lib = Path(worktree.path, "lib")
    assert git(lib, "rev-parse", "HEAD") == git(repo, "rev-parse", "HEAD:lib")
    assert (git(lib / "inner", "rev-parse", "HEAD"), (lib / "inner/new.txt").exists()) == (inner, True)
    statuses = git(worktree.path, "submodule", "status", "--recursive").splitlines()
    assert [row[0] for row in statuses] == [" ", " "]
    assert git(lib, "remote", "get-url", "origin") == str(tmp_path / "remotes/lib")
    assert git(lib, "for-each-ref") == git(repo / "lib", "for-each-ref", "refs/remotes")
    assert remove(worktree, force=False) == []
    assert (git(repo / "lib", "for-each-ref"), files(repo)) == leads


@of_kind("submodules")
def test_a_submodule_that_the_caller_lacks_stays_empty_and_a_commit_that_it_lacks_is_named(repo):
    git(repo / "lib", "submodule", "deinit", "inner")
    worktree = made(repo)
    assert os.listdir(f"{worktree.path}/lib/inner") == []
    assert remove(worktree, force=False) == []
    git(repo, "update-index", "--cacheinfo", f"160000,{'1' * 40},lib")
    git(repo, "commit", "-m", "Bump")
    assert f"{repo}/lib lacks commit {'1' * 40}" in failing(repo).message


@of_kind("lfs", *(("crypt", "shallow", "partial", "reftable") if chosen() else ()))
def test_a_submodule_of_any_kind_comes_offline(repo, tmp_path):
    outer = make_repo(tmp_path / "outer")
    lib = repo.rename(outer / "lib")
    git(outer, *LOCAL, "submodule", "add", "./lib", "lib")
    git(outer, "commit", "-m", "Add lib")
    shutil.rmtree(tmp_path / "remotes", ignore_errors=True)
    worktree = made(outer)
    assert files(f"{worktree.path}/lib") == files(lib)
    assert remove(worktree, force=False) == []


@of_kind("crypt")
def test_git_crypt_encrypts_what_is_saved_and_the_hook_sees_plain_text(repo, tmp_path):
    hook(repo, f"cat a.secret > {tmp_path}/seen")
    worktree = made(repo)
    assert (tmp_path / "seen").read_text() == "hush\n"
    Path(worktree.path, "a.secret").write_text("changed\n")
    [ref] = remove(worktree, force=True)
    assert git(repo, "grep", "changed", ref, check=False) == ""
    assert git(repo, "cat-file", "--filters", f"{ref}:a.secret") == "changed"


@of_kind("lfs")
def test_what_git_lfs_says_about_a_missing_object_is_in_the_details(repo):
    shutil.rmtree(repo / ".git/lfs/objects")
    error = failing(repo)
    assert (error.code, "a filter" in error.message) == ("git-failed", True)
    assert "Error downloading object: a.big" in error.details["gitOutput"]
    assert in_full(error) == f"{error.message}; git said: {error.details['gitOutput']}"


@of_kind("partial")
def test_a_partial_clone_that_cannot_fetch_says_why(repo, tmp_path):
    commit(tmp_path / "remotes/origin", {"new.txt": "not fetched"})
    git(repo, "fetch")
    shutil.rmtree(tmp_path / "remotes")
    assert "promisor remote" in failing(repo, base="origin/main").details["gitOutput"]


def test_a_hooks_output_is_bounded_and_escaped_and_keeps_both_ends(repo):
    first = r"printf 'first \033[2J \377 https://me:token@example.invalid/x\n'"
    hook(repo, f"{first}; seq 100000; echo 'last: Permission denied (publickey).'; exit 3")
    error = failing(repo)
    said = error.details["gitOutput"]
    assert said.startswith("first \\x1b[2J \\xff https://example.invalid/x\n1\n")
    assert said.endswith("100000\nlast: Permission denied (publickey).")
    assert (error.code, len(said) < 2100) == ("git-failed", True)


@pytest.mark.parametrize(
    "how", ["renamed", "replaced", "elsewhere", "repaired", "with its parent", "both renamed"]
)
def test_a_moved_repository_is_found_and_reconnected(tmp_path, how):
    repo = tmp_path / "old/shop"
    KINDS["submodules" if how in ("renamed", "both renamed") else "plain"](repo)
    worktree = made(repo)
    Path(worktree.path, "notes.txt").write_text("mine")
    new = tmp_path / ("old/store" if how in ("renamed", "replaced", "both renamed") else "new/shop")
    if how == "with its parent":
        repo.parent.rename(new.parent)
    else:
        os.renames(repo, new)
    if how == "replaced":
        git(tmp_path, "clone", new, repo)
    if how == "both renamed":
        os.rename(f"{repo}.worktrees", f"{new}.worktrees")
    if how == "repaired":
        git(new, "worktree", "repair")
    if how in ("elsewhere", "with its parent"):
        assert follow(worktree, str(tmp_path)) == worktree

    found = follow(worktree, str(new if how in ("elsewhere", "with its parent") else tmp_path))

    assert (found.main, edits(found)) == (str(new), ["notes.txt"])
    assert git(found.path, "status", "--porcelain") == "?? notes.txt"
    [ref] = remove(found, force=True)
    assert git(new, "show", f"{ref}:notes.txt") == "mine"


def test_a_copy_or_a_stranger_is_not_taken_for_the_moved_repository(repo, tmp_path):
    worktree = made(repo)
    shutil.copytree(repo, tmp_path / "backup")
    assert follow(worktree, str(tmp_path / "backup")) == worktree
    repo.rename(tmp_path / "store")
    assert follow(worktree, str(upstream(repo))) == worktree
    assert follow(worktree, str(tmp_path / "store")).main == str(tmp_path / "store")
