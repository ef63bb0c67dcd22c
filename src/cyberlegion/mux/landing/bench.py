"""The bench: a detached worktree, one for each target, in which work is merged and then checked.

It moves no branch and never picks a side. It outlives its user, so that a large repository is checked
out once and ignored caches stay. Commits are given and returned as full ids.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from cyberlegion.contract.errors import CodedError
from cyberlegion.mux.git import failure
from cyberlegion.mux.landing import bench_worktree, copied_work, fresh_includes, protection, restoring
from cyberlegion.mux.worktrees.changes import missing_identity
from cyberlegion.mux.worktrees.on_disk import file_errors

_Result = TypeVar("_Result")
_MERGE = (
    # The project's attributes may name a way to merge a file. The person's own may not.
    *("-c", f"core.attributesFile={os.devnull}", "merge", "--strategy=ort", "--no-ff", "--no-stat"),
    *("--no-edit", "--no-log", "--cleanup=whitespace"),
)


@dataclass(frozen=True)
class Merged:
    """`commit` is the base itself when that has the work already."""

    commit: str


@dataclass(frozen=True)
class Refused:
    """The author's to mend. `why` is a clause about the work, and does not repeat the paths."""

    paths: list[str]
    protected: bool = False
    why: str = "it conflicts with the target"


def benches(repo: str) -> list[Bench]:
    """Those that the repository has, even half made."""
    return [Bench(repo, onto) for onto in bench_worktree.targets(repo)]


class Bench:
    """Making one changes nothing. Using it waits for its lock, and keeps that until `release`."""

    def __init__(self, repo: str, onto: str) -> None:
        self._worktree = bench_worktree.BenchWorktree(repo, onto)
        self._git = self._worktree.repository
        self.onto = onto
        self.path = self._worktree.path
        # The commit that our last merge left checked out, while nobody else has had the files.
        self._at: str | None = None

    def hold(self, *, wait: bool = False) -> bool:
        """Take the lock or keep it. False if another has it. It ends with its holder."""
        with file_errors("lock the bench"):
            return self._worktree.hold(wait=wait)

    def release(self) -> None:
        self._at = None
        self._worktree.release()

    def __enter__(self) -> Bench:
        self.hold(wait=True)
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    def merge(
        self, base: str, commit: str, message: str, *, squash: bool = False, protect: Sequence[str] = ()
    ) -> Merged | Refused:
        """A commit that descends from `base` and has the work of `commit`. Only `prepare` sets the files."""
        message = message.replace("\0", "").strip() or f"Land {commit}"
        outcome = self._combine(base, commit, f"{message}\n", squash)
        if isinstance(outcome, Refused):
            return outcome
        if outcome != base and (paths := protection.touched(self._git, base, outcome, protect)):
            return Refused(paths, protected=True, why="it changes protected paths")
        return Merged(outcome)

    def prepare(self, commit: str) -> None:
        """Leave exactly that commit's files at `path`, with fresh includes. Ignored files may stay."""

        def restore() -> None:
            git, git_dir, source = self._worktree.git, self._worktree.git_dir, self._worktree.source()
            restoring.restore(git, git_dir, commit, source or self._git.folder)
            fresh_includes.refresh(git, git_dir, source)

        self._at = None
        self._in_worktree(commit, restore)

    def remove(self) -> bool:
        """Delete it, and let go of the lock. False, and nothing done, while another holds it."""
        if not self.hold():
            return False
        try:
            with file_errors("remove the bench"):
                self._worktree.erase()
        finally:
            self.release()
        return True

    def _combine(self, base: str, commit: str, message: str, squash: bool) -> str | Refused:
        finished = self._git.attempt("merge-base", base, commit)
        if finished.status == 1 and not finished.stderr:
            why = "it shares no history with the target, or none that this clone has fetched"
            return Refused([], why=why)
        if finished.status != 0:
            raise failure(finished, "find where the work began")
        fork = finished.stdout.decode().strip()
        if fork == commit:
            if commit != base and (undone := copied_work.reverted(self._git, commit, base)):
                why = f"the target had it as {undone[:12]} and reverted that; submit a revert of the revert"
                return Refused([], why=why)
            return base
        if fork == base and not squash:
            return commit

        start, merged = base, commit
        if fork != base:
            copied = copied_work.last_copied(self._git, fork, commit, base)
            if copied == commit:
                return base
            if copied:
                # With this parent, git merges only what came after the part that has landed.
                start = self._commit(base, [base, copied], message)
            outcome = self._in_worktree(start, lambda: self._merge_files(start, commit, message))
            if isinstance(outcome, Refused):
                return outcome
            merged = outcome
        if self._git.ask("diff-tree", "--quiet", "--ignore-submodules=none", base, merged, "--") is not None:
            return base
        if squash:
            return self._commit(merged, [base], message, **self._author(base, commit))
        return merged if start == base else self._commit(merged, [base, commit], message)

    def _merge_files(self, base: str, commit: str, message: str) -> str | Refused:
        git = self._worktree.git.using(**self._identity)
        at, self._at = self._at, None
        if at != base:
            restoring.check_out(git, base)
        if at is None:
            restoring.clean(git)
        finished = git.attempt(*_MERGE, "--file=/dev/stdin", commit, stdin=os.fsencode(message))
        if finished.status == 0:
            self._at = git.run("rev-parse", "--verify", "HEAD", to="read the merge")
            return self._at
        rows = git.paths("ls-files", "-z", "--unmerged", to="list the conflicts")
        if finished.status != 1 or not (rows or b"CONFLICT" in finished.stdout):
            raise failure(finished, "merge the work")
        # git sets a file aside under such a name when the other side has a folder in its place.
        paths = {row.partition("\t")[2].removesuffix("~HEAD").removesuffix(f"~{commit}") for row in rows}
        return Refused(sorted(paths))

    def _in_worktree(self, commit: str, step: Callable[[], _Result]) -> _Result:
        """A step that fails is tried once more in a new worktree, since a check can leave anything."""
        self.hold(wait=True)
        with file_errors("prepare the bench"):
            try:
                self._worktree.open(commit)
                return step()
            except (CodedError, OSError):
                self._at = None
                if self._git.commit_of(commit) is None:
                    raise
            self._worktree.open(commit, afresh=True)
            return step()

    def _commit(self, tree_of: str, parents: list[str], message: str, **author: str) -> str:
        words = ["commit-tree", f"{tree_of}^{{tree}}", *(word for each in parents for word in ("-p", each))]
        git = self._git.using(**self._identity | author)
        return git.run(*words, stdin=os.fsencode(message), to="commit the merge")

    def _author(self, base: str, commit: str) -> dict[str, str]:
        """Whoever wrote the newest commit that is not a merge."""
        newest = ["log", "-1", "--no-merges", "--no-color", "--format=%an%n%ae", f"{base}..{commit}", "--"]
        name, _, email = self._git.run(*newest, to="find the author").partition("\n")
        return {"GIT_AUTHOR_NAME": name, "GIT_AUTHOR_EMAIL": email} if name else {}

    @cached_property
    def _identity(self) -> dict[str, str]:
        return missing_identity(self._git)
