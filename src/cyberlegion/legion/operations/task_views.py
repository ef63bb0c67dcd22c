"""Tasks at a glance, for the home view, the dashboard and completion. Nothing here writes, or runs git."""

from __future__ import annotations

import os
from contextlib import closing

from cyberlegion.contract.shape import Payload
from cyberlegion.contract.times import instant
from cyberlegion.legion.actor import Actor
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.hub.location import hub_root
from cyberlegion.legion.tasks import presence, queries
from cyberlegion.legion.tasks.record import URGENCY, Plan, State, Task
from cyberlegion.legion.units import queries as units
from cyberlegion.mux.repository import locate


def open_plan(actor: Actor) -> tuple[str, str] | None:
    """The name of the repository's latest unfinished plan, and a line on how it stands."""
    hub, repo = actor.hub, actor.repo()
    plans = _unfinished(hub, [plan for plan in queries.all_plans(hub) if plan.repo == repo])
    if not plans:
        return None
    counts = queries.counts(hub, plans[0].id)
    line = f"{plans[0].name}: {counts.get(State.DONE, 0)} of {sum(counts.values())} done"
    if State.PARKED in counts:
        line += f", {counts[State.PARKED]} parked"
    line += "; running" if presence.has_runner(hub, plans[0].id) else "; no runner"
    if len(plans) > 1:
        line += f" ({len(plans) - 1} more open)"
    return plans[0].name, line


def everyones(actor: Actor, limit: int) -> list[Payload]:
    """The tasks of every repository's unfinished plans, else of the latest. Parked ones come first."""
    hub = actor.hub
    plans = queries.all_plans(hub)
    rows: list[Payload] = []
    shown = _unfinished(hub, plans) or plans[-1:]
    for state in URGENCY:
        for plan in shown:
            if len(rows) < limit:
                tasks = queries.of_plan(hub, plan.id, [state], limit - len(rows))
                rows += [_row(hub, plan, task) for task in tasks]
    return rows


def as_recorded(actor: Actor, task_id: int) -> Payload | None:
    """With its brief, as the plan gives it, and its history. None if it has been deleted."""
    hub = actor.hub
    task = queries.get(hub, task_id)
    plan = task and queries.plan(hub, task.plan)
    if not (task and plan):
        return None
    events = queries.history(hub, plan.id, task)
    return _row(hub, plan, task) | {
        "brief": task.spec.brief,
        "after": task.spec.after,
        "history": [{"at": instant(it.at), "event": it.event, "why": it.why} for it in events],
    }


def plan_names(space: str | None, *, patience: float) -> dict[str, str]:
    """Those of the repository that we stand in, each with its target."""
    with closing(_hub(space, patience)) as hub:
        return {plan.name: plan.onto for plan in _here(hub)}


def keys(space: str | None, plan_name: str | None, *, patience: float) -> dict[str, str]:
    """Those of that plan, or of the one that `--plan` would default to, each with its state and title."""
    with closing(_hub(space, patience)) as hub:
        plans = [plan for plan in _here(hub) if plan_name in (None, plan.name)]
        unfinished = _unfinished(hub, plans)
        chosen = unfinished if len(unfinished) == 1 else plans[-1:]
        tasks = [task for plan in chosen for task in queries.of_plan(hub, plan.id)]
        return {task.key: f"{task.state}, {task.spec.title}" for task in tasks}


def _hub(space: str | None, patience: float) -> Hub:
    return Hub(hub_root(space, os.environ, os.getcwd()), patience=patience)


def _here(hub: Hub) -> list[Plan]:
    checkout = locate(os.getcwd())
    return [plan for plan in queries.all_plans(hub) if checkout and plan.repo == checkout.main]


def _unfinished(hub: Hub, plans: list[Plan]) -> list[Plan]:
    """The latest first."""
    return [plan for plan in reversed(plans) if not queries.is_finished(hub, plan.id)]


def _row(hub: Hub, plan: Plan, task: Task) -> Payload:
    unit = units.get(hub, task.unit)
    return {
        "id": str(task.id),
        "repo": plan.repo,
        "plan": plan.name,
        "key": task.key,
        "title": task.spec.title,
        "state": task.state.value,
        "stateAt": instant(task.state_at),
        "attempts": f"{task.attempts}/{task.last_attempt}",
        "unit": unit.id if unit and not unit.is_closed else None,
        "handle": unit.handle if unit and not unit.is_closed else None,
        **{name: getattr(task, name) for name in ("why", "summary", "commit", "branch")},
    }
