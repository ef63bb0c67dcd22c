"""Removing a worktree so that every commit and edit stays reachable.

Everything is checked, then saved, and only then deleted. What no ref can hold is refused, even with
`force`. Ignored files go with the folder, except changed `.worktreeinclude` copies. Each step can be
repeated, and none touches another worktree.
"""

from __future__ import annotations

import os
import re

from cyberlegion.mux.git import Git, locked, require_writable
from cyberlegion.mux.repository import checkout_at
from cyberlegion.mux.worktrees import changes, merging, nested_repositories, obstacles, places, strays
from cyberlegion.mux.worktrees.history import History
from cyberlegion.mux.worktrees.on_disk import OnDisk, file_errors
from cyberlegion.mux.worktrees.record import Worktree

SAVED = "refs/cyber-mux/saved"
# A commit that one of these reaches needs no other ref.
HOLDERS = ("--branches", "--remotes", "--tags", f"--glob={SAVED}")


def check_removable(worktree: Worktree, *, force: bool, abandon: bool = False) -> None:
    """Raise what `remove` would, changing nothing."""
    if not _vanished(worktree):
        with file_errors("examine the worktree"):
            _check(OnDisk(worktree), force, abandon)


def remove(worktree: Worktree, *, force: bool, abandon: bool = False) -> list[str]:
    """Remove the worktree, and its branch if that is ours and merged. Gives the places that hold work.

    With `abandon`, a merge or rebase that is under way is no obstacle. What it had come to is saved.
    """
    if _vanished(worktree):
        return []
    with file_errors("remove the worktree"), locked(OnDisk(worktree).common_dir):
        on_disk = OnDisk(worktree)
        edited = _check(on_disk, force, abandon)
        if on_disk.is_replaced:
            folders = [worktree.path] if on_disk.present else strays.find(on_disk)
            return list(dict.fromkeys(folders + _settle_branch(on_disk) + places.moved_with_git(on_disk)))
        if not on_disk.readable:
            moved = places.moved_with_git(on_disk)
            on_disk.erase()
            return _settle_branch(on_disk) + moved
        history = History(on_disk.git, on_disk.private_dir)
        saved = _save(on_disk, history, edited)
        made, tip = history.made_by_branch(), _tip(on_disk)
        on_disk.erase()
        branch = _settle_branch(on_disk)
        squashed = [tip] if tip and made and not is_reachable(on_disk.repository, tip, "--branches") else []
        return branch + places.other_refs(on_disk, made, saved + squashed) + saved


def _vanished(worktree: Worktree) -> bool:
    """Whether the whole repository is gone, and the worktree with it."""
    return not os.path.lexists(worktree.path) and checkout_at(worktree.main) is None


def _check(on_disk: OnDisk, force: bool, abandon: bool) -> bool:
    """Raise unless all can be saved. Says whether there are edits."""
    if on_disk.is_replaced:
        return False
    if files := on_disk.foreign_files():
        raise changes.dirty(
            on_disk, "is not known to git any more, so its files can't be saved; move them", files
        )
    if on_disk.has("locked") and not on_disk.unfinished:
        raise changes.dirty(on_disk, "is locked; unlock it first", [])
    if folders := places.moved_by_hand(on_disk):
        raise changes.dirty(on_disk, "was moved; run `git worktree repair` in its new folder", folders)
    if on_disk.readable and (folders := obstacles.closed_folders(on_disk)):
        cause = "has folders that can't be read or deleted; correct their mode or owner, or unmount them"
        raise changes.dirty(on_disk, cause, folders)
    if on_disk.readable and (keys := obstacles.only_keys(on_disk)):
        cause = "has a git-crypt key that no other checkout has; export it, then run `git-crypt lock` there"
        raise changes.dirty(on_disk, cause, keys)
    if on_disk.present and not abandon:
        changes.refuse_mid_operation(on_disk)
    if on_disk.readable and (repositories := nested_repositories.with_own_work(on_disk)):
        raise changes.dirty(
            on_disk, "holds other repositories with work of their own; push or move it", repositories
        )
    paths = changes.edits_at(on_disk)
    if files := obstacles.unreadable_files(on_disk, paths):
        raise changes.dirty(on_disk, "has files that can't be read; correct their mode or owner", files)
    if paths and not force:
        count = "1 path" if len(paths) == 1 else f"{len(paths)} paths"
        raise changes.dirty(on_disk, f"has uncommitted edits in {count}", paths)
    if on_disk.private_dir or (on_disk.worktree.new_branch and _tip(on_disk)):
        require_writable(on_disk.common_dir)
    if on_disk.present:
        require_writable(os.path.dirname(on_disk.path))
    return bool(paths)


def _save(on_disk: OnDisk, history: History, edited: bool) -> list[str]:
    """Put the edits, and each commit that would be stranded, under refs."""
    git, refs = on_disk.repository, []
    # When the folder was deleted by hand, the index may hold the last copy of what was staged.
    if (edited or not on_disk.present) and (commit := changes.snapshot(on_disk)):
        refs.append(keep(git, on_disk.worktree.name, commit))
    # All but the newest stash are held only by a log, and any checkout can clear the list.
    for commit in history.private_commits() + history.stashes(on_disk.worktree.branch):
        if not is_reachable(git, commit, *HOLDERS):
            refs.append(keep(git, on_disk.worktree.name, commit))
    return refs


def saved_ref(name: str) -> str:
    """The first ref that the work of the worktree with this name is saved under. Later ones add a number."""
    return SAVED + "/" + re.sub(r"[^\w-]+", "-", name)[:60]


def keep(git: Git, name: str, commit: str) -> str:
    first = saved_ref(name)
    ref, number = first, 1
    while git.commit_of(ref):
        number += 1
        ref = f"{first}-{number}"
    # The empty old value makes git refuse to overwrite.
    git.run("update-ref", ref, commit, "", to="save the work under a ref")
    return ref


def _settle_branch(on_disk: OnDisk) -> list[str]:
    """Delete the branch if nothing goes with it. Gives its name if it stays."""
    worktree, git = on_disk.worktree, on_disk.repository
    tip = _tip(on_disk)
    if tip is None:
        return []
    # A branch with no commit of its own may have started from a tag, a remote or a detached HEAD.
    if tip == worktree.base:
        # The HEAD of a worktree that git has not finished making names no commit.
        others = ["--ignore-missing", f"--exclude=refs/heads/{worktree.branch}", "--all"]
    else:
        others = [f"--exclude={worktree.branch}", "--branches"]
    spare = worktree.new_branch and (is_reachable(git, tip, *others) or _was_squashed(on_disk, tip))
    # git refuses if another worktree has the branch checked out.
    if spare and git.ask("branch", "--delete", "--force", "--", worktree.branch) is not None:
        return []
    return [worktree.branch]


def _was_squashed(on_disk: OnDisk, tip: str) -> bool:
    """Into the branch of the main checkout, or of the checkout that the worktree was made from."""
    return any(merging.was_copied(on_disk.repository, tip, ref) for ref in places.home_branches(on_disk))


def _tip(on_disk: OnDisk) -> str | None:
    return on_disk.repository.commit_of(f"refs/heads/{on_disk.worktree.branch}")


def is_reachable(git: Git, commit: str, *refs: str) -> bool:
    return git.ask("rev-list", "-1", commit, "--not", *refs, "--") == ""
