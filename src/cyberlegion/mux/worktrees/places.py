"""Naming the places that hold a worktree's work, beside its own branch and the saved refs."""

from __future__ import annotations

import glob
import os
from contextlib import suppress

from cyberlegion.contract.errors import CodedError
from cyberlegion.mux.git import Git
from cyberlegion.mux.repository import checkout_at, read_note
from cyberlegion.mux.worktrees.history import History, beyond, current_branch
from cyberlegion.mux.worktrees.on_disk import OnDisk, folder_of, private_dirs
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
        return folders + own + other_refs(on_disk, history.made_by_branch(), [])
    return [worktree.path, worktree.branch]


def home_branches(on_disk: OnDisk) -> set[str]:
    """As refs, the branches of the main checkout and of the one that the worktree was made from."""
    worktree = on_disk.worktree
    branches = [current_branch(on_disk.repository)]
    if worktree.source != worktree.main and (source := checkout_at(worktree.source)):
        branches.append(current_branch(Git(source.root, source.git_dir)))
    return {f"refs/heads/{branch}" for branch in branches if branch}


def other_refs(on_disk: OnDisk, made_by_branch: dict[str, list[str]], settled: list[str]) -> list[str]:
    """The other branches that it committed on, and refs that hold commits of its which none of those has.

    Commits that the revisions `settled` or a home branch reach need no other name.
    """
    if not made_by_branch:
        return []
    git, own = on_disk.repository, on_disk.worktree.branch
    branches = [
        name
        for name, commits in made_by_branch.items()
        if name and name != own and not set(commits) <= set(beyond(git, commits, f"refs/heads/{name}"))
    ]
    named = [*home_branches(on_disk), *settled, *(f"refs/heads/{name}" for name in (own, *branches) if name)]
    made = [commit for commits in made_by_branch.values() for commit in commits]
    unnamed = set(made).intersection(beyond(git, made, *named))
    if not unnamed:
        return sorted(branches)
    containing = [f"--contains={commit}" for commit in unnamed]
    listing = ["for-each-ref", "--format=%(refname)", *containing, "refs/heads", "refs/tags", "refs/remotes"]
    refs = git.lines(*listing, to="list refs")
    return sorted(branches) + [ref.removeprefix("refs/heads/") for ref in refs]


def moved_with_git(on_disk: OnDisk) -> list[str]:
    """Where `git worktree move` or `repair` put it. Its private folder keeps the old name."""
    if on_disk.private_dir:
        return []
    found = []
    for private_dir in private_dirs(on_disk.common_dir):
        folder = folder_of(private_dir)
        if not read_note(private_dir, "gitdir") or not os.path.isdir(folder) or folder == on_disk.path:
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
