"""The worktrees that a repository has, whoever made them, and removing those that nobody needs.

Removal is `removal`'s, with one more rule: a folder in which a process works stays. A bench is
nobody's work and may be in use at any moment, so it is left out.
"""

from __future__ import annotations

import os

from cyberlegion.contract.errors import CodedError, command_line
from cyberlegion.contract.shape import Payload
from cyberlegion.contract.spelling import real_path
from cyberlegion.mux import processes
from cyberlegion.mux.git import Git, in_full, is_bare
from cyberlegion.mux.readiness import no_repository
from cyberlegion.mux.repository import checkout_at, locate, read_note
from cyberlegion.mux.worktrees import changes, merging, removal
from cyberlegion.mux.worktrees.history import current_branch
from cyberlegion.mux.worktrees.index import status
from cyberlegion.mux.worktrees.on_disk import BENCH, OnDisk, file_errors, folder_of, registration
from cyberlegion.mux.worktrees.record import Worktree

FIELDS = "root branch merged dirty inUse main"
_LIST = ["cyber-mux worktree list"]


class Survey:
    """One repository's worktrees, as they are now."""

    def __init__(self, cwd: str) -> None:
        checkout = locate(cwd)
        if checkout is None:
            raise no_repository(cwd)
        self.main = checkout.main
        self._common_dir = checkout.common_dir
        register = os.path.join(checkout.common_dir, "worktrees")
        names = sorted(os.listdir(register)) if os.path.isdir(register) else []
        self.linked = [found for name in names if (found := self._registered(os.path.join(register, name)))]
        self._busy = _working_folders()

    @classmethod
    def around(cls, path: str, cwd: str) -> Survey:
        """Of the repository that `path` belongs to, or if that folder is gone, the caller's."""
        return cls(real_path(path) if locate(path) else cwd)

    def at(self, path: str) -> Worktree:
        real = real_path(path)
        for worktree in self.linked:
            if worktree.path == real:
                return worktree
        if real == self.main:
            raise CodedError(
                "worktree-conflict", f"{path} is the main checkout, not a linked worktree", _LIST
            )
        if (private_dir := registration(self._common_dir, real)) and _is_bench(private_dir):
            message = f"{path} is {read_note(private_dir, 'locked')}; `cyberlegion admin gc` removes it"
            raise CodedError("worktree-in-use", message, _LIST)
        raise CodedError("path-not-found", f"{path} is not a worktree of {self.main}", _LIST)

    def rows(self) -> list[Payload]:
        checkout = checkout_at(self.main)
        if checkout is None or checkout.root == checkout.git_dir or is_bare(checkout):
            return [self.describe(worktree) for worktree in self.linked]
        main: Payload = {"root": self.main, "branch": current_branch(Git(self.main)), "merged": True}
        main |= {
            "dirty": bool(status(Git(self.main))),
            "inUse": self._is_used(self.main),
            "main": True,
        }
        return [main, *map(self.describe, self.linked)]

    def describe(self, worktree: Worktree) -> Payload:
        """`merged` means that the main checkout's HEAD has all its commits, or their changes."""
        with file_errors("examine the worktree"):
            on_disk = OnDisk(worktree)
            head = on_disk.git.commit_of("HEAD") if on_disk.readable else None
            merged = False
            if head:
                merged = merging.is_merged(on_disk.repository, head, "HEAD")
        return {
            "root": worktree.path,
            "branch": worktree.branch or None,
            "merged": merged,
            "dirty": bool(changes.edits(worktree)),
            "inUse": self._is_used(worktree.path),
            "main": False,
        }

    def remove(self, worktree: Worktree, *, force: bool) -> list[str]:
        """Gives the branch, which always stays, and the refs that work was saved under."""
        try:
            removal.check_removable(worktree, force=force)
            if not force and self._busy is None:
                raise processes.hidden()
            if not force and self._is_used(worktree.path):
                message = f"a process is working in {worktree.path}; close its pane first"
                raise CodedError("worktree-in-use", message, ["cyber-mux list"])
            return removal.remove(worktree, force=force)
        except CodedError as error:
            if error.code.startswith("worktree-"):
                forced = command_line("cyber-mux worktree remove", worktree.path, "--force")
                can_force = not force and _can_be_forced(worktree)
                error.help = [*(error.help or _LIST), *([forced] if can_force else [])]
            raise

    def prune(self, *, apply: bool) -> tuple[list[Payload], list[Payload]]:
        """The worktrees that are merged, clean and unused; and why each of the others stays."""
        if self._busy is None:
            raise processes.hidden()
        spare, staying = [], []
        for worktree in self.linked:
            row = self.describe(worktree)
            reasons = {"in use": row["inUse"], "has edits": row["dirty"], "not merged": not row["merged"]}
            why = ", ".join(reason for reason, holds in reasons.items() if holds)
            try:
                if not why:
                    (removal.remove if apply else removal.check_removable)(worktree, force=False)
            except CodedError as error:
                why = in_full(error)
            if why:
                staying.append({"root": worktree.path, "why": why})
            else:
                spare.append(row)
        return spare, staying

    def _is_used(self, root: str) -> bool | None:
        if self._busy is None:
            return None
        return any(folder and f"{folder}/".startswith(f"{root}/") for folder in self._busy)

    def _registered(self, private_dir: str) -> Worktree | None:
        if not read_note(private_dir, "gitdir") or _is_bench(private_dir):
            return None
        path = folder_of(private_dir)
        branch = current_branch(Git(private_dir, private_dir)) or ""
        return Worktree(self.main, path, branch, "", new_branch=False)


def _working_folders() -> list[str | None] | None:
    """Those of the other processes. None where a sandbox hides them."""
    try:
        return [process.cwd() for process in processes.everyone() if process.pid != os.getpid()]
    except CodedError:
        return None


def _is_bench(private_dir: str) -> bool:
    return read_note(private_dir, "locked").startswith(BENCH)


def _can_be_forced(worktree: Worktree) -> bool:
    try:
        removal.check_removable(worktree, force=True)
    except CodedError:
        return False
    return True
