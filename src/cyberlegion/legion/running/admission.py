"""On which harnesses no unit may start now. A fault of a harness should strike one task, not all.

What this remembers holds for one run only: whoever runs the plan again may have put it right.
"""

from __future__ import annotations

from collections.abc import Collection

from cyberlegion.contract.times import now
from cyberlegion.legion import harnesses
from cyberlegion.legion.harnesses.failures import Cause
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.running import starting
from cyberlegion.legion.tasks import queries
from cyberlegion.legion.tasks.record import State, Task
from cyberlegion.legion.units.record import Status, Unit

# A shorter wait is not worth a conversation. It also leaves the time to close a unit before it wakes.
_LONG_WAIT_MS = 60_000


def long_wait_ends_at(unit: Unit) -> int | None:
    """None unless it is waiting out a usage limit, and will be for a good while."""
    facts = unit.trouble_facts
    if not (facts and facts["cause"] == Cause.USAGE_LIMIT and unit.status is not Status.WORKING):
        return None
    retry_at: int | None = facts["retryAt"]
    return retry_at if retry_at and retry_at > now() + _LONG_WAIT_MS else None


class Admission:
    def __init__(self) -> None:
        self._seen_to_start = {harnesses.SCRIPT}
        self._parked: list[Task] = []
        self._paused_until: dict[str, int] = {}

    def pause(self, harness: str, until: int) -> None:
        """For a usage limit that no unit may be left to show."""
        self._paused_until[harness] = until

    def bar(self, task: Task) -> None:
        """Its harness has a fault that won't pass, until a person retries a task that was parked for it."""
        self._parked.append(task)

    def barred(self, hub: Hub) -> dict[str, str]:
        """Each such harness, and why."""
        parked = [(task, queries.get(hub, task.id)) for task in self._parked]
        retried = {
            starting.harness_of(task)
            for task, latest in parked
            if latest and latest.state not in (State.PARKED, State.CANCELLED)
        }
        self._parked = [task for task in self._parked if starting.harness_of(task) not in retried]
        return {starting.harness_of(task): task.why or "" for task in self._parked}

    def paused(self, units: Collection[Unit], being_started: Collection[Task]) -> set[str]:
        """Those at a usage limit or a start-up dialog, and those whose first unit has yet to come up."""
        running = [unit for unit in units if unit.harness and unit.status.is_running]
        coming = {starting.harness_of(task) for task in being_started}
        paused = {harness for harness, until in self._paused_until.items() if now() < until}
        for unit in running:
            harness = unit.harness or ""
            if (unit.trouble_facts or {}).get("cause") == Cause.USAGE_LIMIT:
                paused.add(harness)
            if unit.status is Status.BLOCKED and not unit.conversed:
                paused.add(harness)
            elif unit.status is Status.STARTING:
                coming.add(harness)
            else:
                self._seen_to_start.add(harness)
        return paused | (coming - self._seen_to_start)
