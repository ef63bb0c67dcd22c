"""A plan as a whole: carried from one hub to another, or erased. No task changes its state here."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from itertools import count
from typing import Any

from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.hub.turns import Turns
from cyberlegion.legion.tasks import queries
from cyberlegion.legion.tasks.record import Plan
from cyberlegion.legion.units import copies

Rows = list[dict[str, Any]]

_OF_PLAN = "task IN (SELECT id FROM tasks WHERE plan = ?)"


@dataclass
class WholePlan:
    """`plan.home` is None if the hub that gets it is to control it."""

    plan: Plan
    tasks: Rows
    needs: Rows
    attempts: Rows
    events: Rows


def take(hub: Hub, plan: Plan) -> WholePlan:
    def rows(source: str) -> Rows:
        return [dict(row) for row in hub.rows(f"SELECT * FROM {source}", plan.id)]

    return WholePlan(
        plan,
        rows("tasks WHERE plan = ? ORDER BY id"),
        rows(f"task_needs WHERE {_OF_PLAN}"),
        rows(f"attempts WHERE {_OF_PLAN} ORDER BY id"),
        rows("task_events WHERE plan = ? ORDER BY seq"),
    )


def put(hub: Hub, whole: WholePlan, unit_ids: Mapping[str | None, str]) -> bool:
    """False if it is here already. If another has its name, it gets a new one.

    `unit_ids` leads from the ids that its units had to those that they have here.
    """
    plan = whole.plan
    with hub.transaction():
        if queries.plan(hub, plan.id):
            return False
        name, numbers = plan.name, count(2)
        while queries.plan_named(hub, plan.repo, plan.name):
            plan.name = f"{name}-{next(numbers)}"
        plan.home = plan.home or copies.home(hub)
        plan.made_by, plan.owner = unit_ids.get(plan.made_by), unit_ids.get(plan.owner)
        # Row ids are each hub's own, so these move past all that this one has given out.
        tasks, attempts = _last_id(hub, "tasks"), _last_id(hub, "attempts")

        def insert(table: str, rows: Rows, **shifts: int) -> None:
            for row in rows:
                row.pop("seq", None)
                row |= {name: row[name] + shift for name, shift in shifts.items() if row[name] is not None}
                if "unit" in row:
                    row["unit"] = unit_ids.get(row["unit"])
                names, marks = ", ".join(f'"{name}"' for name in row), ", ".join("?" * len(row))
                hub.change(f"INSERT INTO {table} ({names}) VALUES ({marks})", *row.values())

        columns = asdict(plan).items()
        insert(
            "plans", [{name: json.dumps(it) if isinstance(it, list | dict) else it for name, it in columns}]
        )
        insert("tasks", whole.tasks, id=tasks, attempt=attempts)
        insert("task_needs", whole.needs, task=tasks, needs=tasks)
        insert("attempts", whole.attempts, id=attempts, task=tasks)
        insert("task_events", whole.events, task=tasks)
    return True


def forget(hub: Hub, plan: Plan) -> None:
    """From here on nobody can find its tasks, which `sweep` then deletes."""
    hub.change("DELETE FROM plans WHERE id = ?", plan.id)
    hub.change("DELETE FROM task_events WHERE plan = ? AND task ISNULL", plan.id)


def sweep(hub: Hub) -> None:
    """Delete the tasks of forgotten plans, in short transactions."""

    def erase(task_id: int) -> int:
        rows = len(hub.change("DELETE FROM tasks WHERE id = ? RETURNING 1", task_id))
        for table in ("task_needs", "attempts", "task_events"):
            rows += len(hub.change(f"DELETE FROM {table} WHERE task = ? RETURNING 1", task_id))
        return rows

    if rows := hub.rows("SELECT id FROM tasks WHERE plan NOT IN (SELECT id FROM plans)"):
        Turns(hub).run([task_id for (task_id,) in rows], erase)


def _last_id(hub: Hub, table: str) -> int:
    return hub.value("SELECT seq FROM sqlite_sequence WHERE name = ?", table) or 0
