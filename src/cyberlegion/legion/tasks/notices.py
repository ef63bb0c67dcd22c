"""Telling whoever must act on a task: the owner that it is parked, its worker that it came back, and the
plan's maker that it waits to be claimed.

Each notice is stored in the transaction of its move, and withdrawn by the move that outdates it.
"""

from __future__ import annotations

from collections.abc import Sequence

from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.lifecycle import owners
from cyberlegion.legion.mail import notices
from cyberlegion.legion.tasks import queries, wording
from cyberlegion.legion.tasks.record import FINISHED, Plan, State, Task
from cyberlegion.legion.units import liveness
from cyberlegion.legion.units import queries as units
from cyberlegion.legion.units.record import Unit

_MOST_KEYS = 10


def owner_of(hub: Hub, plan: Plan) -> Unit:
    owner = units.get(hub, plan.owner)
    return owner if owner and owner.is_standing else owners.default(hub, plan.repo)


def of_move(hub: Hub, task: Task, former: State, *, tells: bool) -> None:
    if former in (State.READY, State.RUNNING, State.PARKED):
        notices.withdraw(hub, None, _topic(task))
    # The runner closes a worker in trouble, whose notice then waits for the task to be taken up again.
    if former is State.PARKED or task.state in FINISHED:
        workers = {attempt.unit for attempt in queries.attempts(hub, task) if not attempt.claimant}
        for unit in units.among(hub, filter(None, workers)):
            notices.withdraw(hub, unit, notices.TROUBLE)
    if former is State.READY and not queries.of_plan(hub, task.plan, [State.READY], limit=1):
        notices.withdraw(hub, None, _ready_topic(task.plan))
    if task.state is State.PARKED and tells:
        _of_parking(hub, _plan_of(hub, task), task)


def of_readiness(hub: Hub, tasks: Sequence[Task]) -> None:
    """One notice for those that no runner will start."""
    waiting = [task for task in tasks if not task.spec.has_launch]
    if not waiting:
        return
    plan, first = _plan_of(hub, waiting[0]), waiting[0]
    maker = units.get(hub, plan.made_by)
    reader = maker if maker and not liveness.has_ended(maker) else owner_of(hub, plan)
    keys = ", ".join(task.key for task in waiting[:_MOST_KEYS])
    if len(waiting) > _MOST_KEYS:
        keys += f" and {len(waiting) - _MOST_KEYS} more"
    lines = [f"No runner starts a task that has no launch. Take one: {wording.step('claim', plan, first)}"]
    if first.why:
        lines.append(f"Its last attempt failed: {wording.one_line(first.why)}")
    topic = _topic(first) if len(waiting) == 1 else _ready_topic(plan.id)
    _tell(hub, plan, reader, f"ready to be claimed in {plan.name}: {keys}", lines, topic)


def of_send_back(hub: Hub, plan: Plan, task: Task, todo: str, detail: str | None) -> None:
    """A claimant that is no unit has no mailbox, so the owner gets it."""
    attempt = queries.attempt_of(hub, task)
    lines = [
        f"Your work on task {task.key} did not land: {wording.one_line(task.why or '')}.",
        f"This is attempt {task.attempts} of {task.last_attempt}. To do: {todo}.",
    ]
    # Before the commands, which the brief gave too: a hook shows only a message's beginning.
    if detail:
        lines += ["What was found:", *wording.marked(detail)]
    lines += ["When that is done, run:", *wording.how_to_finish(hub, plan, task, attempt)]
    reader = units.get(hub, task.unit) or owner_of(hub, plan)
    _tell(hub, plan, reader, f"task {task.key} came back", lines, _topic(task))


def _of_parking(hub: Hub, plan: Plan, task: Task) -> None:
    lines = [
        f"Task {task.key} of the plan {plan.name} is parked, and the rest goes on. Why:",
        *wording.marked(wording.one_line(task.why or "")),
        f"See its attempts, and where its work is kept: {wording.step('show', plan, task)}",
        f"Try it again: {wording.step('retry', plan, task)}",
        f"Or give it up: {wording.step('cancel', plan, task)}",
    ]
    _tell(hub, plan, owner_of(hub, plan), f"task {task.key} of {plan.name} is parked", lines, _topic(task))


def _tell(hub: Hub, plan: Plan, reader: Unit, subject: str, lines: list[str], topic: str) -> None:
    owners.announce(hub, reader, subject, "\n".join(lines), folder=plan.repo, topic=topic)


def _topic(task: Task) -> str:
    return f"task {task.plan} {task.key}"


def _ready_topic(plan_id: str) -> str:
    return f"ready {plan_id}"


def _plan_of(hub: Hub, task: Task) -> Plan:
    plan = queries.plan(hub, task.plan)
    assert plan
    return plan
