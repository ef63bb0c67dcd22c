"""Stopping a plan: its units end and their work is kept, at no cost in attempts.

What is in the queue may still land, and a task that someone else has claimed stays theirs.
"""

from __future__ import annotations

import time
from concurrent.futures import ThreadPoolExecutor

from cyberlegion.contract.errors import CodedError
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.lifecycle import stopping as unit_stopping
from cyberlegion.legion.running import cleaning, queries, rules, supervising
from cyberlegion.legion.running.jobs import Jobs, Kind
from cyberlegion.legion.tasks import homes, presence, settling, states
from cyberlegion.legion.tasks import queries as task_queries
from cyberlegion.legion.tasks.record import Plan, State, Task
from cyberlegion.legion.units import queries as unit_queries
from cyberlegion.legion.units.record import Unit

STOPPED = "the run was stopped"
_ASK_EVERY = 0.05
_CLOSES_AT_ONCE = 8


def stop(hub: Hub, plan: Plan) -> list[Task]:
    """A live runner is asked to, and waited for. Gives the tasks that were running, as they are now."""
    homes.require_control(hub, plan)
    running = task_queries.of_plan(hub, plan.id, [State.RUNNING])
    with presence.lock(hub, plan.id) as lock:
        while not lock.hold():
            presence.ask_to_stop(hub, plan.id)
            time.sleep(_ASK_EVERY)
        cleaning.settle_half_made(hub, plan)
        end_units(hub, plan, STOPPED)
        cleaning.after_run(hub, plan)
    return [task for each in running if (task := task_queries.get(hub, each.id))]


def close_workers(hub: Hub, plan: Plan, cancelled: list[Task]) -> None:
    """A runner closes them by itself, and so does whoever is stopping the plan."""
    with presence.lock(hub, plan.id) as lock:
        if not lock.hold():
            return
        theirs = {task.unit for task in cancelled}
        for unit in queries.open_units(hub, plan):
            if unit.id in theirs:
                cleaning.close(hub, plan, unit)


def end_units(hub: Hub, plan: Plan, why: str, jobs: Jobs | None = None) -> None:
    """The caller holds the plan's lock. A worker that had already finished or failed is judged as usual."""
    while jobs and not _have_come_to_rest(hub, jobs):
        time.sleep(_ASK_EVERY)
    try:
        _release_and_close(hub, plan, why)
    except CodedError as error:
        if error.code != "hub-unwritable":
            raise
        # A limit holds on a full disk too. This writes nothing, and the edits stay in the worktrees.
        with ThreadPoolExecutor(_CLOSES_AT_ONCE) as pool:
            list(pool.map(unit_stopping.stop, queries.open_units(hub, plan)))
        message = f"{error.message}; the plan's units were ended, and their work is in their worktrees"
        raise CodedError(error.code, message, error.help, details=error.details) from None


def _release_and_close(hub: Hub, plan: Plan, why: str) -> None:
    settling.settle(hub, plan)
    _release_all(hub, plan, why)
    with ThreadPoolExecutor(_CLOSES_AT_ONCE) as pool:
        list(pool.map(lambda unit: _close(hub.root, plan, unit), queries.open_units(hub, plan)))
    settling.settle(hub, plan)
    # A send-back may have come meanwhile.
    _release_all(hub, plan, why)


def _have_come_to_rest(hub: Hub, jobs: Jobs) -> bool:
    """A start that only waits for its set-up ends when its unit is closed."""
    jobs.close()
    for job in jobs.by_task.values():
        unit = unit_queries.get(hub, job.task.unit)
        if not (job.future.done() or (job.kind is Kind.START and unit and unit.awaits_setup)):
            return False
    return True


def _release_all(hub: Hub, plan: Plan, why: str) -> None:
    for task in task_queries.of_plan(hub, plan.id, [State.RUNNING]):
        if task_queries.attempt_of(hub, task).claimant:
            continue
        unit = unit_queries.get(hub, task.unit)
        step = supervising.next_step(hub, task)
        if isinstance(step, rules.HandIn):
            supervising.hand_in(hub, plan, task)
        elif isinstance(step, rules.Fail) and unit and not unit.is_closed:
            supervising.move(hub, task, step)
        else:
            states.release(hub, task, why)


def _close(root: str, plan: Plan, unit: Unit) -> None:
    hub = Hub(root)
    try:
        cleaning.close(hub, plan, unit)
    finally:
        hub.close()
