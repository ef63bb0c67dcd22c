"""Planning a worktree, then making it.

`plan` changes nothing, so its result can be stored first and `remove` can clear up after a crash.
`create` undoes what it did when it fails, and never what a rival did.
"""

from __future__ import annotations

import os
from contextlib import suppress

from cyberlegion.contract.errors import CodedError, quoted
from cyberlegion.mux.git import Git, failure, locked, require_writable
from cyberlegion.mux.repository import checkout_at, locate
from cyberlegion.mux.worktrees import includes
from cyberlegion.mux.worktrees.on_disk import UNFINISHED, OnDisk, default_parent, file_errors, registration
from cyberlegion.mux.worktrees.record import Worktree


def plan(
    cwd: str, name: str, *, branch: str | None = None, base: str | None = None, path: str | None = None
) -> Worktree:
    """The worktree that `create` would make. A relative `path` starts at `cwd`."""
    checkout = locate(cwd)
    if checkout is None:
        raise CodedError("not-a-repository", f"{cwd} is not in a git repository; run this from one")
    if name in ("", ".", "..") or "/" in name or "\0" in name:
        raise _conflict(f"{quoted(name)} can't be the name of a worktree")
    if path is not None and (not path or "\0" in path):
        raise _conflict(f"{quoted(path)} can't be the path of a worktree")
    git = Git(checkout.root)
    branch = name if branch is None else branch
    path = os.path.join(cwd, path) if path else os.path.join(default_parent(checkout.main), name)
    path = os.path.realpath(path)

    with file_errors("plan the worktree"), locked(checkout.common_dir):
        branches = _branches(git)
        head = git.commit_of("HEAD")
        if head is None and not (branches and (base or branch in branches)):
            raise CodedError("not-a-repository", f"{checkout.root} has no commit yet; make one first")
        _check_branch(git, branch, branches)
        _check_path(path, checkout.common_dir)

    if branch in branches:
        if base is not None:
            raise _conflict(
                f"branch {quoted(branch)} exists, so it can't start at a base; drop one of the two"
            )
        start = git.commit_of(f"refs/heads/{branch}")
    else:
        start = head if base is None else git.commit_of(base)
    if start is None:
        raise _conflict(f"{quoted(branch if base is None else base)} names no commit")
    includes.patterns(checkout.root)
    return Worktree(checkout.main, path, branch, start, branch not in branches, name, checkout.root)


def create(worktree: Worktree) -> None:
    """Make the planned worktree, with its `.worktreeinclude` copies."""
    with file_errors("make the worktree"):
        on_disk = OnDisk(worktree)
        with locked(on_disk.common_dir):
            _claim(on_disk)
            try:
                _check_out(on_disk)
            except BaseException:
                _undo(worktree)
                raise
        try:
            on_disk = OnDisk(worktree)
            includes.copy_into(on_disk)
            with locked(on_disk.common_dir):
                os.unlink(os.path.join(on_disk.private_dir, "locked"))
        except BaseException:
            with locked(on_disk.common_dir):
                _undo(worktree)
            raise


def _claim(on_disk: OnDisk) -> None:
    """Check again, since the plan may be old, and make the branch."""
    worktree, git = on_disk.worktree, on_disk.repository
    branches = _branches(git)
    _check_branch(git, worktree.branch, branches)
    _check_path(worktree.path, on_disk.common_dir)
    if worktree.new_branch == (worktree.branch in branches):
        raise _conflict(f"branch {quoted(worktree.branch)} was just made or deleted by someone else")
    if worktree.new_branch:
        git.run("branch", "--no-track", "--", worktree.branch, worktree.base, to="make the branch")


def _check_out(on_disk: OnDisk) -> None:
    worktree = on_disk.worktree
    add = ["worktree", "add", "--quiet", "--lock", "--reason", UNFINISHED]
    finished = on_disk.repository.attempt(*add, "--", worktree.path, worktree.branch)
    if finished.status == 0:
        return
    if b"already checked out" in finished.stderr or b"already used by worktree" in finished.stderr:
        raise _conflict(f"branch {quoted(worktree.branch)} is in use in another worktree")
    # git keeps the worktree only if the checkout was done and the hook after it failed.
    by_hook = registration(on_disk.common_dir, worktree.path)
    raise failure(
        finished, "run the repository's post-checkout hook" if by_hook else "check out the worktree"
    )


def _undo(worktree: Worktree) -> None:
    # The failure that led here is the one to report, and `remove` can finish what is left.
    with suppress(OSError, CodedError):
        on_disk = OnDisk(worktree)
        on_disk.erase()
        if worktree.new_branch:
            on_disk.repository.ask("update-ref", "-d", f"refs/heads/{worktree.branch}", worktree.base)


def _branches(git: Git) -> dict[str, str]:
    """Each branch, and the path at which it is checked out, if any."""
    listing = ["for-each-ref", "--format=%(refname:lstrip=2) %(worktreepath)%00", "refs/heads"]
    rows = (row.removeprefix("\n").partition(" ") for row in git.paths(*listing, to="list the branches"))
    # A bare repository's HEAD names a branch without having it checked out.
    return {name: "" if path and _is_bare(path) else path for name, _, path in rows}


def _is_bare(path: str) -> bool:
    checkout = checkout_at(path)
    return checkout is not None and checkout.root == checkout.git_dir


def _check_branch(git: Git, branch: str, branches: dict[str, str]) -> None:
    reserved = branch.startswith("-") or branch in ("HEAD", "@") or "\0" in branch
    if reserved or git.ask("check-ref-format", f"refs/heads/{branch}") is None:
        raise _conflict(f"{quoted(branch)} is not a valid branch name")
    if branches.get(branch):
        raise _conflict(f"branch {quoted(branch)} is already checked out at {branches[branch]}")
    for other in branches:
        if other.startswith(f"{branch}/") or branch.startswith(f"{other}/"):
            raise _conflict(f"branch {quoted(branch)} can't exist beside branch {quoted(other)}")


def _check_path(path: str, common_dir: str) -> None:
    if os.path.lexists(path) and (not os.path.isdir(path) or os.listdir(path)):
        raise _conflict(f"{path} exists and is not an empty folder")
    if registration(common_dir, path):
        raise _conflict(f"{path} is still registered as a worktree")
    if path.startswith(common_dir + os.sep):
        raise _conflict(f"{path} is inside git's own folder")
    parent = path
    while not os.path.lexists(parent):
        parent = os.path.dirname(parent)
    if not os.path.isdir(parent):
        raise _conflict(f"{path} can't be made, because {parent} is not a folder")
    require_writable(common_dir)
    require_writable(parent)


def _conflict(message: str) -> CodedError:
    return CodedError("worktree-conflict", message)
