"""Notices: what we tell a unit's spawner when the unit won't be replying by itself.

This module words and stores them. Whoever posts one rings for it: for a change of status, that is
`lifecycle.states`.
"""

from __future__ import annotations

from cyberlegion.contract.errors import command_line
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.hub.ids import mint
from cyberlegion.legion.mail import messages
from cyberlegion.legion.mail import queries as mail_queries
from cyberlegion.legion.units import liveness, queries
from cyberlegion.legion.units.record import Status, Unit


def is_due(hub: Hub, unit: Unit) -> bool:
    """Whether the spawner should hear of a status that has lasted.

    Idling is told once for each thing said to the unit, and not while the unit has reason to wait.
    """
    if unit.status is Status.BLOCKED:
        # A request that waits for the owner has told the owner itself.
        return unit.spawned and not unit.after_asking
    if unit.status is not Status.IDLE or not (unit.conversed and unit.owed_thread):
        return False
    helpers = [child for child in queries.children(hub, unit.id) if child.report_to == unit.id]
    if any(child.owed_thread and not liveness.has_ended(child) for child in helpers):
        return False
    return not unit.told_idle_seq or mail_queries.last_seq_to(hub, unit.id) > unit.told_idle_seq


def of_exit(hub: Hub, unit: Unit) -> None:
    """A unit that did its job and ended well is no news."""
    if not (unit.owed_thread or unit.exit_status):
        return
    event = "exited" if unit.exit_status is None else f"exited with status {unit.exit_status}"
    body = f"Unit {unit.id} {event}{' without replying' if unit.owed_thread else ''}."
    if unit.awaits_setup:
        event = "failed in its set-up"
        how = "did not finish" if unit.exit_status is None else f"failed with status {unit.exit_status}"
        resume = command_line("cyberlegion unit resume", unit.id)
        body = f"The set-up of unit {unit.id} {how}, so its program never started. `{resume}` runs it again."
    if unit.last_output:
        body += f" Its last output:\n{unit.last_output}"
    post(hub, unit, event, body)


def of_dialog(hub: Hub, unit: Unit) -> None:
    focus = command_line("cyberlegion unit focus", unit.id)
    post(hub, unit, "is blocked", f"A person must answer its dialog: {focus}")


def of_idling(hub: Hub, unit: Unit) -> int:
    """Returns how far the hub's mail had got."""
    read = command_line("cyberlegion unit read", unit.id)
    post(hub, unit, "is idle without replying", f"Its turn ended with no reply: {read}")
    return mail_queries.last_seq(hub)


def of_unwoken(hub: Hub, unit: Unit, why: str, recipient: str, thread: str) -> None:
    focus = command_line("cyberlegion unit focus", unit.id)
    body = f"Mail waits for unit {unit.id}, but {why}. A person can look, and prompt it: {focus}"
    post(hub, unit, "can't be woken", body, thread, to=recipient)


def post(
    hub: Hub, unit: Unit, event: str, body: str, thread: str | None = None, *, to: str | None = None
) -> None:
    """Store a notice about `unit`: by default for its spawner, on the thread where it owes a reply."""
    recipient = queries.get(hub, to or unit.report_to)
    if recipient and not recipient.is_closed:
        messages.insert(
            hub,
            body,
            kind="notice",
            sender_name="cyberlegion",
            recipient=recipient.id,
            thread=thread or unit.owed_thread or unit.thread or mint(),
            subject=f"{unit.handle} {event}",
        )
