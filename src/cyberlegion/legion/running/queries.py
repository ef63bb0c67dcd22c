"""What a runner reads in each round. Only `units_ever` and `tokens` read a whole plan."""

from __future__ import annotations

import json
from collections.abc import Collection

from cyberlegion.legion import harnesses
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.running import rules
from cyberlegion.legion.tasks import queries
from cyberlegion.legion.tasks.record import Plan, Task
from cyberlegion.legion.units.record import Unit

_OPEN = "status IN ('starting', 'active', 'idle', 'working', 'blocked', 'exited')"
_HARNESS = f"""iif(json_extract(spec, '$.command') NOTNULL, '{harnesses.SCRIPT}',
                   json_extract(spec, '$.recipe.harness'))"""


def open_units(hub: Hub, plan: Plan) -> list[Unit]:
    """Those that the plan's runners started, and have yet to close."""
    return [Unit(row) for row in hub.rows(f"SELECT * FROM units WHERE plan = ? AND {_OPEN}", plan.id)]


def task_of(hub: Hub, unit_id: str) -> Task | None:
    """The task that the unit was started for, whoever has it now."""
    task_id = hub.value("SELECT task FROM attempts WHERE unit = ? ORDER BY id LIMIT 1", unit_id)
    return queries.get(hub, task_id) if task_id else None


def next_to_start(hub: Hub, plan: Plan, apart_from: Collection[int], not_on: Collection[str]) -> Task | None:
    """The first ready task that has a launch, on a harness other than those."""
    sql = f"""SELECT id FROM tasks WHERE plan = ? AND state = 'ready'
              AND id NOT IN (SELECT value FROM json_each(?))
              AND {_HARNESS} NOTNULL AND {_HARNESS} NOT IN (SELECT value FROM json_each(?))
              ORDER BY id LIMIT 1"""
    task_id = hub.value(sql, plan.id, json.dumps(list(apart_from)), json.dumps(list(not_on)))
    return queries.get(hub, task_id) if task_id else None


def held(hub: Hub, plan: Plan) -> set[int]:
    """The ids of the tasks whose landings are held."""
    return _with_landing(hub, plan, "held")


def being_checked(hub: Hub, plan: Plan) -> list[Task]:
    return [task for task_id in _with_landing(hub, plan, "checking") if (task := queries.get(hub, task_id))]


def _with_landing(hub: Hub, plan: Plan, state: str) -> set[int]:
    sql = """SELECT tasks.id FROM tasks JOIN attempts ON attempts.id = attempt
             JOIN landings ON landings.id = landing
             WHERE plan = ? AND tasks.state = 'landing' AND landings.state = ?"""
    return {row[0] for row in hub.rows(sql, plan.id, state)}


def has_suspect(hub: Hub, task_ids: Collection[int]) -> bool:
    """Whether one of them has had all its free losses, since a person last gave it its attempts."""
    sql = """SELECT 1 FROM tasks JOIN attempts ON attempts.task = tasks.id
             JOIN units ON units.id = attempts.unit
             WHERE tasks.id IN (SELECT value FROM json_each(?)) AND outcome = 'stopped'
             AND exit_cause IN (?, ?) AND number > last_attempt - json_extract(spec, '$.attempts')
             GROUP BY tasks.id HAVING count(*) >= ?"""
    return bool(hub.value(sql, json.dumps(list(task_ids)), *rules.LOSSES, rules.FREE_LOSSES))


def units_ever(hub: Hub, plan: Plan, task: Task | None = None) -> list[tuple[int, Unit]]:
    """Each unit that was started for the plan or that task, with its task's id. Oldest first."""
    where, key = ("attempts.task = ?", task.id) if task else ("1 = ?", 1)
    sql = f"""SELECT attempts.task AS task_id, units.* FROM units JOIN attempts ON attempts.unit = units.id
              WHERE units.plan = ? AND {where} GROUP BY units.id ORDER BY min(attempts.id)"""
    return [(row["task_id"], Unit(row)) for row in hub.rows(sql, plan.id, key)]


def tokens(hub: Hub, plan: Plan) -> int:
    """The input and output of the plan's units and their descendants, as last counted."""
    sql = """WITH RECURSIVE tree(id) AS (
                 SELECT id FROM units WHERE plan = ?
                 UNION SELECT units.id FROM units JOIN tree ON spawned_by = tree.id
             ) SELECT total(json_extract(usage, '$[0]')) + total(json_extract(usage, '$[2]'))
             FROM units JOIN tree USING (id)"""
    return int(hub.value(sql, plan.id) or 0)
