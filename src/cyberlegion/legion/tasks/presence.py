"""Whether a plan has a runner, and if not, why not and whether it needs one."""

from __future__ import annotations

from collections.abc import Sequence

from cyberlegion.legion.hub import bells
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.hub.locks import Lock
from cyberlegion.legion.tasks import queries, states
from cyberlegion.legion.tasks.record import TAKEN, State, Task


def role(plan_id: str) -> str:
    """In which the plan's runner listens at `states.BELL`."""
    return f"{bells.RUNNER}-{plan_id}"


def has_runner(hub: Hub, plan_id: str) -> bool:
    return bells.has_listener(hub, states.BELL, role(plan_id))


def lock(hub: Hub, plan_id: str) -> Lock:
    """Held by whoever runs or stops the plan."""
    return Lock(hub, states.BELL, role(plan_id))


def ask_to_stop(hub: Hub, plan_id: str) -> None:
    for name in bells.listeners(hub, states.BELL, role(plan_id)):
        bells.dismiss(hub, states.BELL, name)


def work_for_a_runner(tasks: Sequence[Task]) -> list[Task]:
    return [task for task in tasks if task.spec.has_launch and task.state in {State.READY, *TAKEN}]


def has_open_run(hub: Hub, plan_id: str) -> bool:
    """Whether its last run began, and recorded no end. If the plan has no runner, that one died."""
    last = queries.last_run_event(hub, plan_id)
    return last is not None and last.event == "run"


def why_none(hub: Hub, plan_id: str) -> str:
    last = queries.last_run_event(hub, plan_id)
    if last is None:
        return "it has not been run"
    if not last.why:
        return "its runner died"
    # Why it ended may no longer hold, as after a retry.
    return "it has changed since its last run" if queries.has_moved_since_run(hub, plan_id) else last.why
