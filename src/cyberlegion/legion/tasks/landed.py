"""What git has of a plan's work: whether the done tasks are still there, and how to review and take them."""

from __future__ import annotations

from collections.abc import Collection

from cyberlegion.contract.errors import command_line
from cyberlegion.legion.settings import Settings
from cyberlegion.legion.tasks.record import Plan
from cyberlegion.mux.landing.plain_git import checkout_of, plain_git
from cyberlegion.mux.worktrees import merging
from cyberlegion.mux.worktrees.history import beyond, lines

# Looking for a rebased or squashed copy takes several git processes, so only the latest commits get that.
_MOST_COMPARED = 20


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
        for commit in strays[:_MOST_COMPARED]:
            if merging.was_copied(self._git, commit, self.tip or "HEAD"):
                # That was a copy of all that led up to it.
                return unknown | wanted.intersection(beyond(self._git, strays, commit))
        return unknown | set(strays)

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
