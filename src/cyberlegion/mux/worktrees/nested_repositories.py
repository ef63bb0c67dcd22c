"""Repositories inside a worktree that hold work of their own.

No ref of the outer repository can save that work, and an ignored folder hides it from `git status`.
When git can't tell whether there is any, there is.
"""

from __future__ import annotations

import os
from collections.abc import Iterator

from cyberlegion.contract.errors import CodedError
from cyberlegion.mux.git import Git
from cyberlegion.mux.repository import Checkout, checkout_at
from cyberlegion.mux.worktrees.changes import status
from cyberlegion.mux.worktrees.on_disk import OnDisk


def with_own_work(on_disk: OnDisk) -> list[str]:
    """Their paths: relative for those in the worktree, absolute for those only in git's folder."""
    found = []
    checked = set()
    if on_disk.present:
        for checkout in _checkouts(on_disk.path):
            checked.add(checkout.git_dir)
            path = os.path.relpath(checkout.root, on_disk.path)
            linked_worktree = checkout.git_dir != checkout.common_dir
            if (
                linked_worktree
                or _has_edits(checkout)
                or _has_commits(checkout.git_dir, _pinned(on_disk, path))
            ):
                found.append(path)
        found += _filled_placeholders(on_disk)
    # A submodule's commits outlive its folder, in the worktree's private one.
    for folder, names, files in os.walk(os.path.join(on_disk.private_dir, "modules")):
        if "HEAD" in files and "objects" in names:
            names[:] = [name for name in names if name == "modules"]
            if os.path.realpath(folder) not in checked and _has_commits(folder, []):
                found.append(folder)
    return sorted(found)


def _checkouts(root: str) -> Iterator[Checkout]:
    for folder, names, files in os.walk(root):
        if folder != root and (".git" in names or ".git" in files) and (checkout := checkout_at(folder)):
            yield checkout
        names[:] = [name for name in names if name != ".git"]


def _has_edits(checkout: Checkout) -> bool:
    try:
        return bool(status(Git(checkout.root, checkout.git_dir)))
    except CodedError:
        return True


def _has_commits(git_dir: str, elsewhere: list[str]) -> bool:
    """Whether it has a commit that none of its remotes is known to have."""
    tips = ["HEAD", "--branches", "refs/stash"]
    unpushed = ["rev-list", "-1", "--ignore-missing", *tips, "--not", "--remotes", *elsewhere, "--"]
    return Git(git_dir, git_dir).ask(*unpushed) != ""


def _pinned(on_disk: OnDisk, path: str) -> list[str]:
    """The commit that the submodule was at from the start, which came from elsewhere."""
    commit = on_disk.git.ask("rev-parse", "--verify", "--quiet", f"{on_disk.worktree.base}:{path}")
    return [commit] if commit else []


def _filled_placeholders(on_disk: OnDisk) -> list[str]:
    """Folders of submodules that were never checked out. git overlooks any file written there."""
    rows = on_disk.git.paths("ls-files", "-z", "--stage", to="list the submodules")
    paths = [row.partition("\t")[2] for row in rows if row.startswith("160000 ")]
    folders = {path: os.path.join(on_disk.path, path) for path in paths}
    return [
        path
        for path, folder in folders.items()
        if os.path.isdir(folder) and os.listdir(folder) and checkout_at(folder) is None
    ]
