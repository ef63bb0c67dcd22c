"""What is wrong with the hub's plans, which can go, and what the others still need."""

from __future__ import annotations

import json
from collections.abc import Iterator

from cyberlegion.contract.errors import CodedError, command_line, quoted
from cyberlegion.legion.admin.landings import Finding
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.hub.turns import Turns
from cyberlegion.legion.landing import queries as landings
from cyberlegion.legion.tasks import archive, homes, landed, needs, presence, queries
from cyberlegion.legion.tasks.record import TAKEN, Plan, State, Task
from cyberlegion.legion.units import liveness
from cyberlegion.legion.units import queries as units


def problems(hub: Hub) -> Iterator[Finding]:
    for plan in queries.all_plans(hub):
        if homes.original_of(hub, plan):
            continue
        tasks = queries.of_plan(hub, plan.id)
        if not presence.has_runner(hub, plan.id):
            yield from _unattended(hub, plan, tasks)
        yield from _disagreements(hub, plan, tasks)


def collect(hub: Hub, cutoff: int, *, apply: bool) -> list[str]:
    """The ids of the plans that were deleted, or without `apply` would be."""
    old = [plan for plan in queries.all_plans(hub) if _is_spent(hub, plan, cutoff)]
    if not apply:
        return [plan.id for plan in old]
    gone = []

    def forget(plan: Plan) -> None:
        # It may have got a task, or had one retried, since.
        if _is_spent(hub, plan, cutoff):
            archive.forget(hub, plan)
            gone.append(plan.id)

    if old:
        Turns(hub).run(old, forget)
    archive.sweep(hub)
    return gone


def needed_by_others(hub: Hub, plan_ids: list[str]) -> set[str]:
    """The ids of the units and landings to which any plan but these refers."""
    others = "id NOT IN (SELECT value FROM json_each(?1))"
    sql = f"""SELECT made_by, owner FROM plans WHERE {others}
        UNION ALL SELECT attempts.unit, landing FROM attempts JOIN tasks ON tasks.id = task
        WHERE plan IN (SELECT id FROM plans WHERE {others})"""
    return {each for row in hub.rows(sql, json.dumps(plan_ids)) for each in row if each}


def _is_spent(hub: Hub, plan: Plan, cutoff: int) -> bool:
    last = hub.value("SELECT at FROM task_events WHERE plan = ? ORDER BY seq DESC LIMIT 1", plan.id)
    if (last or plan.created_at) > cutoff:
        return False
    return queries.is_finished(hub, plan.id) and not presence.has_runner(hub, plan.id)


def _unattended(hub: Hub, plan: Plan, tasks: list[Task]) -> Iterator[Finding]:
    """What a runner would have seen to."""
    run = _command(plan, "run")
    if presence.has_open_run(hub, plan.id) and not queries.is_finished(hub, plan.id):
        yield "no-runner", f"the runner of {_name(plan)} died before it was finished", run
    for task in tasks:
        if task.state in TAKEN and (gone := _gone(hub, task)):
            yield "orphaned-task", f"task {task.key} of {_name(plan)} is {task.state}, and {gone}", run


def _gone(hub: Hub, task: Task) -> str | None:
    if task.state is State.LANDING:
        landing = landings.get(hub, queries.attempts(hub, task)[-1].landing or "")
        return None if landing else "its landing is gone"
    unit = units.get(hub, task.unit)
    return "its unit is gone" if task.unit and (unit is None or liveness.has_ended(unit)) else None


def _disagreements(hub: Hub, plan: Plan, tasks: list[Task]) -> Iterator[Finding]:
    """A finished plan whose branch or repository was deleted has been taken, or given up."""
    is_finished = queries.is_finished(hub, plan.id)
    try:
        work = landed.Work(plan)
        if is_finished and work.tip is None:
            return
        missing = work.missing([task.commit for task in tasks if task.commit])
    except CodedError as error:
        if not (is_finished and error.code == "not-a-repository"):
            what = f"{_name(plan)} can't be compared with git: {error.message}"
            yield "task-mismatch", what, command_line("git -C", plan.repo, "fsck")
        return
    if lost := [task for task in tasks if task.commit in missing]:
        what = (
            f"{_name(plan)} has {needs.names(lost)} as done, but {quoted(plan.onto)} no longer has the work"
        )
        yield "task-mismatch", what, _command(plan, "task report")


def _name(plan: Plan) -> str:
    return f"plan {quoted(plan.name)} in {plan.repo}"


def _command(plan: Plan, verbs: str) -> str:
    return command_line(f"cyberlegion {verbs} --plan", plan.name)
