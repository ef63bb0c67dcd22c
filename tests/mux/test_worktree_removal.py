"""Edits, commits and removal, on real git: whatever was in a worktree can be had back."""

import os
import shutil
from pathlib import Path

import pytest

from cyberlegion.contract.errors import CodedError
from cyberlegion.mux.worktrees import check_removable, commit_edits, create, edits, plan, remove, untouched
from tests.support.git import git, make_repo

SAVED = "refs/cyber-mux/saved/job"
LOCAL_CLONES = ("-c", "protocol.file.allow=always")


@pytest.fixture
def make(repo):
    (repo / ".gitignore").write_text(".env\nbuild/\n")
    (repo / ".worktreeinclude").write_text(".env\n")
    (repo / ".env").write_text("secret")
    git(repo, "add", ".")
    git(repo, "commit", "-m", "Ignore")

    def make(name="job", **options):
        worktree = plan(str(repo), name, **options)
        create(worktree)
        return worktree

    return make


@pytest.fixture
def job(make):
    return make()


@pytest.fixture
def root(job):
    return Path(job.path)


def commit(folder, text):
    Path(folder, "README.md").write_text(text)
    git(folder, "commit", "-am", text)
    return git(folder, "rev-parse", "HEAD")


def refusal(worktree, *, force):
    """The paths that both the check and the removal refuse over."""
    details = []
    for action in (check_removable, remove):
        with pytest.raises(CodedError) as caught:
            action(worktree, force=force)
        assert caught.value.code == "worktree-dirty"
        details.append(caught.value.details["paths"])
    assert details[0] == details[1]
    assert os.listdir(worktree.path)
    return details[0]


def test_a_clean_worktree_leaves_no_trace_and_can_be_removed_twice(repo, job, root, monkeypatch):
    (root / "build").mkdir()
    (root / "build/out").touch()
    (root / "build").chmod(0o500)
    assert (edits(job), untouched(job)) == ([], False)
    monkeypatch.chdir(root)
    assert remove(job, force=False) == remove(job, force=False) == []
    assert not root.parent.exists()
    assert git(repo, "for-each-ref", "--format=%(refname)") == "refs/heads/main"
    assert len(git(repo, "worktree", "list").splitlines()) == 1


def test_every_kind_of_edit_is_refused_then_saved_by_force(repo, job, root):
    git(repo, "config", "status.showUntrackedFiles", "no")
    (root / "README.md").write_text("staged")
    git(root, "add", "README.md")
    (root / "README.md").write_text("newer")
    (root / "new").mkdir()
    (root / "new/-é\n*").write_text("untracked")
    (root / ".env").write_text("changed")
    (root / ".worktreeinclude").unlink()
    paths = [".env", ".worktreeinclude", "README.md", "new/-é\n*"]
    assert edits(job) == refusal(job, force=False) == paths
    assert not untouched(job)

    check_removable(job, force=True)
    assert git(repo, "for-each-ref", "refs/cyber-mux") == ""
    assert remove(job, force=True) == [SAVED]
    shown = [git(repo, "show", SAVED + end) for end in (":README.md", "^2:README.md", ":new/-é\n*", ":.env")]
    assert shown == ["newer", "staged", "untracked", "changed"]
    assert not root.exists()


def test_a_file_and_a_folder_that_swapped_places_are_saved(repo, job, root):
    (root / "a").mkdir()
    (root / "a/b").touch()
    git(root, "add", "a")
    shutil.rmtree(root / "a")
    (root / "a").write_text("file")
    (root / "README.md").unlink()
    (root / "README.md").mkdir()
    (root / "README.md/inner").write_text("inner")
    assert remove(job, force=True) == [SAVED]
    assert [git(repo, "show", f"{SAVED}:{path}") for path in ("a", "README.md/inner")] == ["file", "inner"]


@pytest.mark.parametrize("mark", ["--assume-unchanged", "--skip-worktree"])
def test_an_edit_that_git_was_told_to_overlook_counts(repo, job, root, mark):
    git(root, "update-index", mark, "README.md")
    (root / "README.md").write_text("hidden")
    assert refusal(job, force=False) == ["README.md"]
    assert git(repo, "show", f"{remove(job, force=True)[0]}:README.md") == "hidden"


def test_a_saved_ref_is_never_overwritten(repo, make):
    for text in ("first", "second"):
        job = make()
        Path(job.path, "note").write_text(text)
        remove(job, force=True)
    assert [git(repo, "show", f"{ref}:note") for ref in (SAVED, f"{SAVED}-2")] == ["first", "second"]


def test_unmerged_commits_keep_the_branch_until_they_are_merged(repo, job, root):
    tip = commit(root, "work")
    assert not untouched(job)
    assert remove(job, force=True) == ["job"]
    assert git(repo, "rev-parse", "job") == tip
    git(repo, "merge", "job")
    assert remove(job, force=False) == []


def test_a_branch_from_a_detached_head_goes_only_while_its_start_is_held(repo, make):
    git(repo, "checkout", "--detach")
    commit(repo, "detached")
    first, second = make("first"), make("second")
    assert remove(first, force=False) == []
    git(repo, "checkout", "main")
    assert remove(second, force=False) == ["second"]


