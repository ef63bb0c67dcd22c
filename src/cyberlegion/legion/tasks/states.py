"""A task's state: the one table of its moves, the one writer, and all that follows a move.

A worker, the runner, a lander and a person may all act on a task at once. Each event reads the task
again under the write lock, and returns False if it came too late: the state allows no such move, or the
attempt that the caller read is no longer the one under way. So a claim has one winner, and a replaced
worker finishes nothing. Each event brings the `Task` that it is given up to date.

An attempt is counted when it is claimed, and given back only by `release`. Every move is a line of the
plan's history. `done` makes ready whatever waited only for it. Whoever listens at `BELL` is rung once
the move has committed.
"""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict

from cyberlegion.contract.times import now
from cyberlegion.legion.hub import bells
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.tasks import queries
from cyberlegion.legion.tasks.record import FINISHED, TAKEN, Outcome, Plan, Spec, State, Task
from cyberlegion.legion.units import copies

_UNSTARTED = frozenset({State.WAITING, State.READY})

# event: (the states that it moves from, those that it moves to)
MOVES: dict[str, tuple[frozenset[State] | set[State], frozenset[State] | set[State]]] = {
    "change": (_UNSTARTED | {State.PARKED}, _UNSTARTED),
    "unblock": ({State.WAITING}, {State.READY}),
    "claim": ({State.READY}, {State.RUNNING}),
    "submit": ({State.RUNNING}, {State.LANDING}),
    "finish": (TAKEN, {State.DONE}),
    "send_back": (TAKEN, {State.RUNNING}),
    "fail": (TAKEN, {State.READY}),
    "release": (TAKEN, {State.READY}),
    "park": (TAKEN | {State.READY}, {State.PARKED}),
    "retry": ({State.PARKED, State.CANCELLED}, _UNSTARTED),
    "cancel": (set(State) - FINISHED, {State.CANCELLED}),
}

# The folder among the bells where runners and waiters listen.
BELL = "tasks"


# A plan's making. The caller holds one transaction around a whole import.


def add_plan(hub: Hub, plan: Plan) -> None:
    plan.created_at, plan.home = now(), copies.home(hub)
    _insert(hub, "plans", asdict(plan))


def change_plan(hub: Hub, plan: Plan) -> None:
    _update(hub, "plans", plan.id, asdict(plan))


def put(hub: Hub, plan: Plan, specs: dict[str, Spec]) -> None:
    """Add these tasks, or change those that are there. Each `after` must name a task, here or in the hub.

    There may be 10,000 under the write lock, so each takes few statements, and the bell rings once.
    """
    rows = hub.rows("SELECT key, id, state, attempts FROM tasks WHERE plan = ?", plan.id)
    there, at = {row["key"]: row for row in rows}, now()
    done = {key for key, row in there.items() if row["state"] == State.DONE}
    ids = {key: row["id"] for key, row in there.items()}
    for key, spec in specs.items():
        state = State.READY if done.issuperset(spec.after) else State.WAITING
        columns = (state.value, at, json.dumps(vars(spec)))
        if row := there.get(key):
            assert row["state"] in MOVES["change"][0], f"a task that is {row['state']} can't change"
            sql = """UPDATE tasks SET state = ?, state_at = ?, spec = ?, last_attempt = ?, why = NULL
                     WHERE id = ?"""
            hub.rows(sql, *columns, row["attempts"] + spec.attempts, row["id"])
            hub.rows("DELETE FROM task_needs WHERE task = ?", row["id"])
        else:
            sql = """INSERT INTO tasks (state, state_at, spec, last_attempt, plan, key)
                     VALUES (?, ?, ?, ?, ?, ?) RETURNING id"""
            ids[key] = hub.value(sql, *columns, spec.attempts, plan.id, key)
    for key, spec in specs.items():
        for each in spec.after:
            hub.rows("INSERT OR IGNORE INTO task_needs VALUES (?, ?)", ids[key], ids[each])
        sql = "INSERT INTO task_events (plan, task, at, event) VALUES (?, ?, ?, ?)"
        hub.rows(sql, plan.id, ids[key], at, "change" if key in there else "add")
    hub.after_commit(lambda: bells.ring(hub, BELL))


# An attempt.


def claim(hub: Hub, task: Task, unit: str | None, base: str) -> bool:
    """`unit` may be the id of one that is yet to be spawned."""
    with hub.transaction():
        if not _may(hub, task, "claim"):
            return False
        _move(hub, task, "claim", State.RUNNING, None, **_begin_attempt(hub, task, unit, base))
    return True


def remind(hub: Hub, task: Task) -> bool:
    """False if this attempt has had its reminder."""
    sql = "UPDATE attempts SET reminded_at = ? WHERE id = ? AND reminded_at ISNULL RETURNING 1"
    with hub.transaction():
        if not (_may(hub, task, "submit") and hub.change(sql, now(), task.attempt)):
            return False
        record(hub, task.plan, task.id, "remind")
    return True


def submit(hub: Hub, task: Task, landing: str, summary: str | None, branch: str | None) -> bool:
    """The caller stores that landing in the same transaction."""
    with hub.transaction():
        if not _may(hub, task, "submit"):
            return False
        _update(hub, "attempts", task.attempt, {"landing": landing})
        _move(hub, task, "submit", State.LANDING, None, summary=summary, branch=branch)
    return True


