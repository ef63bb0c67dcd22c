"""Closing a plan's units, and clearing up after them. No commit or edit is lost.

Work that has not landed stays on its unit's branch, and the task names the latest such branch. Once a task
is done its branches go, and what the target lacks of them is kept under a ref, as `close` keeps edits.
So is a merge or rebase that was left halfway, while its branch stays as it was. Each step can be repeated.
"""

from __future__ import annotations

from collections import defaultdict
from contextlib import suppress

from cyberlegion.contract.errors import CodedError
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.landing import pinning
from cyberlegion.legion.landing import queries as landings
from cyberlegion.legion.lifecycle import closing, pruning, stale_files, trees
from cyberlegion.legion.running import queries
from cyberlegion.legion.tasks import queries as task_queries
from cyberlegion.legion.tasks import states, work
from cyberlegion.legion.tasks.record import Plan, State, Task
from cyberlegion.legion.units import exits, liveness
from cyberlegion.legion.units.record import Unit
from cyberlegion.mux import worktrees
from cyberlegion.mux.git import in_full
from cyberlegion.mux.landing.bench import Bench
from cyberlegion.mux.worktrees import removal, retiring


def is_half_made(unit: Unit) -> bool:
    """Its spawn or close was killed."""
    return bool(unit.pending) and liveness.is_gone(unit.pending_by)


def settle_half_made(hub: Hub, plan: Plan) -> None:
    for unit in filter(is_half_made, queries.open_units(hub, plan)):
        try:
            pruning.settle(hub, unit)
        except CodedError as error:
            # What is left of it is closed as any other unit is.
            if error.code.startswith("hub-"):
                raise


def close(hub: Hub, plan: Plan, unit: Unit) -> None:
    """With its descendants. A worktree that can't be removed without loss stays, and the history says so."""
    task = queries.task_of(hub, unit.id)
    is_done = task is not None and task.state is State.DONE
    ways = [closing.Terms(force=True, abandon=True), closing.Terms(keep=True)]
    if unit.shell and not is_done:
        ways.insert(0, closing.Terms(commit=True))
    if exits.cause(unit) and (worktree := work.worktree_of(unit)):
        # Whatever ended it may have ended its git too, whose locks would keep the edits off the branch.
        with suppress(CodedError):
            worktrees.recover(worktree)
    obstacle = None
    for terms in ways:
        try:
            rows = trees.close(hub, [unit], terms, lambda action: None, plan.repo)
            break
        except CodedError as error:
            if terms.keep or error.code.startswith("hub-") or error.code == "unit-running":
                raise
            obstacle = in_full(error)
    if task and terms.keep:
        states.record(hub, plan.id, task.id, "keep_worktree", obstacle)
    elif task:
        _note_saved(hub, task, [ref for row in rows for ref in row["kept"] if ref.startswith(removal.SAVED)])
    if task and (len(task_queries.attempts(hub, task)) > 1 or any(row["kept"] for row in rows)):
        settle_branches(hub, plan, task)


def settle_branches(hub: Hub, plan: Plan, only: Task | None = None) -> None:
    """Those of closed units: a task that is done loses them, and any other names the latest with work."""
    existing = retiring.branches_under(plan.repo, "legion/")
    kept: dict[int, list[str]] = defaultdict(list)
    with_work: dict[int, str] = {}
    for task_id, unit in queries.units_ever(hub, plan, only):
        if unit.is_closed and unit.branch in existing:
            kept[task_id].append(unit.branch)
            if (worktree := work.worktree_of(unit)) and existing[unit.branch] != worktree.base:
                with_work[task_id] = unit.branch
    for task_id, branches in kept.items():
        task, latest = task_queries.get(hub, task_id), with_work.get(task_id, branches[-1])
        if task and task.state is State.DONE:
            saved = [retiring.retire(plan.repo, branch, _landed_commit(hub, task)) for branch in branches]
            _note_saved(hub, task, list(filter(None, saved)))
        elif task and task.branch != latest and task.state not in (State.RUNNING, State.LANDING):
            states.keep_work(hub, task, latest)


def after_run(hub: Hub, plan: Plan) -> None:
    settle_branches(hub, plan)
    # A close may have been killed after it was recorded.
    stale_files.sweep_closed(hub)
    if not task_queries.is_finished(hub, plan.id):
        return
    pinning.drop_unrecorded(hub, plan.repo, plan.id)
    if not landings.in_queue(hub, plan.repo, plan.onto):
        bench = Bench(plan.repo, plan.onto)
        # Its lander may be just winding up.
        bench.hold(wait=True)
        bench.remove()


def _landed_commit(hub: Hub, task: Task) -> str | None:
    attempt = task_queries.last_attempt(hub, task)
    landing = landings.get(hub, attempt.landing) if attempt and attempt.landing else None
    return landing.commit if landing and landing.landed_as else None


def _note_saved(hub: Hub, task: Task, refs: list[str]) -> None:
    if refs:
        states.record(
            hub, task.plan, task.id, "save", f"what no branch has of its work is at {', '.join(refs)}"
        )
