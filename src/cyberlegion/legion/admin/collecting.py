"""`admin gc`: delete acked mail that is done with, and closed units that nothing refers to.

A thread is finished when its last message is old enough, no open mailbox has any of it unread, and
no running unit was briefed on it.
"""

from __future__ import annotations

from cyberlegion.contract.shape import Payload
from cyberlegion.contract.times import now
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.lifecycle import states
from cyberlegion.legion.mail import messages
from cyberlegion.legion.mail import queries as mail_queries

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
        spent = hub.value(f"SELECT count(*) FROM messages WHERE {_SPENT}", cutoff) or 0
        return {"messages": spent, "units": len(_forgotten(hub, cutoff))}
    deleted = 0
    # In short transactions, each of which decides afresh, so that senders are never held up for long.
    for start in range(0, mail_queries.last_seq(hub), _BATCH):
        sql = f"SELECT seq FROM messages WHERE seq > {start} AND seq <= {start + _BATCH} AND {_SPENT}"
        with hub.transaction():
            seqs = [seq for (seq,) in hub.rows(sql, cutoff)]
            messages.erase(hub, seqs)
        deleted += len(seqs)
    unit_ids = _forgotten(hub, cutoff)
    for unit_id in unit_ids:
        states.forget(hub, unit_id)
    return {"messages": deleted, "units": len(unit_ids)}


def _forgotten(hub: Hub, cutoff: int) -> list[str]:
    return [unit_id for (unit_id,) in hub.rows(f"SELECT id FROM units WHERE {_FORGOTTEN}", cutoff)]
