"""The task board: seeing tasks, taking one, ending it, and a person's say in it. No runner is needed.

Each operation first settles its plan. A worker's KEY and plan are its own by default, and confined it has
no other.
"""

from __future__ import annotations

from collections.abc import Sequence

from cyberlegion.contract.errors import CodedError, command_line, quoted
from cyberlegion.contract.shape import Payload
from cyberlegion.contract.text import check_choice, check_count, check_filled, check_text, too_large
from cyberlegion.contract.times import instant
from cyberlegion.legion.actor import Actor, forbidden
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.landing import tending
from cyberlegion.legion.lifecycle import confinement
from cyberlegion.legion.operations.plans import find_plan
from cyberlegion.legion.tasks import (
    briefs,
    holding,
    homes,
    queries,
    settling,
    states,
    submitting,
    wording,
    work,
)
from cyberlegion.legion.tasks.record import TAKEN, Attempt, Outcome, Plan, State, Task
from cyberlegion.legion.units.record import Unit
from cyberlegion.legion.wake import lander_start

STATES = [state.value for state in State]
FIELDS = "key title state attempts unit why after commit branch"
IN_FULL = f"plan {FIELDS} summary brief history"
ENDED = "plan key state note"
_LONGEST_TEXT = 64 * 1024


def listed(
    actor: Actor, *, plan: str | None = None, state: Sequence[str] = (), limit: int | None = None
) -> tuple[str, list[Payload], int]:
    """The plan's name, its tasks in the order in which they were added, and their count."""
    among = [State(check_choice(each, "state", STATES) or "") for each in state]
    hub, limit = actor.hub, check_count(limit, "limit")
    found, own = _open(actor, plan)
    if own and actor.confined:
        tasks = [own] if own.state in among or not among else []
        return found.name, [_row(hub, task) for task in tasks], len(tasks)
    count = sum(n for each, n in queries.counts(hub, found.id).items() if each in among or not among)
    return found.name, [_row(hub, task) for task in queries.of_plan(hub, found.id, among, limit)], count


def show(actor: Actor, key: str | None = None, *, plan: str | None = None) -> Payload:
    hub = actor.hub
    found, task = _mine_or_named(actor, key, plan)
    history = [
        {"at": instant(each.at), "event": each.event, "why": each.why}
        for each in queries.history(hub, found.id, task)
    ]
    more = {"summary": task.summary, "brief": briefs.brief(hub, found, task), "history": history}
    return {"plan": found.name, **_row(hub, task), **more}


def claim(actor: Actor, key: str | None = None, *, plan: str | None = None) -> Payload:
    """Without a key, the first task that is ready."""
    hub, me = actor.hub, _me(actor)
    found, own = _open(actor, plan)
    homes.require_control(hub, found)
    if own and actor.confined:
        raise forbidden(f"claim a task, since it was started for {quoted(own.key)}")
    with hub.transaction():
        task = _by_key(hub, found, key) if key is not None else _next_ready(hub, found)
        if task.state is not State.READY:
            raise holding.unclaimable(hub, found, task)
        # Read under the lock, so that it has all that the task waited for.
        base = work.target_tip(found)
        states.claim(hub, task, me.id if me else None, base, claimant=me.handle if me else holding.NO_UNIT)
    brief = briefs.brief(hub, found, task)
    return {"plan": found.name, "key": task.key, "brief": brief, "base": base, "onto": found.onto}


def done(
    actor: Actor,
    key: str | None = None,
    *,
    plan: str | None = None,
    summary: str | None = None,
    branch: str | None = None,
) -> Payload:
    """It only submits: the task is done once its work has landed. Work that changes nothing raises."""
    _check_prose(summary=summary)
    check_filled(branch=branch and check_text(branch, "branch"))
    hub, me = actor.hub, _me(actor)
    found, task = _mine_or_named(actor, key, plan)
    homes.require_control(hub, found)
    if not _is_handed_in(hub, task, me):
        _require_running(hub, found, task, me, "handed in")
        branch = branch and branch.removeprefix("refs/heads/")
        if actor.confined and me and task.spec.changes:
            holding.require_own_work(hub, found, task, me, branch, actor.cwd)
        attempt = queries.attempt_of(hub, task)
        hub.check_writable()
        if not submitting.hand_in(hub, found, task, summary=summary, branch=branch, cwd=actor.cwd):
            _explain(hub, found, task, me, attempt)
    if task.state is State.DONE:
        note = "It is done."
    else:
        note = "Handed in, and done once it has landed. If it does not land, mail says what to do."
        if _waits_outside(hub, found, task):
            note += " From your sandbox it waits for a runner, or for any `task` command outside."
    return _ended(hub, found, task, note)


