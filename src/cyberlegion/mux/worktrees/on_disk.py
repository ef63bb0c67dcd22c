"""What exists of a worktree on disk, which after a crash or a hand's work may be any part of it.

It is found through the repository's own register, never through the `.git` file in its folder.
"""

from __future__ import annotations

import errno
import glob
import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.text import reason
from cyberlegion.mux.git import Git, of_repository
from cyberlegion.mux.repository import checkout_at, read_note
from cyberlegion.mux.worktrees.history import current_branch
from cyberlegion.mux.worktrees.record import Worktree

# The reason on git's lock while we make a worktree. Files missing from one are no edits.
UNFINISHED = "cyber-mux has not finished with this worktree"
# Begins the reason on git's lock of a bench, the worktree in which work is merged and checked.
BENCH = "kept for landing work on "
# Names the worktree in the environment of each git that we run for it, since one may outlive us.
MARK = "CYBER_MUX_GIT_FOR"
# In the private folder of a worktree that we have finished making, with its record's `token`.
TOKEN_FILE = "cyber-mux-token"
# Ends the name of the folder that we make to hold a repository's worktrees.
PARENT_SUFFIX = ".worktrees"

OPERATIONS = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase or patch series",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "sequencer": "cherry-pick or revert",
}


class OnDisk:
    """`private_dir` is the worktree's folder in the repository, or empty if it is not registered.

    It `is_replaced` if another worktree has been made at its path, which is never removed. That one
    stands in for it only if a person made it on the same branch.
    """

    def __init__(self, worktree: Worktree) -> None:
        checkout = checkout_at(worktree.main)
        if checkout is None:
            message = f"{worktree.main} is no longer a git repository; if it moved, run this from there"
            raise CodedError("not-a-repository", message)
        self.worktree = worktree
        self.path = worktree.path
        self.common_dir = checkout.common_dir
        self.private_dir = registration(self.common_dir, self.path)
        self.repository = of_repository(checkout).using(**{MARK: self.path})
        self.is_replaced = (
            bool(worktree.token)
            and self.readable
            and not self.unfinished
            and self.note(TOKEN_FILE) != worktree.token
        )
        if self.is_replaced and (self.note(TOKEN_FILE) or current_branch(self.git) != worktree.branch):
            self.private_dir = ""

    @property
    def git(self) -> Git:
        """git in this worktree. Without its folder, only commands on refs and the index make sense."""
        assert self.private_dir
        folder = self.path if os.path.isdir(self.path) else self.private_dir
        return Git(folder, self.private_dir, {MARK: self.path})

    @property
    def readable(self) -> bool:
        """Whether git got far enough with registering it to run commands there."""
        return self.has("commondir") and bool(self.note("HEAD").strip("0"))

    @property
    def present(self) -> bool:
        """Whether it is a worktree with a folder."""
        return self.readable and os.path.isdir(self.path) and not os.path.islink(self.path)

    @property
    def unfinished(self) -> bool:
        return self.note("locked") == UNFINISHED

    def has(self, name: str) -> bool:
        return bool(self.private_dir) and os.path.exists(os.path.join(self.private_dir, name))

    def note(self, name: str) -> str:
        return read_note(self.private_dir, name) if self.private_dir else ""

    def operation(self) -> str | None:
        """What git is in the middle of there, such as a rebase."""
        return next((operation for name, operation in OPERATIONS.items() if self.has(name)), None)

    def foreign_files(self) -> list[str]:
        """What lies at the path although git can't say what it is."""
        if self.present or self.is_replaced or not os.path.lexists(self.path):
            return []
        if os.path.islink(self.path) or not os.path.isdir(self.path):
            return [os.path.basename(self.path)]
        return sorted(name for name in os.listdir(self.path) if name != ".git" or not self.private_dir)

    def erase(self) -> None:
        """Delete the folder and its registration, whatever they hold. The caller holds the lock.

        Each is first moved aside in one step, since half of a worktree would look like edits.
        """
        name = f".cyber-mux-deleting-{hashlib.sha256(os.fsencode(self.path)).hexdigest()[:12]}"
        for folder, parent in ((self.path, os.path.dirname(self.path)), (self.private_dir, self.common_dir)):
            aside = os.path.join(parent, name)
            delete(aside)
            if self.private_dir and os.path.lexists(folder):
                os.rename(folder, aside)
                delete(aside)
        if_empty = [self.path, os.path.join(self.common_dir, "worktrees")]
        if os.path.dirname(self.path).endswith(PARENT_SUFFIX):
            if_empty.append(os.path.dirname(self.path))
        for folder in if_empty:
            with suppress(OSError):
                os.rmdir(folder)


def is_displaced(worktree: Worktree) -> bool:
    """Whether what is at its path is another worktree, which has nothing to do with it."""
    with suppress(CodedError, OSError):
        on_disk = OnDisk(worktree)
        return on_disk.is_replaced and not on_disk.private_dir
    return False


def private_dirs(common_dir: str) -> list[str]:
    return sorted(glob.glob(os.path.join(glob.escape(common_dir), "worktrees", "*")))


def folder_of(private_dir: str) -> str:
    """Where its worktree is, by the register. Means nothing until git has written `gitdir`."""
    return os.path.realpath(os.path.join(private_dir, os.path.dirname(read_note(private_dir, "gitdir"))))


def registration(common_dir: str, path: str) -> str:
    """The private folder of the worktree registered at `path`, or empty."""
    register = os.path.join(common_dir, "worktrees")
    wanted = os.path.realpath(path)
    for name in os.listdir(register) if os.path.isdir(register) else ():
        private_dir = os.path.join(register, name)
        if read_note(private_dir, "gitdir") and folder_of(private_dir) == wanted:
            # A symlink to another worktree is not that worktree.
            return "" if os.path.islink(path) else private_dir
    return ""


@contextmanager
def file_errors(to: str) -> Iterator[None]:
    """Give a code to whatever the file system refuses. `to` completes "failed to ..."."""
    try:
        yield
    except OSError as error:
        code = "sandbox-denied" if error.errno in (errno.EROFS, errno.EPERM, errno.EACCES) else "git-failed"
        where = f" ({error.filename})" if error.filename else ""
        raise CodedError(code, f"failed to {to}: {reason(error)}{where}") from None


def delete(folder: str) -> None:
    """Whatever is at that path. A link is not followed."""
    if not os.path.lexists(folder):
        return
    if os.path.islink(folder) or not os.path.isdir(folder):
        os.unlink(folder)
        return
    try:
        shutil.rmtree(folder)
    except PermissionError:
        # Some build tools make their folders read-only.
        os.chmod(folder, 0o700)
        for parent, names, _ in os.walk(folder):
            for child in (os.path.join(parent, name) for name in names):
                if not os.path.islink(child) and os.stat(child).st_uid == os.geteuid():
                    os.chmod(child, 0o700)
        shutil.rmtree(folder)
