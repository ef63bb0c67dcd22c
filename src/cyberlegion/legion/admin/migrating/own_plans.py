"""Reads the plans of a hub of ours, from a snapshot. One under way stays, or two hubs would run it."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator

from cyberlegion.legion.admin.migrating.records import Report
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.landing import queries as landings
from cyberlegion.legion.tasks import archive, homes, presence, queries, states
from cyberlegion.legion.tasks.record import TAKEN, Plan, State, Task
from cyberlegion.legion.units import liveness
from cyberlegion.legion.units import queries as units


def read(copy: Hub, folder: str, report: Report) -> Iterator[archive.WholePlan]:
    for (plan_id,) in copy.rows("SELECT id FROM plans ORDER BY created_at"):
        try:
            plan = queries.plan(copy, plan_id)
            whole = plan and _at_rest(copy, folder, plan, report)
        except (ValueError, TypeError, sqlite3.OperationalError):
            report.skip(Hub(folder).path, "hub-corrupt", f"plan {plan_id} can't be read")
            continue
        if whole:
            yield whole


def _at_rest(copy: Hub, folder: str, plan: Plan, report: Report) -> archive.WholePlan | None:
    # Only its bells and its file's identity are looked at. It is never opened.
    source = Hub(folder)
    taken = [task for task in queries.of_plan(copy, plan.id) if task.state in TAKEN]
    if presence.has_runner(source, plan.id) or any(_is_alive(copy, task) for task in taken):
        why = (
            f"plan {plan.name} is under way, and stays in that hub; let it end or stop it there, then migrate"
        )
        report.skip(folder, "task-taken", why)
        return None
    for task in taken:
        if task.state is State.RUNNING:
            unit = units.get(copy, task.unit)
            states.release(copy, task, "its hub was merged into another")
            if unit and unit.worktree:
                states.keep_work(copy, task, unit.branch)
    # What is only a copy in the source is only a copy here.
    plan.home = homes.original_of(source, plan)
    return archive.take(copy, plan)


def _is_alive(copy: Hub, task: Task) -> bool:
    if task.state is State.LANDING:
        landing = landings.get(copy, queries.attempts(copy, task)[-1].landing or "")
        return bool(landing and landing.is_open)
    unit = units.get(copy, task.unit)
    return bool(unit and unit.process and not liveness.has_ended(unit))
