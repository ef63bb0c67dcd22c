"""The arguments and payloads that several unit commands share."""

from __future__ import annotations

from cyberlegion.commands.declare import Arg
from cyberlegion.contract.shape import Payload, Table
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.mail import mailbox
from cyberlegion.legion.units import roster
from cyberlegion.legion.units.record import Unit

REF = Arg("REF", "A unit's id, handle or worktree branch", required=True)
FIELDS = f"{roster.FIELDS} unread"
ROWS = Table(FIELDS, "id handle harness status unread")


def describe(hub: Hub, unit: Unit) -> Payload:
    return {**roster.describe(unit), "unread": None if unit.host else mailbox.unread_count(hub, unit.id)}
