"""Where a branch is checked out, and whether git is in the middle of something on it."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from functools import cached_property

from cyberlegion.mux.git import Git
from cyberlegion.mux.repository import Checkout, checkout_at, read_note
from cyberlegion.mux.worktrees.on_disk import OPERATIONS, folder_of


@dataclass(frozen=True)
class Obstacle:
    """Why a branch can't move now. `paths` are the files in the way, from the top of the checkout."""

    why: str
    paths: tuple[str, ...] = ()
    # The file of git's that stopped a move, if one did.
    lock: str | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Place:
    """A checkout: the top of its files, and the folder that holds its HEAD and index."""

    root: str
    git_dir: str


class Checkouts:
    """Those of one branch. `known` is any checkout of the repository."""

    def __init__(self, known: Checkout, branch: str) -> None:
        self._known = known
        self._branch = branch
        self._ref = f"refs/heads/{branch}"

    def find(self) -> list[Place] | Obstacle:
        places = []
        for git_dir in self._git_dirs():
            here = self.is_on_branch(git_dir)
            if operation := self._operation(git_dir, here):
                where = self._root(git_dir)
                return Obstacle(
                    f"a {operation} is under way on {self._branch} in {where}; finish or abort it"
                )
            if not here:
                continue
            root = self._root(git_dir)
            found = checkout_at(root)
            if found is None or found.git_dir != git_dir or root == git_dir:
                return Obstacle(self._lost(root, git_dir))
            places.append(Place(root, git_dir))
        return places

    def is_on_branch(self, git_dir: str) -> bool:
        if self._known.in_reftable or os.path.islink(os.path.join(git_dir, "HEAD")):
            on_branch = _git(git_dir).ask("symbolic-ref", "--quiet", "HEAD") == self._ref
        else:
            on_branch = read_note(git_dir, "HEAD") == f"ref: {self._ref}"
        return on_branch and not (git_dir == self._known.common_dir and self._bare)

    @cached_property
    def _bare(self) -> bool:
        return _git(self._known.common_dir).ask("rev-parse", "--is-bare-repository") == "true"

    def _git_dirs(self) -> list[str]:
        register = os.path.join(self._known.common_dir, "worktrees")
        try:
            names = sorted(os.listdir(register))
        except FileNotFoundError:
            names = []
        return [self._known.common_dir, *(os.path.join(register, name) for name in names)]

    def _root(self, git_dir: str) -> str:
        if git_dir == self._known.git_dir and git_dir != self._known.root:
            return self._known.root
        if git_dir == self._known.common_dir:
            return self._known.main
        return folder_of(git_dir)

    def _lost(self, root: str, git_dir: str) -> str:
        # Its files may come back, from another disk or folder, and would then look like a reversal.
        if git_dir == self._known.common_dir:
            fix = 'run `git config core.worktree "$PWD"` at the top of that checkout'
            return f"{self._branch} is checked out in a folder that {git_dir} does not name; {fix}"
        fix = "bring it back, or run `git worktree repair` where it is now, or `git worktree prune`"
        return f"{self._branch} is checked out in {root}, which is gone; {fix}"

    def _operation(self, git_dir: str, here: bool) -> str | None:
        # These detach HEAD, and come back to the branch when they end.
        for note in ("rebase-merge/head-name", "rebase-apply/head-name", "rebase-merge/update-refs"):
            if self._ref in read_note(git_dir, note).split("\n"):
                return "rebase"
        if read_note(git_dir, "BISECT_START") == self._branch:
            return "bisect"
        if not here:
            return None
        for name, operation in OPERATIONS.items():
            if os.path.exists(os.path.join(git_dir, name)):
                return operation
            is_ref = name in ("CHERRY_PICK_HEAD", "REVERT_HEAD")
            if is_ref and self._known.in_reftable and _git(git_dir).commit_of(name):
                return operation
        return None


def _git(git_dir: str) -> Git:
    return Git(git_dir, env={"GIT_DIR": git_dir})
