"""Notices: what we tell a unit's spawner when the unit won't be replying by itself."""

from __future__ import annotations

from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.hub.ids import mint
from cyberlegion.legion.mail import messages
from cyberlegion.legion.mail.messages import Message
from cyberlegion.legion.units import liveness, registry
from cyberlegion.legion.units.record import Unit

IDLE = "is idle without replying"


def owed(hub: Hub, unit: Unit) -> Message | None:
    """The task that a unit has not answered: its brief, else the last thread that its spawner opened."""
    if not unit.report_to:
        return None
    answered = hub.value(
        "SELECT seq FROM messages WHERE sender = ? AND +recipient = ? ORDER BY seq DESC LIMIT 1",
        unit.id,
        unit.report_to,
    )
    opens_thread = "seq = (SELECT min(seq) FROM messages AS other WHERE other.thread = messages.thread)"
    where = f"recipient = ? AND seq > ? AND (kind = 'brief' OR +sender = ? AND NOT quiet AND {opens_thread})"
    tasks = messages.headers(
        hub, f"{where} ORDER BY kind, seq DESC LIMIT 1", unit.id, answered or 0, unit.report_to
    )
    return next(iter(tasks), None)


def is_idling_on_a_task(hub: Hub, unit: Unit) -> bool:
    """Whether an idle unit's spawner should hear of it: once for each thing said to the unit, and not
    while the unit has reason to wait."""
    task = owed(hub, unit)
    if task is None:
        return False
    children = registry.select(hub, "spawned_by = ?1 AND report_to = ?1", unit.id)
    if any(liveness.status(child) not in registry.ENDED and owed(hub, child) for child in children):
        return False
    last_heard = hub.value("SELECT max(seq) FROM messages WHERE recipient = ?", unit.id)
    told = "thread = ? AND seq > ? AND kind = 'notice' AND subject = ?"
    return not messages.count(hub, told, task.thread, last_heard, f"{unit.handle} {IDLE}")


def post(hub: Hub, unit: Unit, event: str, body: str, thread: str | None = None) -> None:
    """Store a notice about `unit`, on the thread of its task. The caller rings `unit.report_to`."""
    spawner = registry.get(hub, unit.report_to)
    if spawner and spawner.status != "closed":
        task = owed(hub, unit)
        messages.insert(
            hub,
            body,
            kind="notice",
            sender_name="cyberlegion",
            recipient=spawner.id,
            thread=thread or (task.thread if task else unit.thread) or mint(),
            subject=f"{unit.handle} {event}",
        )


def correspondents(hub: Hub, unit: Unit) -> list[str]:
    """The units that wrote to this one lately, and so may be waiting for it."""
    recent = "SELECT sender FROM messages WHERE recipient = ? ORDER BY seq DESC LIMIT 200"
    return [
        row[0] for row in hub.rows(f"SELECT DISTINCT sender FROM ({recent}) WHERE sender NOTNULL", unit.id)
    ]
