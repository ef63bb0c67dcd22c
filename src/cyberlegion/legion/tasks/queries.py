"""Reading plans, tasks, attempts and history. Nothing here reads a whole plan unless it is asked for."""

from __future__ import annotations

import json
from collections.abc import Collection
from dataclasses import fields
from typing import Any

from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.tasks.record import Attempt, Event, Outcome, Plan, Spec, State, Task


def plan(hub: Hub, plan_id: str) -> Plan | None:
    return next(iter(_plans(hub, "id = ?", plan_id)), None)


def plan_named(hub: Hub, repo: str, name: str) -> Plan | None:
    return next(iter(_plans(hub, "repo = ? AND name = ?", repo, name)), None)


def plans_of(hub: Hub, repo: str) -> list[Plan]:
    """Oldest first."""
    return _plans(hub, "repo = ?", repo)


def all_plans(hub: Hub) -> list[Plan]:
    """Oldest first. An older hub that we may only read has no such table."""
    return _plans(hub, "TRUE") if hub.value("SELECT 1 FROM sqlite_master WHERE name = 'plans'") else []


def is_finished(hub: Hub, plan_id: str) -> bool:
    sql = """SELECT 1 FROM tasks WHERE plan = ?
             AND state IN ('waiting', 'ready', 'running', 'landing', 'parked') LIMIT 1"""
    return not hub.value(sql, plan_id)


def get(hub: Hub, task_id: int) -> Task | None:
    return next(iter(_tasks(hub, "id = ?", task_id)), None)


def by_key(hub: Hub, plan_id: str, key: str) -> Task | None:
    return next(iter(_tasks(hub, "plan = ? AND key = ?", plan_id, key)), None)


def of_unit(hub: Hub, unit_id: str) -> list[Task]:
    """Those that it has now."""
    return _tasks(hub, "unit = ? AND attempt NOTNULL", unit_id)


def of_plan(hub: Hub, plan_id: str, states: Collection[State] = (), limit: int | None = None) -> list[Task]:
    """In the order in which they were added."""
    among = f" AND state IN ({', '.join('?' * len(states))})" if states else ""
    return _tasks(hub, f"plan = ?{among}", plan_id, *states, limit=limit)


def counts(hub: Hub, plan_id: str) -> dict[State, int]:
    rows = hub.rows("SELECT state, count(*) FROM tasks WHERE plan = ? GROUP BY state", plan_id)
    return {State(state): count for state, count in rows}


def dependencies(hub: Hub, task: Task) -> list[Task]:
    return _tasks(hub, "id IN (SELECT needs FROM task_needs WHERE task = ?)", task.id)


def dependants(hub: Hub, task: Task) -> list[Task]:
    return _tasks(hub, "id IN (SELECT task FROM task_needs WHERE needs = ?)", task.id)


def is_unblocked(hub: Hub, task_id: int) -> bool:
    sql = "SELECT 1 FROM task_needs JOIN tasks ON id = needs WHERE task = ? AND state != 'done' LIMIT 1"
    return not hub.value(sql, task_id)


def attempts(hub: Hub, task: Task) -> list[Attempt]:
    """Oldest first."""
    return _attempts(hub, "task = ?", task.id)


def attempts_of_plan(hub: Hub, plan_id: str) -> list[Attempt]:
    return _attempts(hub, "task IN (SELECT id FROM tasks WHERE plan = ?)", plan_id)


def edges(hub: Hub, plan_id: str) -> list[tuple[int, int]]:
    """The ids of each task and of one that it comes after."""
    sql = "SELECT task, needs FROM task_needs JOIN tasks ON id = task WHERE plan = ?"
    return [(task, needs) for task, needs in hub.rows(sql, plan_id)]


def last_run_event(hub: Hub, plan_id: str) -> Event | None:
    sql = "SELECT * FROM task_events WHERE plan = ? AND event IN ('run', 'end') ORDER BY seq DESC LIMIT 1"
    return next((Event(**_values(Event, row)) for row in hub.rows(sql, plan_id)), None)


def has_moved_since_run(hub: Hub, plan_id: str) -> bool:
    return bool(hub.value("SELECT task FROM task_events WHERE plan = ? ORDER BY seq DESC LIMIT 1", plan_id))


def last_event(hub: Hub, plan_id: str) -> int | None:
    """A number that grows with every move of the plan's tasks."""
    seq: int | None = hub.value("SELECT max(seq) FROM task_events WHERE plan = ?", plan_id)
    return seq


