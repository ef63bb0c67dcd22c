"""What git has of a plan's work: what the target lacks or has besides, and how to review and take it."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Mapping

from cyberlegion.contract.errors import command_line
from cyberlegion.contract.shape import Payload
from cyberlegion.legion.settings import Settings
from cyberlegion.legion.tasks.record import Plan
from cyberlegion.mux.landing.plain_git import checkout_of, plain_git
from cyberlegion.mux.worktrees import Worktree, merging, removal
from cyberlegion.mux.worktrees.history import beyond, lines

# Looking for a rebased or squashed copy takes several git processes, so only the latest commits get that.
_MOST_COMPARED = 20
_MOST_BRANCHES = 5


class Work:
    """Raises a `CodedError` if the repository can't be read."""

    def __init__(self, plan: Plan) -> None:
        checkout = checkout_of(plan.repo)
        self._plan = plan
        self._git = plain_git(checkout)
        self._own_branch = checkout.branch
        self.tip = self._git.commit_of(f"refs/heads/{plan.onto}")

    def missing(self, commits: Collection[str]) -> set[str]:
        """Those whose work the target lacks, even as a copy. Once it is deleted, any branch will do."""
        if not commits:
            return set()
        kinds = self._git.run("cat-file", "--batch-check", stdin=lines(commits), to="look up commits")
        unknown = {line.split()[0] for line in kinds.splitlines() if line.endswith(" missing")}
        holders = [self.tip] if self.tip else ["--branches", "--tags", "--remotes"]
        wanted = set(commits)
        strays = [commit for commit in beyond(self._git, commits, *holders) if commit in wanted]
        heirs = self._heirs() if strays else []
        for commit in strays[:_MOST_COMPARED]:
            if any(merging.was_copied(self._git, commit, heir) for heir in heirs):
                # That was a copy of all that led up to it.
                return unknown | wanted.intersection(beyond(self._git, strays, commit))
        return unknown | set(strays)

    def _heirs(self) -> list[str]:
        """Where a copy is looked for: the target, or else HEAD and the branches that changed last."""
        if self.tip:
            return [self.tip]
        latest = [
            "--sort=-committerdate",
            f"--count={_MOST_BRANCHES}",
            "--format=%(objectname)",
            "refs/heads",
        ]
        return ["HEAD", *self._git.lines("for-each-ref", *latest, to="list the branches")]

    def direct(self, moves: Mapping[str, str]) -> list[Payload]:
        """The target's commits since the plan began that none of the landers' `moves` brought, newest first.

        git can't say who made them, and a person has every right to.
        """
        if self.tip in (None, self._plan.base):
            return []
        listing = ["log", "-z", "--topo-order", "--no-color", "--ignore-missing", "--format=%H %P%n%s"]
        parents, subjects = {}, {}
        for row in self._git.paths(*listing, f"{self.tip}", f"^{self._plan.base}", "--", to="read the log"):
            ids, _, subject = row.partition("\n")
            commit, *before = ids.split()
            parents[commit], subjects[commit] = before, os.fsencode(subject).decode(errors="replace")
        landed = set()
        for commit in reversed(subjects):
            if commit in moves:
                # What the target had before this move is not the move's.
                _take_ancestry(parents, moves[commit])
                landed |= _take_ancestry(parents, commit)
        return [{"commit": each, "subject": subjects[each]} for each in subjects if each not in landed]

    def saved(self, worktrees: Iterable[Worktree]) -> list[str]:
        """The refs under which work from these worktrees or their branches was saved."""
        firsts = {removal.saved_ref(name) for each in worktrees for name in (each.name, each.branch)}
        if not firsts:
            return []
        refs = self._git.run("for-each-ref", "--format=%(refname)", removal.SAVED, to="list the saved work")
        return [ref for ref in refs.split() if ref in firsts or re.sub(r"-\d+$", "", ref) in firsts]

    def commands(self) -> dict[str, str]:
        """`log` and `diff`, and `take` unless the person's own branch has it all."""
        plan = self._plan
        if self.tip in (None, plan.base):
            return {}
        since = f"{plan.base[:8]}..{plan.onto}"
        found: dict[str, str] = {
            "log": command_line("git log --oneline", since),
            "diff": command_line("git diff", since),
        }
        own = self._own_branch
        if own and self.tip and own != plan.onto and not merging.is_merged(self._git, self.tip, "HEAD"):
            found["take"] = self._take(own)
        return found

    def _take(self, own: str) -> str:
        plan, settings = self._plan, Settings(self._plan.repo)
        # `land add` has no flag for a set-up, and the check may fail without it.
        if plan.setup != settings.setup:
            return command_line("git merge", plan.onto)
        flags = ["--onto", own]
        if plan.check is None:
            flags.append("--no-check")
        elif plan.check != settings.check:
            flags += ["--check", plan.check]
        return command_line("cyberlegion land add", plan.onto, *flags, "--wait")


def _take_ancestry(parents: dict[str, list[str]], commit: str) -> set[str]:
    """Take the commit and its ancestors out of `parents`. Gives those that were still in it."""
    taken, pending = set(), [commit]
    while pending:
        if (each := pending.pop()) in parents:
            taken.add(each)
            pending += parents.pop(each)
    return taken
