"""`admin gc`: delete acked mail that is done with, and closed units that nothing refers to.

A thread is finished when its last message is old enough, no open mailbox has any of it unread, and
no running unit was briefed on it.
"""

from __future__ import annotations

from cyberlegion.contract.shape import Payload
from cyberlegion.contract.times import now
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.mail import messages
from cyberlegion.legion.units import registry

_SPENT = """acked_at NOTNULL
    AND NOT EXISTS (
        SELECT 1 FROM messages AS other WHERE other.thread = messages.thread AND (
            other.sent_at > ?1
            OR other.acked_at ISNULL AND (SELECT status FROM units WHERE id = other.recipient) != 'closed'))
    AND NOT EXISTS (
        SELECT 1 FROM units WHERE units.thread = messages.thread AND status NOT IN ('exited', 'closed'))"""
# The mail that is about to go doesn't count, so that a preview gives the same number.
_FORGOTTEN = f"""status = 'closed' AND status_at <= ?1
    AND NOT EXISTS (SELECT 1 FROM messages WHERE recipient = units.id AND NOT ({_SPENT}))
    AND NOT EXISTS (SELECT 1 FROM messages WHERE sender = units.id AND NOT ({_SPENT}))
    AND id NOT IN (SELECT report_to FROM units WHERE status != 'closed' AND report_to NOTNULL)
    AND id NOT IN (SELECT spawned_by FROM units WHERE status != 'closed' AND spawned_by NOTNULL)"""
_BATCH = 2000


def collect(hub: Hub, older_than: float, *, apply: bool) -> Payload:
    """The numbers of messages and units that were deleted, or without `apply` would be."""
    cutoff = now() - round(older_than * 1000)
    if not apply:
        units = registry.select(hub, _FORGOTTEN, cutoff)
        return {"messages": messages.count(hub, _SPENT, cutoff), "units": len(units)}
    deleted = 0
    # In short transactions, each of which decides afresh, so that senders are never held up for long.
    for start in range(0, hub.value("SELECT max(seq) FROM messages") or 0, _BATCH):
        where = f"seq > {start} AND seq <= {start + _BATCH} AND {_SPENT}"
        with hub.transaction():
            deleted += messages.count(hub, where, cutoff)
            messages.erase(hub, where, cutoff)
    units = registry.select(hub, _FORGOTTEN, cutoff)
    for unit in units:
        registry.erase(hub, unit.id)
    return {"messages": deleted, "units": len(units)}
