"""A task's state: the one table of its moves, the one writer, and all that follows a move.

A worker, the runner, a lander and a person may all act on a task at once. Each event reads the task
again under the write lock, and returns False if it came too late: the state allows no such move, or the
state or attempt that the caller read has passed. So a claim has one winner, a replaced worker finishes
nothing, and work that was just handed in is not failed for its worker's exit. Each event brings the `Task`
that it is given up to date.

An attempt is counted when it is claimed, and given back only by `release`. Every move is a line of the
plan's history. `done` makes ready whatever waited only for it. `notices` tells whoever must act, in the
move's transaction. Whoever listens at `BELL` is rung once the move has committed.
"""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from cyberlegion.contract.times import now
from cyberlegion.legion.hub import bells
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.tasks import notices, queries
from cyberlegion.legion.tasks.record import FINISHED, TAKEN, Outcome, Plan, Spec, State, Task
from cyberlegion.legion.units import changes, copies
from cyberlegion.legion.units import queries as units

_UNSTARTED = frozenset({State.WAITING, State.READY})
# What waits for one of these waits for a person.
_HALTED = frozenset({State.PARKED, State.CANCELLED})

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
    "resubmit": ({State.PARKED}, {State.LANDING}),
    "cancel": (set(State) - FINISHED, {State.CANCELLED}),
}

_OF_A_HOLD = ("held_at", "ended_at", "outcome", "why", "detail")

# The folder among the bells where runners and waiters listen.
BELL = bells.TASKS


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
    for key in specs.keys() & there.keys():
        if there[key]["state"] == State.PARKED and (task := queries.get(hub, ids[key])):
            _follow(hub, task, State.PARKED)
    hub.after_commit(lambda: bells.ring(hub, BELL))


def reword(hub: Hub, specs: dict[int, Spec]) -> None:
    """By task id. Each says what it did before, so nothing moves."""
    for task_id, spec in specs.items():
        _update(hub, "tasks", task_id, {"spec": vars(spec)})


# An attempt.


def claim(hub: Hub, task: Task, unit: str | None, base: str, *, claimant: str | None = None) -> bool:
    """`unit` may be the id of one that is yet to be spawned. A runner gives no `claimant`."""
    with hub.transaction():
        if not _may(hub, task, "claim"):
            return False
        _move(hub, task, "claim", State.RUNNING, None, **_begin_attempt(hub, task, unit, base, claimant))
    return True


def remind(hub: Hub, task: Task) -> bool:
    """False if this attempt has had its reminder."""
    sql = "UPDATE attempts SET reminded_at = ? WHERE id = ? AND reminded_at ISNULL RETURNING 1"
    with hub.transaction():
        if not (_may(hub, task, "submit") and hub.change(sql, now(), task.attempt)):
            return False
        record(hub, task.plan, task.id, "remind")
    return True


def submit(hub: Hub, task: Task, landing: str | None, summary: str | None, branch: str | None) -> bool:
    """The caller stores that landing in the same transaction. With None, `name_landing` follows."""
    with hub.transaction():
        if not _may(hub, task, "submit"):
            return False
        _update(hub, "attempts", task.attempt, {"landing": landing})
        _move(hub, task, "submit", State.LANDING, None, summary=summary, branch=branch)
    return True


def name_landing(hub: Hub, task: Task, landing: str, branch: str | None) -> bool:
    """For one that was submitted without. The caller stores the landing in the same transaction."""
    sql = "UPDATE attempts SET landing = ? WHERE id = ? AND landing ISNULL RETURNING 1"
    with hub.transaction():
        if not (_is_landing(hub, task) and hub.change(sql, landing, task.attempt)):
            return False
        keep_work(hub, task, branch)
    return True


def note_hold(hub: Hub, task: Task, why: str, since: int) -> None:
    """Its landing is held. A later hold of the same landing goes on from the first."""
    with hub.transaction(durable=False):
        if _is_landing(hub, task) and task.why != why:
            hub.change("UPDATE attempts SET held_at = coalesce(held_at, ?) WHERE id = ?", since, task.attempt)
            _update(hub, "tasks", task.id, {"why": why})
            task.why = why
            record(hub, task.plan, task.id, "hold", why)
            hub.after_commit(lambda: bells.ring(hub, BELL))


def requeue(hub: Hub, task: Task, held: str, landing: str) -> bool:
    """The same work takes the place of a held entry. The caller swaps the two in the same transaction."""
    sql = "UPDATE attempts SET landing = ?, held_at = NULL WHERE id = ? AND landing = ? RETURNING 1"
    with hub.transaction():
        if not (_is_landing(hub, task) and hub.change(sql, landing, task.attempt, held)):
            return False
        _update(hub, "tasks", task.id, {"why": None})
        task.why = None
        record(hub, task.plan, task.id, "resubmit", "the plan has another check or set-up")
        hub.after_commit(lambda: bells.ring(hub, BELL))
    return True


