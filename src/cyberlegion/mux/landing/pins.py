"""Private refs that keep submitted commits alive, whatever becomes of their branches."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress

from cyberlegion.contract.errors import CodedError, quoted
from cyberlegion.mux.git import failure
from cyberlegion.mux.landing.plain_git import checkout_of, plain_git
from cyberlegion.mux.worktrees import recovery
from cyberlegion.mux.worktrees.on_disk import file_errors

PREFIX = "refs/cyberlegion/landings/"
_UPDATE = ("update-ref", "--no-deref", "-z", "--stdin")


def pin(repo: str, commits: Mapping[str, str], owner: str | None = None) -> None:
    """Point each ref at its commit: all of them, or none. Their `owner`, one word, goes in their reflogs."""
    commands = {ref: f"update {_pin(ref)}\0{to}\0\0" for ref, to in commits.items()}
    if owner:
        # The reflogs' folder may be another user's. That is no reason to refuse the work.
        with suppress(CodedError):
            _update(repo, commands, "pin the work", "--create-reflog", "-m", owner)
            return
    _update(repo, commands, "pin the work")


def is_owned_by(repo: str, ref: str, owner: str) -> bool:
    """False too once git has expired its reflog."""
    listing = ["log", "--walk-reflogs", "--format=%gs", _pin(ref), "--"]
    return owner in plain_git(checkout_of(repo)).run(*listing, to="read a pin's reflog").split()


def unpin(repo: str, refs: Iterable[str]) -> None:
    """A ref that is gone already is no failure."""
    _update(repo, {ref: f"delete {_pin(ref)}\0\0" for ref in refs}, "let go of the pinned work")


def listed(repo: str) -> dict[str, str]:
    """Each pin's ref and commit."""
    listing = ["for-each-ref", "--format=%(refname) %(objectname)", PREFIX]
    rows = plain_git(checkout_of(repo)).lines(*listing, to="list the pinned work")
    return dict(row.split(" ") for row in rows)


def remove_stale_locks(repo: str) -> None:
    """A git that is killed while it makes a pin leaves one that no later update may ever meet."""
    common_dir = checkout_of(repo).common_dir
    locks = glob.glob(os.path.join(glob.escape(common_dir), PREFIX, "*.lock"))
    with file_errors("unlock the pinned work"):
        recovery.remove_stale_locks(common_dir, locks)


def _pin(ref: str) -> str:
    if not ref.startswith(PREFIX):
        raise CodedError("git-failed", f"{quoted(ref)} is no pin, since it is not under {PREFIX}")
    return ref


def _update(repo: str, commands: dict[str, str], to: str, *options: str) -> None:
    if not commands:
        return
    checkout = checkout_of(repo)
    git, stdin = plain_git(checkout), os.fsencode("".join(commands.values()))
    finished = git.attempt(*_UPDATE, *options, stdin=stdin)
    if finished.status != 0 and b"File exists" in finished.stderr:
        # An update that was killed leaves these, and one of them stops every deletion of a branch too.
        names = [*recovery.SHARED_LOCKS, *(f"{ref}.lock" for ref in commands)]
        locks = [os.path.join(checkout.common_dir, name) for name in names if name != "config.lock"]
        with file_errors(to):
            recovery.remove_stale_locks(checkout.common_dir, locks)
        finished = git.attempt(*_UPDATE, *options, stdin=stdin)
    if finished.status != 0:
        raise failure(finished, to)
