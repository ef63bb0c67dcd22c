"""A run's progress, for whoever shows it. A look reads only what is under way, and what has just happened."""

from __future__ import annotations

from collections.abc import Callable

from cyberlegion.contract.shape import Payload
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.tasks import queries
from cyberlegion.legion.tasks.record import TAKEN, Plan, State, Task
from cyberlegion.legion.units import queries as unit_queries
from cyberlegion.legion.units.record import Status

_ENDS = {"finish": State.DONE, "park": State.PARKED, "cancel": State.CANCELLED}


class Progress:
    """`show` gets the plan's `counts`, the tasks `underWay`, and those `ended` since it last did."""

    def __init__(self, hub: Hub, plan: Plan, show: Callable[[Payload], object]) -> None:
        self._hub = hub
        self._plan = plan
        self._show = show
        self._seen = queries.last_event_number(hub)
        self._shown: Payload = {}

    def look(self) -> None:
        hub, plan = self._hub, self._plan
        ended = []
        for number, task_id, event, why in queries.events_since(hub, plan.id, self._seen):
            self._seen = number
            if event in _ENDS and (task := queries.get(hub, task_id)):
                ended.append(self._row(task) | {"state": _ENDS[event].value, "why": why})
        counts = queries.counts(hub, plan.id)
        now = {
            "plan": plan.name,
            "counts": {state.value: counts.get(state, 0) for state in State},
            "underWay": [self._row(task) for task in queries.of_plan(hub, plan.id, TAKEN)],
        }
        if ended or now != self._shown:
            self._shown = now
            self._show(now | {"ended": ended})

    def _row(self, task: Task) -> Payload:
        unit, why = unit_queries.get(self._hub, task.unit), task.why
        if unit and (trouble := unit.trouble_facts):
            why = f"in trouble: {trouble['cause']}"
        elif unit and unit.status is Status.BLOCKED:
            why = f"waits for a person: cyberlegion unit focus {unit.id}"
        row = {"key": task.key, "title": task.spec.title, "state": task.state.value}
        return row | {"attempts": task.attempts, "why": why}
