"""Handing a task's work to the landing queue, and taking it out again. Nothing here asks who the caller is.

A task and its entry move in one transaction, so neither is ever without the other. The entry is quiet:
`settling` follows it.
"""

from __future__ import annotations

from collections.abc import Callable

from cyberlegion.contract.errors import CodedError
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.hub.ids import mint
from cyberlegion.legion.hub.locks import Lock
from cyberlegion.legion.landing import pinning, submitting
from cyberlegion.legion.landing import queries as landings
from cyberlegion.legion.landing import states as landing_states
from cyberlegion.legion.landing.record import Checks, Landing
from cyberlegion.legion.landing.record import State as Entry
from cyberlegion.legion.tasks import notices, queries, states, work
from cyberlegion.legion.tasks.record import Attempt, Outcome, Plan, State, Task
from cyberlegion.legion.units import liveness
from cyberlegion.legion.units import queries as units
from cyberlegion.legion.wake import detaching
from cyberlegion.mux.git import in_full

NO_CHANGE = "nothing was changed"


def hand_in(
    hub: Hub,
    plan: Plan,
    task: Task,
    *,
    summary: str | None = None,
    branch: str | None = None,
    cwd: str | None = None,
) -> bool:
    """Submit the attempt under way. False if that failed the attempt, or came too late.

    Work that can't be committed is an error while its worker can still mend that, and uses no attempt.
    """
    if task.state is not State.RUNNING:
        return False
    if not task.spec.changes and not task.spec.check:
        return states.finish(hub, task, None, summary)
    try:
        found = _work(hub, plan, task, branch, cwd)
    except CodedError as error:
        if _is_sandboxed(hub, error) and _is_own_worktree(hub, task, branch):
            return states.submit(hub, task, None, summary, task.branch)
        if error.code not in ("worktree-dirty", "nothing-to-land") or keeps_worker(hub, task):
            raise
        states.fail(hub, task, Outcome.UNCOMMITTED, error.message)
        return False
    if found is None:
        states.fail(hub, task, Outcome.NO_CHANGE, NO_CHANGE, same_worker=keeps_worker(hub, task))
        return False
    landing = _draft(plan, task, queries.attempt_of(hub, task), found.commit, summary)
    return _enqueue(hub, plan, landing, lambda: states.submit(hub, task, landing.id, summary, found.branch))


def finish_hand_in(hub: Hub, plan: Plan, task: Task) -> None:
    """For a task that was handed in from a sandbox where git can't commit."""
    with Lock(hub, states.BELL, "hand-in") as lock:
        # Two at once would trip over git's locks.
        lock.hold(wait=True)
        attempt = queries.attempt_of(hub, task)
        if attempt.landing or attempt.ended_at:
            return
        try:
            _submit_from_outside(hub, plan, task)
        except CodedError as error:
            if error.code.startswith("hub-"):
                raise
            # A lander that failed to start leaves the entry queued.
            if not (_is_sandboxed(hub, error) or queries.attempt_of(hub, task).landing):
                send_back(hub, plan, task, Outcome.UNCOMMITTED, in_full(error), "mend that")


def _submit_from_outside(hub: Hub, plan: Plan, task: Task) -> None:
    found = _work(hub, plan, task, None, None)
    if found is None:
        send_back(hub, plan, task, Outcome.NO_CHANGE, NO_CHANGE, "make the change that the task asks for")
        return
    landing = _draft(plan, task, queries.attempt_of(hub, task), found.commit, task.summary)
    _enqueue(hub, plan, landing, lambda: states.name_landing(hub, task, landing.id, found.branch))


def resubmit(hub: Hub, plan: Plan, task: Task, note: str | None) -> bool:
    """Queue the very commit that was held until the task was parked. False if there is none."""
    attempt = queries.last_attempt(hub, task)
    if not (task.state is State.PARKED and attempt and attempt.outcome is Outcome.HELD and attempt.landing):
        return False
    held = landings.get(hub, attempt.landing)
    if not (held and work.git_of(plan).commit_of(held.commit)):
        return False
    landing = _draft(plan, task, attempt, held.commit, task.summary)
    if not _enqueue(hub, plan, landing, lambda: states.resubmit(hub, task, landing.id, note)):
        return False
    pinning.drop([held])
    return True


