"""A bench on disk: where it is, who has it, and making it fit to use.

It holds nobody's work, so what can't be mended is deleted and made again. git's lock stays on it for
good. That keeps `git worktree prune` and `remove` away, and its reason tells a bench from other worktrees.
"""

from __future__ import annotations

import fcntl
import hashlib
import os
import re
import shutil
import weakref
from collections.abc import Callable
from contextlib import suppress

from cyberlegion.mux.git import Git, locked
from cyberlegion.mux.landing import restoring
from cyberlegion.mux.landing.plain_git import checkout_of, plain_git
from cyberlegion.mux.repository import Checkout, checkout_at, read_note
from cyberlegion.mux.worktrees import making, recovery
from cyberlegion.mux.worktrees.on_disk import (
    BENCH,
    MARK,
    PARENT_SUFFIX,
    OnDisk,
    delete,
    folder_of,
    private_dirs,
)
from cyberlegion.mux.worktrees.record import Worktree

# Written last in the making. It holds the worktree's `.git` file, which a check may spoil.
_MADE = "cyber-mux-bench"
# The checkout that a killed holder began may take this long to end.
_PATIENCE = 120.0


class BenchWorktree:
    def __init__(self, repo: str, onto: str) -> None:
        self._checkout = checkout_of(repo)
        self._onto = onto
        home = making.home(checkout_at(self._checkout.main) or self._checkout)
        # The digest tells apart names that differ only in case, and repositories with one home.
        whose = f"{os.path.relpath(self._checkout.common_dir, home)} {onto}"
        digest = hashlib.sha256(os.fsencode(whose)).hexdigest()[:8]
        name = f"landing-{re.sub(r'[^A-Za-z0-9]+', '-', onto)[:40]}-{digest}"
        self.path = os.path.join(os.path.realpath(home + PARENT_SUFFIX), name)
        self.repository = plain_git(self._checkout).using(**{MARK: self.path})
        self.git_dir = ""
        self._lock_file = os.path.join(self._checkout.common_dir, f"cyber-mux-{name}")
        self._unlock: Callable[[], object] | None = None
        self._has_waited = False

    @property
    def git(self) -> Git:
        return self.repository.at(self.path, self.git_dir)

    def hold(self, *, wait: bool) -> bool:
        while self._unlock is None:
            descriptor = os.open(self._lock_file, os.O_CREAT | os.O_RDWR, 0o666)
            close = weakref.finalize(self, os.close, descriptor)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                close()
                return False
            # The last holder may have removed the bench, and this file with it.
            if os.fstat(descriptor).st_nlink:
                self._unlock = close
            else:
                close()
        return True

    def release(self) -> None:
        if self._unlock:
            self._unlock()
        self._unlock, self._has_waited = None, False

    def source(self) -> str:
        """The checkout whose submodules, keys and included files it gets: the target's, else the main one."""
        common_dir = self._checkout.common_dir
        folders = [self._checkout.root, self._checkout.main]
        for git_dir in private_dirs(common_dir):
            if read_note(git_dir, "gitdir") and not read_note(git_dir, "locked").startswith(BENCH):
                folders.append(folder_of(git_dir))
        found = [checkout for folder in folders if (checkout := checkout_at(folder)) and _has_files(checkout)]
        found.sort(key=lambda checkout: checkout.branch != self._onto)
        return found[0].root if found else ""

    def open(self, commit: str, *, afresh: bool = False) -> None:
        """Make it a worktree in which git can run. A new one has no files yet, and its HEAD at `commit`."""
        on_disk = self._settled()
        keys = making.crypt_keys(on_disk)
        is_sound = on_disk.present and on_disk.note(_MADE) and on_disk.has("git-crypt") == bool(keys)
        if afresh or not is_sound:
            on_disk = self._make(commit, keys)
        self.git_dir = on_disk.private_dir
        os.chmod(self.path, os.stat(self.path).st_mode | 0o700)
        _keep_note(os.path.join(self.path, ".git"), on_disk.note(_MADE))
        _keep_note(os.path.join(self.git_dir, "locked"), BENCH + self._onto)
        restoring.forget(self.git_dir)

    def erase(self) -> None:
        worktree = self._settled().worktree
        with locked(self._checkout.common_dir):
            self._erase(worktree)
        with suppress(FileNotFoundError):
            os.unlink(self._lock_file)

    def _settled(self) -> OnDisk:
        """What is there, once the last holder's git has ended."""
        worktree = Worktree(self._checkout.main, self.path, "", "", new_branch=False, source=self.source())
        if not self._has_waited:
            recovery.wait_for_git(worktree, _PATIENCE)
            self._has_waited = True
        return OnDisk(worktree)

    def _make(self, commit: str, keys: str | None) -> OnDisk:
        worktree = self._settled().worktree
        add = ["worktree", "add", "--quiet", "--detach", "--no-checkout", "--lock", "--reason"]
        with locked(self._checkout.common_dir):
            self._erase(worktree)
            self.repository.run(*add, BENCH + self._onto, "--", self.path, commit, to="make the bench")
        on_disk = OnDisk(worktree)
        restoring.note_start(on_disk.private_dir, commit)
        if keys:
            shutil.copytree(keys, os.path.join(on_disk.private_dir, "git-crypt"))
        _keep_note(os.path.join(on_disk.private_dir, _MADE), read_note(self.path, ".git"))
        return on_disk

    def _erase(self, worktree: Worktree) -> None:
        if os.path.islink(self.path) or not OnDisk(worktree).private_dir:
            delete(self.path)
        on_disk = OnDisk(worktree)
        recovery.remove_stub(on_disk, BENCH + self._onto)
        on_disk.erase()
        # When the repository moves, its bench stays registered at the old place. That is not ours to delete.
        for git_dir in private_dirs(self._checkout.common_dir):
            if read_note(git_dir, "locked") == BENCH + self._onto:
                delete(git_dir)


def targets(repo: str) -> list[str]:
    """The branches that have a bench."""
    reasons = {read_note(git_dir, "locked") for git_dir in private_dirs(checkout_of(repo).common_dir)}
    return sorted(reason.removeprefix(BENCH) for reason in reasons if reason.startswith(BENCH))


def _has_files(checkout: Checkout) -> bool:
    return checkout.root != checkout.git_dir and os.path.exists(os.path.join(checkout.git_dir, "index"))


def _keep_note(path: str, text: str) -> None:
    if os.path.islink(path) or read_note(path) != text:
        delete(path)
        with open(path, "wb") as file:
            file.write(os.fsencode(f"{text}\n"))