def last_attempt(hub: Hub, task: Task) -> Attempt | None:
    return next(iter(_attempts(hub, "id = (SELECT max(id) FROM attempts WHERE task = ?)", task.id)), None)


def attempt_of(hub: Hub, task: Task) -> Attempt:
    """The one that was under way when the task was read."""
    return _attempts(hub, "id = ?", task.attempt)[0]


def started_for(hub: Hub, unit_id: str) -> Task | None:
    """The task for which a runner started that unit, whoever has it now."""
    attempted = "SELECT task FROM attempts WHERE unit = ? AND claimant ISNULL"
    return next(iter(_tasks(hub, f"id IN ({attempted})", unit_id)), None)


def claimed(hub: Hub, plan_id: str) -> list[Task]:
    """Those that are running after a `task claim`."""
    by_hand = "(SELECT claimant FROM attempts WHERE attempts.id = attempt) NOTNULL"
    return _tasks(hub, f"plan = ? AND state = 'running' AND {by_hand}", plan_id)


def last_claimed(hub: Hub, plan_id: str, unit_id: str | None) -> list[Task]:
    """Those that this unit has by a claim, or with None that callers who are no units have.

    Without any, the one that it claimed last, so that ending it can be repeated.
    """
    for state in (State.RUNNING, State.LANDING):
        if held := _tasks(hub, "plan = ? AND state = ? AND +unit IS ?", plan_id, state, unit_id):
            return held
    latest = """SELECT task FROM attempts JOIN tasks ON tasks.id = task
                WHERE plan = ? AND attempts.unit IS ? ORDER BY attempts.id DESC LIMIT 1"""
    return _tasks(hub, f"id = ({latest})", plan_id, unit_id)


def unmet(hub: Hub, task: Task) -> list[tuple[str, State]]:
    """The keys and states of a few of the dependencies that it waits for, parked and cancelled ones first."""
    sql = """SELECT key, state FROM task_needs JOIN tasks ON id = needs WHERE task = ? AND state != 'done'
             ORDER BY state NOT IN ('parked', 'cancelled'), id LIMIT 4"""
    return [(key, State(state)) for key, state in hub.rows(sql, task.id)]


def history(hub: Hub, plan_id: str, task: Task | None = None) -> list[Event]:
    where, key = ("task = ?", task.id) if task else ("plan = ?", plan_id)
    rows = hub.rows(f"SELECT * FROM task_events WHERE {where} ORDER BY seq", key)
    return [Event(**_values(Event, row)) for row in rows]


def last_event_number(hub: Hub) -> int:
    return hub.value("SELECT max(seq) FROM task_events") or 0


def events_since(hub: Hub, plan_id: str, number: int) -> list[tuple[int, int, str, str | None]]:
    """The number, task, event and reason of each move since."""
    sql = """SELECT seq, task, event, why FROM task_events
             WHERE plan = ? AND seq > ? AND task NOTNULL ORDER BY seq"""
    return [tuple(row) for row in hub.rows(sql, plan_id, number)]


def _plans(hub: Hub, where: str, *parameters: object) -> list[Plan]:
    found = []
    for row in hub.rows(f"SELECT * FROM plans WHERE {where} ORDER BY created_at", *parameters):
        values = _values(Plan, row)
        values |= {"protect": json.loads(row["protect"]), "squash": bool(row["squash"])}
        values["written"] = json.loads(row["written"])
        found.append(Plan(**values))
    return found


def _tasks(hub: Hub, where: str, *parameters: object, limit: int | None = None) -> list[Task]:
    found = []
    for row in hub.rows(f"SELECT * FROM tasks WHERE {where} ORDER BY id LIMIT ?", *parameters, limit or -1):
        values = _values(Task, row)
        values |= {"spec": Spec(**json.loads(row["spec"])), "state": State(row["state"])}
        found.append(Task(**values))
    return found


def _attempts(hub: Hub, where: str, *parameters: object) -> list[Attempt]:
    found = []
    for row in hub.rows(f"SELECT * FROM attempts WHERE {where} ORDER BY id", *parameters):
        values = _values(Attempt, row)
        values["outcome"] = row["outcome"] and Outcome(row["outcome"])
        found.append(Attempt(**values))
    return found


def _values(record: type, row: Any) -> dict[str, Any]:
    return {each.name: row[each.name] for each in fields(record)}