def finish(hub: Hub, task: Task, commit: str | None, summary: str | None = None) -> bool:
    """Its work has landed as `commit`, or the plan asks for none."""
    with hub.transaction():
        if not _may(hub, task, "finish"):
            return False
        _end_attempt(hub, task, Outcome.DONE, None)
        done: dict[str, Any] = {
            "commit": commit,
            "summary": summary or task.summary,
            "branch": None,
            "attempt": None,
        }
        _move(hub, task, "finish", State.DONE, None, **done)
        waiting = [each for each in queries.dependants(hub, task) if each.state is State.WAITING]
        ready = [each for each in waiting if queries.is_unblocked(hub, each.id)]
        for each in ready:
            _move(hub, each, "unblock", State.READY, None)
        notices.of_readiness(hub, ready)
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
        failed = queries.attempt_of(hub, task)
        _end_attempt(hub, task, outcome, why, detail)
        if same_worker:
            again = _begin_attempt(hub, task, failed.unit, failed.base, failed.claimant)
            _move(hub, task, "send_back", State.RUNNING, why, **again)
            if (unit := units.get(hub, task.unit)) and unit.plan and not failed.claimant:
                changes.renew_deadline(hub, unit, task.spec.deadline)
                hub.after_commit(lambda: bells.ring(hub, unit.id, bells.WATCHER))
        else:
            _move(hub, task, "fail", State.READY, why, attempt=None)
            notices.of_readiness(hub, [task])
    return True


def release(hub: Hub, task: Task, why: str) -> bool:
    """The attempt was cut short through no fault of its own, and does not count."""
    with hub.transaction():
        if not _may(hub, task, "release"):
            return False
        _end_attempt(hub, task, Outcome.STOPPED, why)
        _move(hub, task, "release", State.READY, why, attempt=None, attempts=task.attempts - 1)
    return True


def park_for_trouble(hub: Hub, task: Task, why: str, *, is_told: bool) -> bool:
    """The fault is not the task's, so an attempt under way does not count. The owner may know already."""
    with hub.transaction():
        if not _may(hub, task, "park"):
            return False
        _end_attempt(hub, task, Outcome.TROUBLE, why)
        attempts = task.attempts - (task.attempt is not None)
        _move(hub, task, "park", State.PARKED, why, tells=not is_told, attempt=None, attempts=attempts)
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


def resubmit(hub: Hub, task: Task, landing: str, note: str | None) -> bool:
    """As `retry`, for work that was only held. Its attempt goes on with that landing."""
    with hub.transaction():
        held = queries.last_attempt(hub, task)
        if not (_may(hub, task, "resubmit") and held):
            return False
        _update(hub, "attempts", held.id, dict.fromkeys(_OF_A_HOLD) | {"landing": landing})
        allowed = task.attempts - 1 + task.spec.attempts
        _move(hub, task, "resubmit", State.LANDING, None, attempt=held.id, note=note, last_attempt=allowed)
    return True


def leave_note(hub: Hub, tasks: Sequence[Task], note: str) -> None:
    """For their next briefs."""
    with hub.transaction():
        for task in tasks:
            _update(hub, "tasks", task.id, {"note": note})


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
    latest, read = queries.get(hub, task.id), (task.state, task.attempt)
    if latest is None:
        return False
    vars(task).update(vars(latest))
    return task.state in MOVES[event][0] and (event == "cancel" or (task.state, task.attempt) == read)


def _is_landing(hub: Hub, task: Task) -> bool:
    return _may(hub, task, "finish") and task.state is State.LANDING


def _move(
    hub: Hub, task: Task, event: str, state: State, why: str | None, *, tells: bool = True, **columns: Any
) -> None:
    sources, targets = MOVES[event]
    assert task.state in sources and state in targets, f"{event} can't move {task.state} to {state}"
    former = task.state
    if state is State.WAITING:
        why = _halted_by(hub, task)
    _update(hub, "tasks", task.id, {"state": state, "state_at": now(), "why": why, **columns})
    vars(task).update(vars(queries.get(hub, task.id)))
    record(hub, task.plan, task.id, event, why)
    _follow(hub, task, former, tells=tells)
    hub.after_commit(lambda: bells.ring(hub, BELL))


def _follow(hub: Hub, task: Task, former: State, *, tells: bool = True) -> None:
    if {former, task.state} & _HALTED:
        for each in queries.dependants(hub, task):
            if each.state is State.WAITING:
                _update(hub, "tasks", each.id, {"why": _halted_by(hub, each)})
    notices.of_move(hub, task, former, tells=tells)


def _halted_by(hub: Hub, task: Task) -> str | None:
    halted = [(key, state) for key, state in queries.unmet(hub, task) if state in _HALTED]
    return "; ".join(f"waits for {key}, which is {state}" for key, state in halted) or None


def _unstarted(hub: Hub, task: Task) -> State:
    return State.READY if queries.is_unblocked(hub, task.id) else State.WAITING


def _begin_attempt(hub: Hub, task: Task, unit: str | None, base: str, claimant: str | None) -> dict[str, Any]:
    number = task.attempts + 1
    columns = {"task": task.id, "number": number, "unit": unit, "base": base, "claimant": claimant}
    columns["started_at"] = now()
    return {"attempt": _insert(hub, "attempts", columns), "attempts": number, "unit": unit}


def _end_attempt(hub: Hub, task: Task, outcome: Outcome, why: str | None, detail: str | None = None) -> None:
    ended = {"ended_at": now(), "outcome": outcome, "why": why, "detail": detail}
    _update(hub, "attempts", task.attempt, ended)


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
