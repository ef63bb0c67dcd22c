"""The branch that work lands on. It moves only forward, and only from the commit that the caller saw.

Where it is checked out, ref, index and files move together, and nothing of the person's changes.
`moving.py` has the steps. Run as a program, this module recovers the branch that it is given.
"""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from cyberlegion.contract.errors import CodedError
from cyberlegion.mux.git import Git, failure
from cyberlegion.mux.landing import overlap
from cyberlegion.mux.landing.checkouts import Checkouts, Obstacle
from cyberlegion.mux.landing.journal import Journal, Move
from cyberlegion.mux.landing.moving import Mover, in_the_way
from cyberlegion.mux.landing.plumbing import Plumbing
from cyberlegion.mux.repository import checkout_at
from cyberlegion.mux.worktrees.on_disk import file_errors

__all__ = ["Obstacle", "Target"]

_TRIES = 5


class Target:
    """`repo` is the top of any checkout, or a bare repository. Commits are given as full ids."""

    def __init__(self, repo: str, branch: str) -> None:
        known = checkout_at(os.path.realpath(repo))
        if known is None:
            raise CodedError("not-a-repository", f"{repo} is no longer a git repository")
        self.repo = known.root
        self.branch = branch
        self._ref = f"refs/heads/{branch}"
        self._common_dir = known.common_dir
        self._git = Git(known.common_dir, env={"GIT_DIR": known.common_dir, "GIT_NO_REPLACE_OBJECTS": "1"})
        self._checkouts = Checkouts(known, branch)
        self._journal = Journal(known.common_dir, branch)
        self._compared: tuple[str, str, dict[str, overlap.Change]] | None = None

    def tip(self) -> str | None:
        """None if there is no such branch."""
        return self._read()[0]

    def contains(self, commit: str) -> bool:
        return self._git.ask("merge-base", "--is-ancestor", commit, self._ref) is not None

    def obstacle(self, old: str, new: str) -> Obstacle | None:
        """What would stop that move now, apart from a lock. It changes nothing."""
        with file_errors(f"look at the checkouts of {self.branch}"):
            places = self._checkouts.find()
            if isinstance(places, Obstacle):
                return places
            for place in places:
                git = Plumbing(place.root, place.git_dir, {})
                if paths := overlap.overlap(git, self._changes(old, new), overlap.staged(git, old)):
                    # What the person has committed since `old` is no overlap.
                    return in_the_way(place, paths) if self.tip() == old else None
        return None

    def advance(self, old: str, new: str) -> Obstacle | bool:
        """True once git has `new` on the branch. False if the branch is no longer at `old`."""
        with self._recovered_if_killed(), self._mover() as mover:
            if held := mover.settle(finish=True):
                return held
            for _ in range(_TRIES):
                tip, alias_of = self._read()
                if tip != old or old == new:
                    return tip == old
                if alias_of:
                    return Obstacle(f"{self.branch} is another name for {alias_of}; land on that branch")
                self._require_forward(old, new)
                places = self._checkouts.find()
                if isinstance(places, Obstacle):
                    return places
                try:
                    outcome = mover.make(Move(old, new, places), self._changes(old, new) if places else {})
                finally:
                    mover.settle(finish=False)
                if outcome is True:
                    return self.contains(new)
                if outcome is not False:
                    return outcome if self.tip() == old else False
        return Obstacle(f"{self.branch} is being checked out and left again and again; try later")

    def recover(self) -> None:
        """Finish or take back a move that was cut off. It waits for any git that is still at work on it."""
        if self._journal.pending():
            with self._mover() as mover:
                mover.settle(finish=True)

    @contextmanager
    def _mover(self) -> Iterator[Mover]:
        with file_errors(f"move {self.branch}"), self._journal.turn() as turn:
            yield Mover(self._common_dir, self._ref, self._checkouts, self._journal, turn)

    @contextmanager
    def _recovered_if_killed(self) -> Iterator[None]:
        """Keep a shell waiting that recovers at our death, so that the person's index is not left locked."""
        recovery = [sys.executable, "-P", "-m", __name__, self.repo, self.branch]
        with subprocess.Popen(
            ["/bin/sh", "-c", 'read -r _ || exec "$@"', "sh", *recovery],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        ) as shell:
            try:
                yield
            finally:
                shell.kill()

    def _read(self) -> tuple[str | None, str]:
        """The branch's commit, and the ref that it stands for if it is symbolic."""
        shape = "--format=%(refname) %(objectname) %(symref)"
        for row in self._git.run("for-each-ref", shape, self._ref, to="read a branch").split("\n"):
            if row.startswith(f"{self._ref} "):
                _, commit, alias_of = row.split(" ")
                return commit, alias_of
        return None, ""

    def _require_forward(self, old: str, new: str) -> None:
        finished = self._git.attempt("merge-base", "--is-ancestor", old, new)
        if finished.status == 1:
            raise CodedError(
                "git-failed", f"{self.branch} only moves forward, and {new} does not follow {old}"
            )
        if finished.status != 0:
            raise failure(finished, "compare two commits")

    def _changes(self, old: str, new: str) -> dict[str, overlap.Change]:
        if self._compared is None or self._compared[:2] != (old, new):
            git = Plumbing(self._common_dir, None, {"GIT_DIR": self._common_dir})
            self._compared = (old, new, overlap.between(git, old, new))
        return self._compared[2]


if __name__ == "__main__":
    Target(*sys.argv[1:]).recover()