def renew(hub: Hub, plan: Plan, task: Task, held: Landing) -> bool:
    """Queue held work again if the plan's check or set-up has changed since, as when a typo is mended."""
    if held.checks == _checks(plan, task):
        return False
    # The caller's plan may be older than the entry.
    plan = queries.plan(hub, plan.id) or plan
    if held.checks == _checks(plan, task):
        return False
    landing = _draft(plan, task, queries.attempt_of(hub, task), held.commit, task.summary)

    def swap() -> bool:
        latest = landings.get(hub, held.id)
        if not (latest and latest.state is Entry.HELD and states.requeue(hub, task, held.id, landing.id)):
            return False
        return landing_states.cancel(hub, latest, f"replaced by {landing.id}, which has the plan's new check")

    if _enqueue(hub, plan, landing, swap):
        pinning.drop([held])
    return True


def withdraw(hub: Hub, task: Task, why: str) -> bool:
    """Cancel its entry, in the caller's transaction. False if the work has landed, or is just doing so."""
    landing_id = queries.attempt_of(hub, task).landing if task.attempt else None
    landing = landings.get(hub, landing_id) if landing_id else None
    if landing and landing_states.cancel(hub, landing, why):
        hub.after_commit(lambda: pinning.release(landing, why))
    return not (landing and landing.landed_as)


def send_back(
    hub: Hub, plan: Plan, task: Task, outcome: Outcome, why: str, todo: str, detail: str | None = None
) -> None:
    """Fail the attempt, and tell its worker if that gets the next one."""
    with hub.transaction():
        failed = states.fail(hub, task, outcome, why, detail, same_worker=keeps_worker(hub, task))
        if failed and task.state is State.RUNNING:
            notices.of_send_back(hub, plan, task, todo, detail)


def keeps_worker(hub: Hub, task: Task) -> bool:
    """Whether whoever has the task can be given it back. A runner's command is run afresh instead."""
    attempt = queries.attempt_of(hub, task)
    if attempt.unit is None:
        return True
    unit = units.get(hub, attempt.unit)
    if unit is None or liveness.has_ended(unit):
        return False
    return bool(attempt.claimant) or not task.spec.command


def _work(hub: Hub, plan: Plan, task: Task, branch: str | None, cwd: str | None) -> work.Work | None:
    """None if it changes nothing, and should. Where it should not, only its check goes through the queue."""
    if not task.spec.changes:
        return work.Work(work.target_tip(plan), None)
    found = work.find(hub, plan, task, branch, cwd)
    return None if work.is_empty(plan, found) else found


def _is_sandboxed(hub: Hub, error: CodedError) -> bool:
    return error.code == "sandbox-denied" and detaching.is_sandboxed(hub)


def _is_own_worktree(hub: Hub, task: Task, branch: str | None) -> bool:
    worktree = work.worktree_of(units.get(hub, task.unit))
    return worktree is not None and branch in (None, worktree.branch)


def _checks(plan: Plan, task: Task) -> Checks:
    shared = plan.check if task.spec.changes else None
    return Checks(shared, plan.setup if shared or task.spec.check else None, plan.timeout)


def _draft(plan: Plan, task: Task, attempt: Attempt, commit: str, summary: str | None) -> Landing:
    said = f"{summary.strip()}\n\n" if summary and summary.strip() else ""
    return Landing(
        mint(),
        plan.repo,
        plan.onto,
        f"{plan.name}:{task.key}",
        commit,
        _checks(plan, task),
        f"{task.spec.title}\n\n{said}Task {task.key} of the plan {plan.name}\n",
        own_check=task.spec.check,
        squash=plan.squash,
        protect=plan.protect,
        # An author's entries replace each other, and a claimant may have several tasks.
        author=None if attempt.claimant else attempt.unit,
        submitter=attempt.unit,
        quiet=True,
    )


def _enqueue(hub: Hub, plan: Plan, landing: Landing, move: Callable[[], bool]) -> bool:
    submitting.pin(hub, [landing], plan.id)
    try:
        with hub.transaction():
            if moved := move():
                submitting.enqueue(hub, [landing])
    finally:
        if not landings.get(hub, landing.id):
            pinning.drop([landing])
    return moved