def stuck(actor: Actor, key: str | None = None, *, why: str, plan: str | None = None) -> Payload:
    """Park the task that the caller has. Its work is kept."""
    _check_prose(why=why)
    check_filled(why=why)
    hub, me = actor.hub, _me(actor)
    found, task = _mine_or_named(actor, key, plan)
    homes.require_control(hub, found)
    with hub.transaction():
        task = _by_key(hub, found, task.key)
        last = queries.last_attempt(hub, task)
        was_said = task.state is State.PARKED and last and last.outcome is Outcome.STUCK
        if not (was_said and holding.is_last_holder(hub, task, me)):
            _require_running(hub, found, task, me, "given up")
            if worktree := work.worktree_of(me):
                states.keep_work(hub, task, worktree.branch)
            states.park(hub, task, Outcome.STUCK, why)
    return _ended(hub, found, task, "Parked, and the owner has been told.")


def retry(actor: Actor, keys: Sequence[str], *, plan: str | None = None, note: str | None = None) -> Payload:
    """Each gets all its attempts again. Work that was only held goes straight back into the queue."""
    _check_prose(note=note)
    hub = actor.hub
    found, tasks = _named(actor, keys, plan, "retry")
    for task in tasks:
        if task.state in TAKEN | {State.DONE}:
            raise holding.wrong_state(hub, found, task, "retried")
    for task in tasks:
        is_retried = submitting.resubmit(hub, found, task, note) or states.retry(hub, task, note)
        if note and not is_retried:
            # An import, or an earlier retry, has taken it up already.
            states.leave_note(hub, [task], note)
    return _listing(hub, found, tasks)


def cancel(actor: Actor, keys: Sequence[str], *, plan: str | None = None, note: str | None = None) -> Payload:
    """All or none. Their landings are cancelled and their workers ended, and their work is kept."""
    _check_prose(note=note)
    hub, me = actor.hub, _me(actor)
    found, tasks = _named(actor, keys, plan, "cancel")
    why = note or (f"cancelled by {me.handle}" if me else "cancelled")
    with hub.transaction():
        tasks = [_by_key(hub, found, task.key) for task in tasks]
        for task in tasks:
            if task.state is State.DONE or not submitting.withdraw(hub, task, why):
                message = f"{quoted(task.key)} is done, or is just landing, so it is too late to cancel"
                raise CodedError("landing-closed", message, [wording.step("show", found, task)])
            states.cancel(hub, task, why)
    # Only this verb needs the runner's code.
    from cyberlegion.legion.running import stopping

    stopping.close_workers(hub, found, tasks)
    return _listing(hub, found, [_by_key(hub, found, task.key) for task in tasks])


def _me(actor: Actor) -> Unit | None:
    return confinement.caller(actor) if actor.confined else actor.find_me()


def _open(actor: Actor, name: str | None, held: Task | None = None) -> tuple[Plan, Task | None]:
    """The plan, settled, and the task in it for which a runner started the caller."""
    hub, me = actor.hub, _me(actor)
    own = queries.started_for(hub, me.id) if me else None
    plan = queries.plan(hub, mine.plan) if (mine := own or held) else None
    if plan is None or name not in (None, plan.name):
        if own and actor.confined:
            raise forbidden(f"use any plan but that of its own task, {quoted(own.key)}")
        plan, own = find_plan(actor, name), None
    if hub.is_writable():
        settling.settle(hub, plan)
        tending.tend(hub, plan.repo)
    return plan, own and queries.get(hub, own.id)


def _mine_or_named(actor: Actor, key: str | None, name: str | None) -> tuple[Plan, Task]:
    hub, me = actor.hub, _me(actor)
    held = [task for task in queries.of_unit(hub, me.id) if key in (None, task.key)] if me else []
    plan, own = _open(actor, name, held[0] if len(held) == 1 else None)
    if own and key in (None, own.key):
        return plan, own
    if own and actor.confined:
        raise forbidden(f"touch any task but its own, {quoted(own.key)}")
    if key is not None:
        return plan, _by_key(hub, plan, key)
    mine = queries.last_claimed(hub, plan.id, me.id if me else None)
    if len(mine) == 1:
        return plan, mine[0]
    cause = f"you have {', '.join(task.key for task in mine[:10])}" if mine else "you have claimed none"
    help = [command_line("cyberlegion task list --plan", plan.name)]
    raise CodedError("missing-argument", f"name the task with KEY; {cause}", help)


