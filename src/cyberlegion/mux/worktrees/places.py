"""Naming the places that hold a worktree's work, beside its own branch and the saved refs."""

from __future__ import annotations

import glob
import os
from contextlib import suppress

from cyberlegion.contract.errors import CodedError
from cyberlegion.mux.git import Git
from cyberlegion.mux.repository import read_note
from cyberlegion.mux.worktrees.history import History, beyond, current_branch
from cyberlegion.mux.worktrees.on_disk import OnDisk
from cyberlegion.mux.worktrees.record import Worktree


def if_kept(worktree: Worktree) -> list[str]:
    """The folder and refs of a worktree that stays. A git that fails only shortens the list."""
    with suppress(CodedError, OSError):
        on_disk = OnDisk(worktree)
        folders = moved_with_git(on_disk) or moved_by_hand(on_disk) or [worktree.path]
        own = [worktree.branch] if on_disk.repository.commit_of(f"refs/heads/{worktree.branch}") else []
        if not on_disk.readable:
            return folders + own
        history = History(on_disk.git, on_disk.private_dir)
        return folders + own + other_refs(on_disk, history, [])
    return [worktree.path, worktree.branch]


def other_refs(on_disk: OnDisk, history: History, saved: list[str]) -> list[str]:
    """The other branches that it committed on, and refs that hold commits of its which none of those has."""
    git, own = on_disk.repository, on_disk.worktree.branch
    branches = [
        name
        for name, commits in history.made_by_branch().items()
        if name and name != own and not set(commits) <= set(beyond(git, commits, f"refs/heads/{name}"))
    ]
    named = ["HEAD", *saved, *(f"refs/heads/{name}" for name in (own, *branches) if name)]
    made = history.made
    unnamed = set(made).intersection(beyond(git, made, *named))
    if not unnamed:
        return sorted(branches)
    containing = [f"--contains={commit}" for commit in unnamed]
    listing = ["for-each-ref", "--format=%(refname)", *containing, "refs/heads", "refs/tags", "refs/remotes"]
    refs = git.run(*listing, to="list refs").split()
    return sorted(branches) + [ref.removeprefix("refs/heads/") for ref in refs]


def moved_with_git(on_disk: OnDisk) -> list[str]:
    """Where `git worktree move` or `repair` put it. Its private folder keeps the old name."""
    if on_disk.private_dir:
        return []
    found = []
    for private_dir in sorted(glob.glob(os.path.join(glob.escape(on_disk.common_dir), "worktrees", "*"))):
        folder = os.path.realpath(
            os.path.join(private_dir, os.path.dirname(read_note(private_dir, "gitdir")))
        )
        if not read_note(private_dir, "gitdir") or not os.path.isdir(folder):
            continue
        branch = current_branch(Git(private_dir, private_dir))
        has_its_name = os.path.basename(private_dir) == os.path.basename(on_disk.path)
        if has_its_name or (branch and branch == on_disk.worktree.branch):
            found.append(folder)
    return found


def moved_by_hand(on_disk: OnDisk) -> list[str]:
    """Where `mv` put it, if that is beside its old place or beside the main checkout. git isn't told."""
    if not on_disk.private_dir or os.path.lexists(on_disk.path):
        return []
    found = []
    for parent in {os.path.dirname(on_disk.path), os.path.dirname(on_disk.worktree.main)}:
        for dot_git in glob.glob(os.path.join(glob.escape(parent), "*", ".git")):
            folder = os.path.dirname(dot_git)
            link = read_note(dot_git).removeprefix("gitdir: ") if os.path.isfile(dot_git) else ""
            if link and os.path.realpath(os.path.join(folder, link)) == os.path.realpath(on_disk.private_dir):
                found.append(folder)
    return sorted(found)
