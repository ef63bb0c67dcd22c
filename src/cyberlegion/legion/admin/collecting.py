"""`admin gc`: delete acked mail that is done with, ended approvals, landings and plans, and forgotten units.

A thread is finished when its last message is old enough, no open mailbox has any of it unread, and
no running unit was briefed on it. That is worked out once, without the write lock. Under the lock it
is only asked whether the thread has come to life since.
"""

from __future__ import annotations

from collections.abc import Container, Iterator

from cyberlegion.contract.shape import Payload
from cyberlegion.contract.times import now
from cyberlegion.legion.admin import landings, plans
from cyberlegion.legion.approvals import queries as approval_queries
from cyberlegion.legion.approvals import states as approvals
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.hub.turns import Turns
from cyberlegion.legion.lifecycle import states
from cyberlegion.legion.mail import bulk, notices
from cyberlegion.legion.mail import queries as mail_queries
from cyberlegion.legion.notifier import queue

_RUNNING = "status NOT IN ('exited', 'closed')"
_OPEN_LANDING = "state IN ('queued', 'checking', 'held')"
# The subquery names no outer row, so SQLite runs it once.
_SPENT = f"""acked_at NOTNULL AND +thread NOT IN (
    SELECT thread FROM messages AS other
    WHERE sent_at > ?1
    OR acked_at ISNULL AND (SELECT status FROM units WHERE id = other.recipient) != 'closed'
    UNION ALL SELECT thread FROM units WHERE thread NOTNULL AND {_RUNNING})"""
_STILL_SPENT = f"""SELECT 1 FROM messages WHERE seq = ?1
    AND NOT EXISTS (SELECT 1 FROM messages AS other WHERE other.thread = messages.thread AND other.seq > ?2)
    AND NOT EXISTS (SELECT 1 FROM units WHERE units.thread = messages.thread AND {_RUNNING})"""


def collect(hub: Hub, older_than: float, *, apply: bool) -> Payload:
    """How many of each kind were deleted, or without `apply` would be."""
    cutoff = now() - round(older_than * 1000)
    ended = approval_queries.ended_before(hub, cutoff)
    old_plans = plans.collect(hub, cutoff, apply=apply)
    needed = plans.needed_by_others(hub, old_plans)
    of_work = {**landings.collect(hub, cutoff, needed, apply=apply), "plans": len(old_plans)}
    if not apply or not hub.exists():
        spent = hub.value(f"SELECT count(*) FROM messages WHERE {_SPENT}", cutoff) or 0
        units = len(_forgotten(hub, cutoff, needed, staying=f"NOT ({_SPENT})"))
        return {"messages": spent, "units": units, "approvals": len(ended), **of_work}
    turns = Turns(hub)
    deleted = _delete_spent(hub, turns, cutoff)
    if ended:
        turns.run(ended, lambda approval_id: approvals.forget(hub, approval_id))
    if unit_ids := _forgotten(hub, cutoff, needed, staying="TRUE"):
        turns.run(unit_ids, lambda unit_id: states.forget(hub, unit_id))
    notices.tidy(hub)
    queue.drop_read_failures(hub)
    return {"messages": deleted, "units": len(unit_ids), "approvals": len(ended), **of_work}


def _delete_spent(hub: Hub, turns: Turns, cutoff: int) -> int:
    newest = mail_queries.last_seq(hub)
    generation = hub.generation
    deleted = 0
    # A temporary table is this connection's own: it takes no lock on the hub, and little memory.
    hub.rows("DROP TABLE IF EXISTS temp.spent")
    hub.rows(f"CREATE TEMP TABLE spent AS SELECT seq FROM messages WHERE {_SPENT} ORDER BY seq", cutoff)

    def listed() -> Iterator[int]:
        if hub.generation != generation:
            raise hub.replaced()
        row = 1
        while seq := hub.value("SELECT seq FROM temp.spent WHERE rowid = ?", row):
            yield seq
            row += 1

    def delete(seq: int) -> int | None:
        nonlocal deleted
        if not hub.value(_STILL_SPENT, seq, newest):
            return None
        deleted += 1
        return bulk.erase(hub, seq)

    turns.run(listed(), delete)
    return deleted


def _forgotten(hub: Hub, cutoff: int, needed: Container[str], *, staying: str) -> list[str]:
    """`staying` is the condition for the mail that counts."""
    sql = f"""SELECT id FROM units WHERE status = 'closed' AND status_at <= ?1
        AND NOT EXISTS (SELECT 1 FROM messages WHERE recipient = units.id AND {staying})
        AND NOT EXISTS (SELECT 1 FROM messages WHERE sender = units.id AND {staying})
        AND id NOT IN (SELECT author FROM landings WHERE {_OPEN_LANDING} AND author NOTNULL)
        AND id NOT IN (SELECT submitter FROM landings WHERE {_OPEN_LANDING} AND submitter NOTNULL)
        AND id NOT IN (SELECT report_to FROM units WHERE status != 'closed' AND report_to NOTNULL)
        AND id NOT IN (SELECT spawned_by FROM units WHERE status != 'closed' AND spawned_by NOTNULL)"""
    return [unit_id for (unit_id,) in hub.rows(sql, cutoff) if unit_id not in needed]
