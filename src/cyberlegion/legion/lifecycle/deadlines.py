"""A spawned unit's deadline: how long its program may run. `watcher.clock` counts the time, and ends it.

The clock runs only while the program does. It stops during trouble, while a lander has the unit's work
queued or is checking it, and while any process holds it.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from cyberlegion.legion.hub import bells
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.units import queries
from cyberlegion.legion.units.record import ExitCause, Unit
from cyberlegion.legion.wake import lander_start

_HOLDER = "clock"


@contextmanager
def held(hub: Hub, unit_id: str) -> Iterator[bool]:
    """Stop the unit's clock for as long as this block and this process last. Holds may overlap.

    Gives False if the deadline has struck already. After True, it can't strike inside the block.
    """
    # A watcher decides under the write lock, so it either sees this hold or is seen by it.
    with hub.transaction(durable=False):
        unit = queries.get(hub, unit_id)
        hold = bells.Listener(hub, unit_id, _HOLDER)
    try:
        with hold:
            bells.ring(hub, unit_id, bells.WATCHER)
            yield not (unit and unit.exit_cause == ExitCause.DEADLINE)
    finally:
        bells.ring(hub, unit_id, bells.WATCHER)


def is_stopped(hub: Hub, unit: Unit) -> bool:
    return bool(
        unit.trouble or bells.listeners(hub, unit.id, _HOLDER) or lander_start.is_busy_with(hub, unit.id)
    )


def on_resume(unit: Unit) -> dict[str, object]:
    """Its clock's columns: a fresh allowance if the last was used up, and otherwise what is left."""
    is_spent = unit.deadline is not None and unit.time_used >= unit.deadline
    return {"time_used": 0 if is_spent else unit.time_used, "counted_at": None}
