"""Recording that a unit's process has ended, and telling its spawner. It happens once for each exit."""

from __future__ import annotations

from cyberlegion.legion.hub import quiet_marks
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.mail import notices
from cyberlegion.legion.units import registry
from cyberlegion.legion.units.record import Unit
from cyberlegion.legion.units.registry import ENDED
from cyberlegion.legion.wake import delivery

LAST_LINES = 20
_LAST_CHARACTERS = 2000


def record(hub: Hub, unit_id: str, process: str | None, status: int | None = None, output: str = "") -> None:
    """`process` is the stamp of what ended: the unit may have been given another since."""
    output = output.strip("\n")[-_LAST_CHARACTERS:]
    with hub.transaction():
        unit = registry.get(hub, unit_id)
        if unit is None or unit.status in (*ENDED, "standing") or unit.process != process:
            return
        registry.update(hub, unit, status="exited", exit_status=status, last_output=output or None)
        quiet_marks.lift(hub, unit.hook_key)
        owes = notices.owed(hub, unit)
        if not unit.pending and (owes or status):
            event = "exited" if status is None else f"exited with status {status}"
            text = f"Unit {unit.id} {event}{' without replying' if owes else ''}."
            notices.post(hub, unit, event, f"{text} Its last output:\n{output}" if output else text)
    announce(hub, unit)


def announce(hub: Hub, unit: Unit) -> None:
    """Tell everyone who may be waiting for this unit that its state has changed."""
    for listener in {unit.id, unit.report_to or unit.id, *notices.correspondents(hub, unit)}:
        delivery.announce(hub, listener)