def _named(actor: Actor, keys: Sequence[str], name: str | None, verb: str) -> tuple[Plan, list[Task]]:
    if not keys:
        raise CodedError("missing-argument", f"name a task to {verb}")
    plan, own = _open(actor, name)
    homes.require_control(actor.hub, plan)
    if own and actor.confined:
        raise forbidden(f"{verb} a task; if it can't do its own, it says so with `task stuck`")
    if own:
        raise holding.no_say(plan, own, verb)
    return plan, [_by_key(actor.hub, plan, key) for key in dict.fromkeys(keys)]


def _by_key(hub: Hub, plan: Plan, key: str) -> Task:
    check_filled(key=check_text(key, "key"))
    if task := queries.by_key(hub, plan.id, key):
        return task
    help = [command_line("cyberlegion task list --plan", plan.name)]
    raise CodedError("task-not-found", f"the plan {quoted(plan.name)} has no task {quoted(key)}", help)


def _next_ready(hub: Hub, plan: Plan) -> Task:
    for task in queries.of_plan(hub, plan.id, [State.READY], limit=1):
        return task
    raise holding.none_ready(hub, plan)


def _waits_outside(hub: Hub, plan: Plan, task: Task) -> bool:
    is_queued = queries.attempt_of(hub, task).landing is not None
    return not is_queued or lander_start.is_out_of_reach(hub, plan.repo, plan.onto)


def _is_handed_in(hub: Hub, task: Task, me: Unit | None) -> bool:
    return task.state in (State.LANDING, State.DONE) and holding.is_last_holder(hub, task, me)


def _require_running(hub: Hub, plan: Plan, task: Task, me: Unit | None, act: str) -> None:
    if _is_handed_in(hub, task, me):
        raise holding.wrong_state(hub, plan, task, act)
    if not (task.state is State.RUNNING and holding.is_last_holder(hub, task, me)):
        raise holding.not_yours(hub, plan, task, me, act)


def _explain(hub: Hub, plan: Plan, task: Task, me: Unit | None, attempt: Attempt) -> None:
    """Raise why the attempt was not submitted, unless another call by the same caller has submitted it."""
    if _is_handed_in(hub, task, me):
        return
    ended = next(each for each in queries.attempts(hub, task) if each.id == attempt.id)
    if ended.outcome is not Outcome.NO_CHANGE:
        raise holding.not_yours(hub, plan, task, me, "handed in")
    if task.state is State.RUNNING and holding.is_last_holder(hub, task, me):
        now = f"make the change and run this again, as attempt {task.attempts} of {task.last_attempt}"
        help = [wording.step("done", plan, task), wording.step("stuck", plan, task, "--why", "TEXT")]
    else:
        now, help = f"the task is {task.state}, so stop work on it", [wording.step("show", plan, task)]
    message = f"the work on {quoted(task.key)} changes nothing, which used an attempt; {now}"
    raise CodedError("nothing-to-land", message, help, details={"key": task.key, "state": task.state.value})


def _check_prose(**texts: str | None) -> None:
    for name, text in texts.items():
        if text is not None and len(check_text(text, name).encode()) > _LONGEST_TEXT:
            raise too_large(f"the {name}", _LONGEST_TEXT)


def _ended(hub: Hub, plan: Plan, task: Task, note: str) -> Payload:
    last = queries.last_attempt(hub, task)
    if last and not last.claimant:
        note += " End your turn now."
    return {"plan": plan.name, "key": task.key, "state": task.state.value, "note": note}


def _listing(hub: Hub, plan: Plan, tasks: list[Task]) -> Payload:
    return {"plan": plan.name, "count": len(tasks), "tasks": [_row(hub, task) for task in tasks]}


def _row(hub: Hub, task: Task) -> Payload:
    return {
        "key": task.key,
        "title": task.spec.title,
        "state": task.state.value,
        "attempts": task.attempts,
        "unit": task.unit,
        "why": holding.why(hub, task),
        "after": task.spec.after,
        "commit": task.commit,
        "branch": task.branch,
    }
