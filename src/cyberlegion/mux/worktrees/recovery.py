"""Making a worktree fit to work on again, after the process that was changing it was killed.

Its git may live on, and is waited for. Or it died too, and left lock files. A lock does not say whose
it is, so one is removed only when no git that could have taken it still runs.
"""

from __future__ import annotations

import glob
import os
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import pairwise

from cyberlegion.contract.errors import CodedError
from cyberlegion.mux import processes
from cyberlegion.mux.git import locked
from cyberlegion.mux.processes import Process
from cyberlegion.mux.repository import checkout_at, locate, read_note
from cyberlegion.mux.worktrees.on_disk import MARK, UNFINISHED, OnDisk, file_errors
from cyberlegion.mux.worktrees.record import Worktree
from cyberlegion.mux.worktrees.removal import saved_ref

_PATIENCE = 3.0
# Editors take these locks without running git. git itself waits this long for one.
_BRIEFLY_HELD = 1.0
SHARED_LOCKS = ("packed-refs.new", "packed-refs.lock", "config.lock", "reftable/tables.list.lock")


def recover(worktree: Worktree) -> None:
    """Raises, and can be repeated, while a git is in the way."""
    if checkout_at(worktree.main) is None:
        return
    wait_for_git(worktree)
    with file_errors("clear up after git"), locked(OnDisk(worktree).common_dir):
        on_disk = OnDisk(worktree)
        remove_stale_locks(on_disk.common_dir, _locks(on_disk))
        remove_stub(on_disk)


def wait_for_git(worktree: Worktree, patience: float | None = None) -> None:
    """Until every git that we ran for this worktree has ended."""
    if not _soon(lambda: not any(_works_for(worktree, git) for git in _gits()), patience):
        raise CodedError(
            "git-failed", f"git is still at work on {worktree.path}; try again when it has ended"
        )


def remove_stale_locks(common_dir: str, locks: list[str]) -> None:
    """Those of these files that exist. Raises if a git that may hold one goes on running."""
    found = {path: identity for path in locks if (identity := _identity(path))}
    if not found:
        return
    # Listed after the locks, so whoever holds one is among them.
    suspects = {(git.pid, git.started) for git in _gits() if _may_be_in(common_dir, git)}
    settled_at = time.monotonic() + _BRIEFLY_HELD * any(path.endswith(SHARED_LOCKS) for path in found)

    def unchanged() -> list[str]:
        return [path for path, identity in found.items() if _identity(path) == identity]

    def are_abandoned() -> bool:
        return time.monotonic() >= settled_at and suspects.isdisjoint(
            (git.pid, git.started) for git in _gits()
        )

    if not _soon(lambda: not unchanged() or are_abandoned()):
        message = (
            f"a running git may hold {', '.join(unchanged())}; let it end, or delete that if it is stale"
        )
        raise CodedError("git-failed", message)
    for path in unchanged():
        os.unlink(path)


def _locks(on_disk: OnDisk) -> list[str]:
    """Those that the git commands which we run on a worktree can take."""
    worktree = on_disk.worktree
    names = [*SHARED_LOCKS, f"refs/heads/{worktree.branch}.lock"]
    names += glob.glob(f"{saved_ref(worktree.name)}*.lock", root_dir=on_disk.common_dir)
    found = [os.path.join(on_disk.common_dir, name) for name in names]
    if on_disk.private_dir:
        for pattern in ("*.lock", "reftable/*.lock"):
            found += glob.glob(os.path.join(glob.escape(on_disk.private_dir), pattern))
    return found


def remove_stub(on_disk: OnDisk, reason: str = UNFINISHED) -> None:
    """git makes the private folder first, and only then writes in it whose it is."""
    stub = os.path.join(on_disk.common_dir, "worktrees", os.path.basename(on_disk.path))
    if not os.path.isdir(stub) or read_note(stub, "gitdir") or read_note(stub, "locked") not in ("", reason):
        return
    names = os.listdir(stub)
    if set(names) <= {"locked", "gitdir"}:
        for name in names:
            os.unlink(os.path.join(stub, name))
        os.rmdir(stub)


def _identity(path: str) -> tuple[int, int] | None:
    with suppress(FileNotFoundError, NotADirectoryError):
        facts = os.stat(path)
        return facts.st_ino, facts.st_mtime_ns
    return None


def _gits() -> list[Process]:
    return [each for each in processes.everyone() if each.name.partition("-")[0] == "git" and not each.zombie]


def _works_for(worktree: Worktree, git: Process) -> bool:
    """A daemon that our git started, such as a file monitor, leads a session of its own."""
    if git.session == git.pid:
        return False
    return (git.environ() or {}).get(MARK) == worktree.path or git.is_masked_in(worktree.path)


def _may_be_in(common_dir: str, git: Process) -> bool:
    folder = git.cwd()
    if folder is None:
        return True
    named = [os.path.realpath(os.path.join(folder, name)) for name in _git_dirs_given(git)]
    return any(
        f"{path}/".startswith(f"{common_dir}/")
        or ((found := locate(path)) and found.common_dir == common_dir)
        for path in (folder, *named)
    )


def _git_dirs_given(git: Process) -> list[str]:
    words = [part for word in git.argv() for part in word.split("=", 1)]
    given = [value for flag, value in pairwise(words) if flag == "--git-dir"]
    return [*given, (git.environ() or {}).get("GIT_DIR", ".")]


def _soon(holds: Callable[[], bool], patience: float | None = None) -> bool:
    deadline = time.monotonic() + (patience or _PATIENCE)
    while not holds():
        if time.monotonic() >= deadline:
            return False
        time.sleep(0.02)
    return True