def finish(hub: Hub, task: Task, commit: str | None, summary: str | None = None) -> bool:
    """Its work has landed as `commit`, or the plan asks for none."""
    with hub.transaction():
        if not _may(hub, task, "finish"):
            return False
        _end_attempt(hub, task, Outcome.DONE, None)
        done = {"commit": commit, "summary": summary or task.summary, "branch": None, "attempt": None}
        _move(hub, task, "finish", State.DONE, None, **done)
        for each in queries.dependants(hub, task):
            if each.state is State.WAITING and queries.is_unblocked(hub, each.id):
                _move(hub, each, "unblock", State.READY, None)
    return True


def fail(
    hub: Hub, task: Task, outcome: Outcome, why: str, detail: str | None = None, *, same_worker: bool = False
) -> bool:
    """The last attempt parks the task. Another goes to the `same_worker`, or else to whoever claims it."""
    with hub.transaction():
        if not _may(hub, task, "fail"):
            return False
        if task.attempts >= task.last_attempt:
            return park(hub, task, outcome, why, detail)
        base = _end_attempt(hub, task, outcome, why, detail)
        if same_worker:
            _move(hub, task, "send_back", State.RUNNING, why, **_begin_attempt(hub, task, task.unit, base))
        else:
            _move(hub, task, "fail", State.READY, why, attempt=None)
    return True


def release(hub: Hub, task: Task, why: str) -> bool:
    """The attempt was cut short through no fault of its own, and does not count."""
    with hub.transaction():
        if not _may(hub, task, "release"):
            return False
        _end_attempt(hub, task, Outcome.STOPPED, why)
        _move(hub, task, "release", State.READY, why, attempt=None, attempts=task.attempts - 1)
    return True


def park(hub: Hub, task: Task, outcome: Outcome, why: str, detail: str | None = None) -> bool:
    with hub.transaction():
        if not _may(hub, task, "park"):
            return False
        _end_attempt(hub, task, outcome, why, detail)
        _move(hub, task, "park", State.PARKED, why, attempt=None)
    return True


def keep_work(hub: Hub, task: Task, branch: str | None) -> None:
    """Where the work of an attempt that did not land now is."""
    with hub.transaction():
        _update(hub, "tasks", task.id, {"branch": branch})
        task.branch = branch


# A person's say.


def retry(hub: Hub, task: Task, note: str | None) -> bool:
    """With all its attempts again."""
    with hub.transaction():
        if not _may(hub, task, "retry"):
            return False
        allowed = task.attempts + task.spec.attempts
        _move(hub, task, "retry", _unstarted(hub, task), None, note=note, last_attempt=allowed)
    return True


def cancel(hub: Hub, task: Task, why: str) -> bool:
    """The caller has cancelled its landing, in the same transaction."""
    with hub.transaction():
        if not _may(hub, task, "cancel"):
            return False
        _end_attempt(hub, task, Outcome.CANCELLED, why)
        _move(hub, task, "cancel", State.CANCELLED, why, attempt=None)
    return True


# The move, and what follows it.


def record(hub: Hub, plan_id: str, task_id: int | None, event: str, why: str | None = None) -> None:
    with hub.transaction():
        _insert(
            hub, "task_events", {"plan": plan_id, "task": task_id, "at": now(), "event": event, "why": why}
        )


def _may(hub: Hub, task: Task, event: str) -> bool:
    latest, attempt = queries.get(hub, task.id), task.attempt
    if latest is None:
        return False
    vars(task).update(vars(latest))
    return task.state in MOVES[event][0] and (event == "cancel" or task.attempt == attempt)


def _move(hub: Hub, task: Task, event: str, state: State, why: str | None, **columns: object) -> None:
    sources, targets = MOVES[event]
    assert task.state in sources and state in targets, f"{event} can't move {task.state} to {state}"
    _update(hub, "tasks", task.id, {"state": state, "state_at": now(), "why": why, **columns})
    vars(task).update(vars(queries.get(hub, task.id)))
    record(hub, task.plan, task.id, event, why)
    hub.after_commit(lambda: bells.ring(hub, BELL))


def _unstarted(hub: Hub, task: Task) -> State:
    return State.READY if queries.is_unblocked(hub, task.id) else State.WAITING


def _begin_attempt(hub: Hub, task: Task, unit: str | None, base: str) -> dict[str, object]:
    number = task.attempts + 1
    columns = {"task": task.id, "number": number, "unit": unit, "base": base, "started_at": now()}
    return {"attempt": _insert(hub, "attempts", columns), "attempts": number, "unit": unit}


def _end_attempt(hub: Hub, task: Task, outcome: Outcome, why: str | None, detail: str | None = None) -> str:
    """Returns its base."""
    sql = "UPDATE attempts SET ended_at = ?, outcome = ?, why = ?, detail = ? WHERE id = ? RETURNING base"
    rows = hub.change(sql, now(), outcome, why, detail, task.attempt)
    return rows[0][0] if rows else ""


def _insert(hub: Hub, table: str, columns: Mapping[str, object]) -> int:
    names = ", ".join(f'"{name}"' for name in columns)
    sql = f"INSERT INTO {table} ({names}) VALUES ({', '.join('?' * len(columns))}) RETURNING rowid"
    rowid: int = hub.change(sql, *_stored(list(columns.values())))[0][0]
    return rowid


def _update(hub: Hub, table: str, row_id: object, columns: Mapping[str, object]) -> None:
    assignments = ", ".join(f'"{name}" = ?' for name in columns)
    hub.change(f"UPDATE {table} SET {assignments} WHERE id = ?", *_stored(list(columns.values())), row_id)


def _stored(values: Sequence[object]) -> list[object]:
    return [json.dumps(value) if isinstance(value, list | dict) else value for value in values]
