"""Finding the commit that is a task's work, once its leftover edits have been committed.

Edits are committed only in a worktree that is the task's: its worker's own, or one made since the claim.
Any other checkout is a person's.
"""

from __future__ import annotations

import json
import os
from dataclasses import dataclass

from cyberlegion.contract.errors import CodedError, quoted
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.tasks import queries, wording
from cyberlegion.legion.tasks.record import Plan, Task
from cyberlegion.legion.units import liveness
from cyberlegion.legion.units import queries as units
from cyberlegion.legion.units.record import Unit
from cyberlegion.mux.git import Git, of_repository
from cyberlegion.mux.repository import Checkout, checkout_at, locate
from cyberlegion.mux.worktrees import Worktree, branches, changes, strays
from cyberlegion.mux.worktrees.history import current_branch
from cyberlegion.mux.worktrees.index import status
from cyberlegion.mux.worktrees.on_disk import OnDisk

# A file's time comes from a coarser clock than ours.
_CLOCK_SLACK_MS = 20


@dataclass(frozen=True)
class Work:
    commit: str
    # None for a detached HEAD.
    branch: str | None


def find(hub: Hub, plan: Plan, task: Task, branch: str | None, cwd: str | None) -> Work:
    """That branch; else the worker's own worktree; else what is checked out at `cwd`."""
    worker = units.get(hub, task.unit)
    own = worktree_of(worker)
    if worker and own and own.main == plan.repo and branch in (None, own.branch):
        return _of_worktree(plan, task, own, can_be_told=not liveness.has_ended(worker))
    if branch is None:
        return _of_checkout(hub, plan, task, locate(cwd) if cwd else None)
    tip = tip_of(plan, branch)
    if tip is None:
        raise CodedError("usage-error", f"{plan.repo} has no local branch {quoted(branch)}")
    _refuse_target(plan, task, branch)
    if checkout := made_for(hub, plan, task, branch):
        return _of_worktree(plan, task, Worktree(plan.repo, checkout.root, branch, tip, False))
    return Work(tip, branch)


def made_for(hub: Hub, plan: Plan, task: Task, branch: str) -> Checkout | None:
    """The branch's worktree, if that was made since the claim."""
    path = git_of(plan).ask("for-each-ref", "--format=%(worktreepath)", f"refs/heads/{branch}")
    checkout = checkout_at(path) if path else None
    return checkout if checkout and _is_made_for(hub, task, checkout) else None


def branch_at(cwd: str) -> str | None:
    checkout = locate(cwd)
    return _branch_of(checkout) if checkout else None


def is_empty(plan: Plan, work: Work) -> bool:
    """Whether its files are as they were where it left the target. An empty commit is no change."""
    options = ("--quiet", "--ignore-submodules=none", "--merge-base")
    return git_of(plan).ask("diff-tree", *options, f"refs/heads/{plan.onto}", work.commit, "--") is not None


def worktree_of(unit: Unit | None) -> Worktree | None:
    return Worktree.from_dict(json.loads(unit.worktree)) if unit and unit.worktree else None


def target_tip(plan: Plan) -> str:
    if tip := tip_of(plan, plan.onto):
        return tip
    message = f"the branch {quoted(plan.onto)}, on which the plan lands, is gone; make it again"
    raise CodedError("git-failed", message)


def tip_of(plan: Plan, branch: str) -> str | None:
    return branches.tip_of(git_of(plan), branch)


def git_of(plan: Plan) -> Git:
    checkout = checkout_at(plan.repo)
    if checkout is None:
        raise CodedError("not-a-repository", f"{plan.repo} is no longer a git repository")
    return of_repository(checkout)


def _of_worktree(plan: Plan, task: Task, worktree: Worktree, *, can_be_told: bool = True) -> Work:
    """A worker that `can_be_told` is refused edits that no commit would hold."""
    on_disk = OnDisk(worktree)
    checkout = checkout_at(worktree.path) if on_disk.present else None
    if checkout is None:
        strays.refuse(worktree)
        if tip := tip_of(plan, worktree.branch):
            return Work(tip, worktree.branch)
        raise CodedError("nothing-to-land", f"the worktree {worktree.path} and its branch are gone")
    if can_be_told:
        changes.check_work_committable(worktree)
    commit = changes.commit_edits(worktree, f"{task.spec.title}\n") or on_disk.git.commit_of("HEAD")
    if commit is None:
        raise CodedError("nothing-to-land", f"the worktree {worktree.path} is on no commit")
    branch = _branch_of(checkout_at(worktree.path) or checkout)
    _refuse_target(plan, task, branch)
    return Work(commit, branch or _catch_up(plan, worktree, commit))


def _catch_up(plan: Plan, worktree: Worktree, commit: str) -> str | None:
    """HEAD has left the branch that was made for the worker, which takes the work if that loses nothing."""
    git, own = git_of(plan), worktree.branch
    if not worktree.new_branch or git.ask("merge-base", "--is-ancestor", f"refs/heads/{own}", commit) is None:
        return None
    # git refuses if the branch is checked out somewhere.
    return None if git.ask("branch", "--force", own, commit) is None else own


def _of_checkout(hub: Hub, plan: Plan, task: Task, checkout: Checkout | None) -> Work:
    branch = _branch_of(checkout) if checkout and checkout.main == plan.repo else None
    naming = [wording.step("done", plan, task, "--branch", branch or "BRANCH")]
    if not (checkout and branch):
        message = f"no branch of {plan.repo} is checked out here, so name the work with --branch"
        raise CodedError("missing-argument", message, naming)
    _refuse_target(plan, task, branch)
    if not _is_made_for(hub, task, checkout) and (edits := status(of_repository(checkout))):
        cause = f"{checkout.root} has uncommitted edits, which may not be the task's"
        message = f"{cause}; commit those that are, and submit only the commits with --branch"
        details = {"worktree": checkout.root, "paths": [path for _, path in edits]}
        raise CodedError("worktree-dirty", message, naming, details=details)
    return find(hub, plan, task, branch, None)


def _is_made_for(hub: Hub, task: Task, checkout: Checkout) -> bool:
    if checkout.git_dir == checkout.common_dir:
        return False
    # git writes this file once, when it makes the worktree.
    made_at = os.stat(os.path.join(checkout.git_dir, "commondir")).st_mtime * 1000
    claimed_at = min(each.started_at for each in queries.attempts(hub, task) if each.unit == task.unit)
    return made_at >= claimed_at - _CLOCK_SLACK_MS


def _refuse_target(plan: Plan, task: Task, branch: str | None) -> None:
    if branch == plan.onto:
        message = f"{quoted(branch)} is where the plan lands; put the work on a branch of its own"
        raise CodedError("usage-error", message, [wording.step("done", plan, task, "--branch", "BRANCH")])


def _branch_of(checkout: Checkout) -> str | None:
    return current_branch(of_repository(checkout)) if checkout.in_reftable else checkout.branch
