"""What a plan needs of a person now, each with the command that deals with it. The most pressing is first."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from cyberlegion.contract.errors import command_line
from cyberlegion.legion.approvals import queries as approvals
from cyberlegion.legion.approvals.record import shortened
from cyberlegion.legion.harnesses.failures import Cause
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.landing import queries as landings
from cyberlegion.legion.landing.record import State as LandingState
from cyberlegion.legion.tasks import presence, queries
from cyberlegion.legion.tasks.record import TAKEN, Plan, State, Task
from cyberlegion.legion.units import liveness, outstanding
from cyberlegion.legion.units import queries as units
from cyberlegion.legion.units.record import Status, Unit

_FIXES = {Cause.LOGIN: "log in to {} again", Cause.BILLING: "add credit for {}"}
_NAMED = 3
_CALL = 80


@dataclass(frozen=True)
class Need:
    kind: str
    task: str | None
    what: str
    command: str


def of_plan(hub: Hub, plan: Plan, tasks: Sequence[Task], lost: Sequence[Task]) -> list[Need]:
    """`lost` are the done tasks whose work the target lacks."""
    found = []
    if lost:
        what = f"{plan.onto} no longer holds the work of {names(lost)}, which had landed"
        found.append(Need("lost", None, what, command_line("git show", lost[0].commit or "")))
    for task in tasks:
        if task.state in TAKEN:
            found += _under_way(hub, task)
    found += _runner(hub, plan, tasks)
    return found + list(_standing_still(hub, plan, tasks))


def names(tasks: Sequence[Task]) -> str:
    more = f" and {len(tasks) - _NAMED} more" if len(tasks) > _NAMED else ""
    return ", ".join(task.key for task in tasks[:_NAMED]) + more


def _under_way(hub: Hub, task: Task) -> Iterator[Need]:
    if task.state is State.LANDING:
        landing = landings.get(hub, queries.attempts(hub, task)[-1].landing or "")
        if landing and landing.state is LandingState.HELD:
            show = command_line("cyberlegion land show", landing.id)
            yield Need("held", task.key, f"its landing is held: {landing.why}", show)
    unit = units.get(hub, task.unit)
    if unit and not liveness.has_ended(unit):
        yield from _of_worker(hub, task, unit)


def _of_worker(hub: Hub, task: Task, unit: Unit) -> Iterator[Need]:
    asked = [each for each in approvals.open_ones(hub, unit.id) if approvals.is_awaited(hub, each)]
    for each in asked:
        what = f"asks to use {each.call.tool}: {shortened(each.call.input, _CALL)}"
        yield Need("approval", task.key, what, command_line("cyberlegion approval show", each.id))
    if unit.status is Status.BLOCKED and not asked:
        what = f"{unit.harness} waits at a dialog; answer it"
        yield Need("dialog", task.key, what, command_line("cyberlegion unit focus", unit.id))
    elif outstanding.is_stuck(unit) and (facts := unit.trouble_facts) and facts["cause"] in _FIXES:
        what = _FIXES[facts["cause"]].format(unit.harness) + ", then wake it"
        yield Need("login", task.key, what, command_line("cyberlegion unit nudge", unit.id))


def _runner(hub: Hub, plan: Plan, tasks: Sequence[Task]) -> Iterator[Need]:
    if presence.has_runner(hub, plan.id) or not (left := presence.work_for_a_runner(tasks)):
        return
    what = f"{presence.why_none(hub, plan.id)}; left to run: {names(left)}"
    yield Need("no-runner", None, what, command_line("cyberlegion run --plan", plan.name))


def _standing_still(hub: Hub, plan: Plan, tasks: Sequence[Task]) -> Iterator[Need]:
    """A task that only waits behind another is named with that one."""
    waiting = {task.id: task for task in tasks if task.state is State.WAITING}
    dependants = defaultdict(list)
    for task_id, needed in queries.edges(hub, plan.id) if waiting else []:
        if task_id in waiting:
            dependants[needed].append(task_id)

    def need(kind: str, task: Task, what: str, verb: str) -> Need:
        if behind := [waiting[each] for each in _reached(task.id, dependants)]:
            what += f", and holds up {names(behind)}"
        if kind == "parked":
            what += f": {task.why}"
        command = command_line(f"cyberlegion task {verb}", task.key, "--plan", plan.name)
        return Need(kind, task.key, what, command)

    for task in tasks:
        if task.state is State.PARKED:
            yield need("parked", task, "parked", "retry")
    for task in tasks:
        if task.state is State.CANCELLED and dependants.get(task.id):
            yield need("cancelled", task, "cancelled", "retry")
        elif task.state is State.READY and not task.spec.has_launch:
            yield need("unclaimed", task, "waits to be claimed", "claim")


def _reached(start: int, dependants: dict[int, list[int]]) -> list[int]:
    """It takes `dependants` apart, so that a long chain is walked once, behind the first task to reach it."""
    found: set[int] = set()
    pending = [start]
    while pending:
        for each in dependants.pop(pending.pop(), []):
            found.add(each)
            pending.append(each)
    return sorted(found)
