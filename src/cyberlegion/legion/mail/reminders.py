"""Telling a resumed agent of the reply that it still owes. Its harness takes up no turn that was cut off."""

from __future__ import annotations

from cyberlegion.contract import installation
from cyberlegion.contract.errors import command_line
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.mail import messages
from cyberlegion.legion.mail import queries as mail_queries
from cyberlegion.legion.units import queries
from cyberlegion.legion.units.record import Unit

_SUBJECT = "You were resumed, and still owe a reply"


def is_owed(hub: Hub, unit: Unit) -> bool:
    """Whether it owes a reply to someone who can still take it."""
    asker = queries.get(hub, unit.report_to)
    return bool(unit.owed_thread and asker and not asker.is_closed)


def remind(hub: Hub, unit: Unit) -> None:
    """In the caller's transaction. It takes the place of any earlier reminder."""
    where = "recipient = ? AND acked_at IS NULL AND kind = 'notice' AND subject = ?"
    messages.mark_acked(hub, mail_queries.select(hub, where, unit.id, _SUBJECT, chars=0))
    if not is_owed(hub, unit):
        return
    mail = f"{installation.absolute()} --confined mail"
    thread = command_line(f"{mail} thread", unit.owed_thread)
    reply = command_line(f"{mail} send --to", unit.report_to, "--thread", unit.owed_thread, "--body", "TEXT")
    body = (
        "Your program was stopped, and so were the commands that it was running. Your files are as they "
        f"were. Finish the task, which `{thread}` shows. Then send your result, or what failed: `{reply}`"
    )
    messages.insert(
        hub,
        body,
        kind="notice",
        sender_name="cyberlegion",
        recipient=unit.id,
        thread=unit.owed_thread,
        subject=_SUBJECT,
    )
