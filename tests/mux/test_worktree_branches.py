"""Which branch and commit a worktree gets when remotes have a branch of that name."""

import pytest

from cyberlegion.contract.errors import CodedError
from cyberlegion.mux.worktrees import remove, untouched
from tests.mux.test_worktree_making import made
from tests.support.git import git
from tests.support.repositories import commit, every_repository_if_thorough


def publish(repo, remote, branch="review-me"):
    """Give a new remote a branch with a commit of its own, and fetch it."""
    theirs = repo.parent / f"{remote}-side"
    git(repo.parent, "clone", repo, theirs)
    git(theirs, "checkout", "-b", branch)
    tip = commit(theirs, {"theirs.txt": remote})
    git(repo, "remote", "add", remote, theirs)
    git(repo, "fetch", "--no-recurse-submodules", remote)
    return tip


def facts(worktree):
    upstream = git(worktree.path, "rev-parse", "--abbrev-ref", "@{upstream}", check=False)
    return git(worktree.path, "branch", "--show-current"), git(worktree.path, "rev-parse", "HEAD"), upstream


def refusal(repo, **options):
    with pytest.raises(CodedError) as caught:
        made(repo, **options)
    assert caught.value.code == "worktree-conflict"
    return caught.value


@every_repository_if_thorough
def test_a_branch_only_on_a_remote_gets_its_commits_and_leaves_no_trace(repo):
    tip = publish(repo, "hub")
    before = git(repo, "for-each-ref"), git(repo, "config", "--list")
    worktree = made(repo, branch="review-me")
    assert facts(worktree) == ("review-me", tip, "hub/review-me")
    assert untouched(worktree)
    assert remove(worktree, force=False) == []
    assert (git(repo, "for-each-ref"), git(repo, "config", "--list")) == before


def test_it_stays_with_new_commits_or_once_the_remote_has_dropped_it(repo):
    publish(repo, "one", "first")
    publish(repo, "two", "second")
    first, second = made(repo, "a", branch="first"), made(repo, "b", branch="second")
    commit(first.path, {"review.txt": "fine"})
    git(repo, "remote", "remove", "two")
    assert (remove(first, force=False), remove(second, force=False)) == (["first"], ["second"])


def test_remotes_that_differ_need_a_choice(repo):
    origin, fork = publish(repo, "origin"), publish(repo, "fork")
    assert "fork/review-me, origin/review-me" in refusal(repo, branch="review-me").message
    for spelling in ("fork/review-me", "refs/remotes/fork/review-me"):
        worktree = made(repo, branch=spelling)
        assert (worktree.branch, *facts(worktree)) == ("review-me", "review-me", fork, "fork/review-me")
        remove(worktree, force=False)
    git(repo, "config", "checkout.defaultRemote", "origin")
    assert facts(made(repo, branch="review-me")) == ("review-me", origin, "origin/review-me")


def test_remotes_that_agree_need_none(repo):
    tip = publish(repo, "origin")
    git(repo, "remote", "add", "--fetch", "mirror", repo.parent / "origin-side")
    assert facts(made(repo, branch="review-me")) == ("review-me", tip, "origin/review-me")


def test_a_local_branch_comes_first_but_is_not_passed_off_as_the_remotes(repo):
    tip = publish(repo, "origin")
    git(repo, "branch", "review-me")
    assert "differs" in refusal(repo, branch="origin/review-me").message
    worktree = made(repo, branch="review-me")
    assert worktree.base == git(repo, "rev-parse", "main")
    git(worktree.path, "merge", tip)
    remove(worktree, force=False)
    assert remove(made(repo, branch="origin/review-me"), force=False) == ["review-me"]


def test_a_base_is_obeyed_and_only_its_namesake_is_tracked(repo):
    tip = publish(repo, "origin")
    git(repo, "config", "branch.autoSetupMerge", "always")
    assert "exists" in refusal(repo, branch="origin/review-me", base="main").message
    for branch, base, expected in (
        ("review-me", "main", (git(repo, "rev-parse", "main"), "")),
        ("review-me", "origin/review-me", (tip, "origin/review-me")),
        ("mine", "origin/review-me", (tip, "")),
    ):
        worktree = made(repo, branch=branch, base=base)
        assert facts(worktree) == (branch, *expected)
        assert remove(worktree, force=False) == []


def test_a_branch_that_was_never_fetched_names_the_fetch_which_works_in_a_shallow_clone(repo, tmp_path):
    tip = publish(repo, "origin")
    clone = tmp_path / "clone"
    git(tmp_path, "clone", "--depth=1", "--branch=main", (tmp_path / "origin-side").as_uri(), clone)
    [fetch] = refusal(clone, branch="origin/review-me").help
    git(clone, *fetch.split()[1:])
    assert facts(made(clone, branch="origin/review-me"))[:2] == ("review-me", tip)
