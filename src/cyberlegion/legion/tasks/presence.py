"""Whether a plan has a runner, and if not, why not and whether it needs one."""

from __future__ import annotations

from collections.abc import Sequence

from cyberlegion.legion.hub import bells
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.tasks import queries, states
from cyberlegion.legion.tasks.record import TAKEN, State, Task


def role(plan_id: str) -> str:
    """In which the plan's runner listens at `states.BELL`."""
    return f"runner-{plan_id}"


def has_runner(hub: Hub, plan_id: str) -> bool:
    return bool(bells.listeners(hub, states.BELL, role(plan_id)))


def work_for_a_runner(tasks: Sequence[Task]) -> list[Task]:
    return [task for task in tasks if task.spec.has_launch and task.state in {State.READY, *TAKEN}]


def why_none(hub: Hub, plan_id: str) -> str:
    last = queries.last_run_event(hub, plan_id)
    if last is None:
        return "it has not been run"
    return f"its run ended: {last.why}" if last.why else "its runner died"