@pytest.mark.parametrize("returned", [False, True])
def test_commits_on_a_detached_head_are_saved(repo, job, root, returned):
    git(root, "checkout", "--detach")
    tip = commit(root, "detached")
    if returned:
        git(root, "checkout", "job")
    assert not untouched(job)
    assert remove(job, force=False) == [SAVED]
    assert git(repo, "rev-parse", SAVED) == tip


@pytest.mark.parametrize("operation", ["rebase", "merge", "cherry-pick"])
def test_an_operation_in_progress_is_refused_even_by_force(repo, job, root, operation):
    commit(repo, "theirs")
    commit(root, "ours")
    git(root, operation, "main", check=False)
    assert refusal(job, force=True) == ["README.md"]
    with pytest.raises(CodedError, match=operation):
        commit_edits(job, "Conflict markers")


def test_a_locked_worktree_is_refused_even_by_force(repo, job):
    git(repo, "worktree", "lock", job.path)
    assert refusal(job, force=True) == []


@pytest.mark.parametrize("path", ["inner", "build/inner"])
def test_a_nested_repository_with_commits_is_refused_even_by_force(job, root, path):
    make_repo(root / path)
    assert refusal(job, force=True) == [path]


def test_a_worktree_inside_is_refused_but_a_plain_ignored_clone_is_not(repo, job, root):
    git(root, "clone", repo, "build/clone")
    git(repo, "worktree", "add", root / "build/theirs")
    assert refusal(job, force=True) == ["build/theirs"]
    git(repo, "worktree", "remove", root / "build/theirs")
    assert remove(job, force=False) == []


def test_a_submodule_is_refused_only_with_work_of_its_own(repo, make, tmp_path):
    git(repo, *LOCAL_CLONES, "submodule", "add", make_repo(tmp_path / "lib"), "lib")
    git(repo, "commit", "-m", "Add lib")
    job, plain = make(), make("plain")
    stray = Path(job.path, "lib/stray")
    stray.touch()
    assert refusal(job, force=True) == ["lib"]
    stray.unlink()
    for worktree in (job, plain):
        git(worktree.path, *LOCAL_CLONES, "submodule", "update", "--init")
    assert remove(plain, force=False) == []

    stray.touch()
    assert refusal(job, force=True) == ["lib"]
    stray.unlink()
    commit(stray.parent, "inner work")
    assert refusal(job, force=True) == ["lib"]
    git(job.path, "submodule", "deinit", "--force", "lib")
    assert refusal(job, force=True) == [f"{repo}/.git/worktrees/job/modules/lib"]


def test_a_hand_deleted_worktree_loses_nothing_more_and_its_neighbour_stays(repo, make, job, root):
    neighbour = make("neighbour")
    git(root, "checkout", "--detach")
    tip = commit(root, "detached")
    (root / "staged").write_text("staged")
    git(root, "add", "staged")
    shutil.rmtree(root.parent)
    assert edits(job) == []
    assert remove(job, force=False) == [SAVED]
    assert (git(repo, "rev-parse", f"{SAVED}^"), git(repo, "show", f"{SAVED}:staged")) == (tip, "staged")
    assert neighbour.path in git(repo, "worktree", "list")


def test_a_worktree_without_its_git_file_is_not_taken_for_the_outer_repository(repo, make):
    job = make(path="build/job")
    Path(job.path, ".git").unlink()
    Path(job.path, "note").write_text("note")
    assert refusal(job, force=False) == ["note"]
    assert git(repo, "show", f"{remove(job, force=True)[0]}:note") == "note"


def test_a_folder_that_git_does_not_know_is_never_deleted(repo):
    planned = plan(str(repo), "job")
    assert remove(planned, force=False) == []
    os.makedirs(planned.path)
    Path(planned.path, "theirs").touch()
    assert refusal(planned, force=True) == ["theirs"]


def test_a_moved_worktree_keeps_its_branch(repo, job, tmp_path):
    git(repo, "worktree", "move", job.path, tmp_path / "moved")
    assert remove(job, force=True) == ["job", str(tmp_path / "moved")]
    assert git(tmp_path / "moved", "status", "--porcelain") == ""


def test_commit_edits_needs_no_identity_and_leaves_copies_out(repo, job, root):
    git(repo, "config", "user.useConfigOnly", "true")
    git(repo, "config", "commit.gpgSign", "true")
    assert commit_edits(job, "Nothing") is None
    (root / "new").write_text("new")
    (root / ".gitignore").unlink()
    assert commit_edits(job, "--amend #1") == git(repo, "rev-parse", "job")
    assert git(repo, "log", "-1", "--format=%s", "job") == "--amend #1"
    assert git(repo, "ls-tree", "--name-only", "job").split() == [".worktreeinclude", "README.md", "new"]


def test_commit_edits_uses_the_users_identity_and_leaves_it_removable(repo, job, root):
    git(repo, "config", "user.name", "Ann")
    git(repo, "config", "user.email", "ann@example.invalid")
    (root / "README.md").write_text("edited")
    assert git(repo, "log", "-1", "--format=%an", commit_edits(job, "Work")) == "Ann"
    assert remove(job, force=False) == ["job"]
