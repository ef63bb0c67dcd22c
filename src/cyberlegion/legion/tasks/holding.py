"""Who has a task, and the words for a caller who does not.

A worker is a unit that a runner started for a task, and a claimant whoever ran `task claim`. Callers who
are no units can't be told apart, just as a subagent can't be told from its parent.
"""

from __future__ import annotations

from cyberlegion.contract.errors import CodedError, command_line, quoted
from cyberlegion.legion.access.model import READ
from cyberlegion.legion.actor import forbidden
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.tasks import queries, wording, work
from cyberlegion.legion.tasks.record import TAKEN, Plan, State, Task, default_target
from cyberlegion.legion.units import queries as units
from cyberlegion.legion.units.record import Unit

NO_UNIT = "someone who is no unit"


def name_of(hub: Hub, task: Task) -> str | None:
    """Of whoever made its latest attempt."""
    unit = units.get(hub, task.unit)
    return unit.handle if unit else task.unit


def is_last_holder(hub: Hub, task: Task, me: Unit | None) -> bool:
    return task.unit == (me.id if me else None) and queries.last_attempt(hub, task) is not None


def why(hub: Hub, task: Task) -> str | None:
    if task.why or task.state is not State.WAITING:
        return task.why
    keys = [key for key, _ in queries.unmet(hub, task)]
    return f"waits for {', '.join(keys[:3])}" + (" and more" if len(keys) > 3 else "")


def unclaimable(hub: Hub, plan: Plan, task: Task) -> CodedError:
    if task.state in TAKEN:
        step = wording.step("show", plan, task)
        if queries.counts(hub, plan.id).get(State.READY):
            step = command_line("cyberlegion task claim --plan", plan.name)
        return _taken(hub, plan, task, "", [step])
    return wrong_state(hub, plan, task, "claimed")


def none_ready(hub: Hub, plan: Plan) -> CodedError:
    counts = {state.value: count for state, count in queries.counts(hub, plan.id).items()}
    tally = ", ".join(f"{count} {state}" for state, count in counts.items())
    help = [command_line("cyberlegion task list --plan", plan.name)]
    message = f"no task of {quoted(plan.name)} is ready ({tally})"
    return CodedError("task-not-ready", message, help, details={"counts": counts})


def not_yours(hub: Hub, plan: Plan, task: Task, me: Unit | None, act: str) -> CodedError:
    unit_id = me.id if me else None
    had_it = [attempt for attempt in queries.attempts(hub, task) if attempt.unit == unit_id]
    if had_it and had_it[-1].outcome:
        last = had_it[-1]
        cause = f"your attempt at {quoted(task.key)} has ended ({wording.one_line(last.why or 'it landed')})"
        message = f"{cause}, and the task is {task.state}; stop work on it"
        if last.claimant is None:
            message += ", and end your turn"
        details = {"key": task.key, "state": task.state.value}
        return CodedError("task-taken", message, [wording.step("show", plan, task)], details=details)
    if task.state in TAKEN:
        return _taken(hub, plan, task, ", not by you", [wording.step("show", plan, task)])
    return wrong_state(hub, plan, task, act)


def wrong_state(hub: Hub, plan: Plan, task: Task, act: str) -> CodedError:
    reason = why(hub, task)
    state = f"{task.state} ({wording.one_line(reason)})" if reason else task.state
    verb = {State.READY: "claim", State.PARKED: "retry", State.CANCELLED: "retry"}.get(task.state, "show")
    message = f"{quoted(task.key)} is {state}, so it can't be {act}"
    details = {"key": task.key, "state": task.state.value}
    return CodedError("task-not-ready", message, [wording.step(verb, plan, task)], details=details)


def refuse_landing(hub: Hub, me: Unit | None, repo: str | None = None, onto: str | None = None) -> None:
    """`land add` would get a task's work past its own check. A lead that has a task may land elsewhere."""
    if me is None:
        return
    own = queries.started_for(hub, me.id)
    for task in [own] if own else queries.of_unit(hub, me.id):
        plan = queries.plan(hub, task.plan)
        assert plan
        if me.spawned or own or (task.state is State.RUNNING and (plan.repo, plan.onto) == (repo, onto)):
            message = f"you work on the task {quoted(task.key)}, whose work lands only through `task done`"
            raise CodedError("task-taken", message, [wording.step("done", plan, task)])


def require_own_work(hub: Hub, plan: Plan, task: Task, me: Unit, branch: str | None, cwd: str) -> None:
    """As with `land add`, a confined caller submits only what it or a descendant made.

    A lead has no branch of ours. It may put any on the plan's own target, which a person has yet to take.
    """
    if (me.access or {}).get("level") == READ:
        raise forbidden("hand in changes with read access; say so with `task stuck`")
    branches = [unit.branch for unit in (me, *units.descendants(hub, me.id)) if unit.worktree]
    if me.spawned:
        if (branch or (me.branch if me.worktree else None)) not in branches:
            raise forbidden("hand in any branch but its own or a descendant's")
    elif plan.onto != default_target(plan.name):
        branch = branch or work.branch_at(cwd)
        if branch and branch not in (plan.onto, *branches) and not work.made_for(hub, plan, task, branch):
            fix = "it is not a descendant's, nor in a worktree made since the claim"
            raise forbidden(f"land {quoted(branch)} on {quoted(plan.onto)}: {fix}")


def no_say(plan: Plan, own: Task, verb: str) -> CodedError:
    """A worker that cancelled its task would make the plan succeed, and one that retried it never end."""
    message = f"you were started for {quoted(own.key)}, and only a person or a lead can {verb} a task"
    return CodedError("task-taken", message, [wording.step("stuck", plan, own, "--why", "TEXT")])


def _taken(hub: Hub, plan: Plan, task: Task, more: str, help: list[str]) -> CodedError:
    message = f"{quoted(task.key)} is taken by {name_of(hub, task) or NO_UNIT}{more}"
    details = {"key": task.key, "state": task.state.value, "unit": task.unit}
    return CodedError("task-taken", message, help, details=details)
