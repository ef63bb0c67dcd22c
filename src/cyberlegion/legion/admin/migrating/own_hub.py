"""Reads a hub of ours, of any schema up to today's, from a snapshot."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields

from cyberlegion.legion.admin.migrating import own_plans
from cyberlegion.legion.admin.migrating.records import MessageRecord, Report, Source, UnitRecord
from cyberlegion.legion.admin.migrating.snapshots import corrupt, snapshot
from cyberlegion.legion.approvals import states as approvals
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.landing import queries as landing_queries
from cyberlegion.legion.landing.record import Landing

_UNITS = f"""SELECT {", ".join(field.name for field in fields(UnitRecord))} FROM units
             ORDER BY status IN ('exited', 'closed'), named_at DESC, rowid DESC"""
_REMOTE = "SELECT id FROM units WHERE host NOTNULL"
_UNSENT = """SELECT host, count(*) FROM (
    SELECT host, receipt FROM outbox UNION ALL SELECT host, receipt FROM unconfirmed
) WHERE receipt ISNULL GROUP BY host"""
_ORPHANS = "SELECT DISTINCT recipient FROM messages WHERE recipient NOT IN (SELECT id FROM units)"
_NEXT_MESSAGE = f"""SELECT seq, {", ".join(field.name for field in fields(MessageRecord))}
                    FROM messages LEFT JOIN bodies USING (seq) WHERE seq > ? ORDER BY seq LIMIT 1"""


def is_in(folder: str) -> bool:
    return os.path.lexists(Hub(folder).path)


@contextmanager
def read(folder: str, report: Report) -> Iterator[Source]:
    with snapshot(folder) as copy:
        # Requests stay behind, so the mail about them must not arrive as unread.
        approvals.close_all(copy, None, "its hub was merged into another")
        units = [UnitRecord(*row) for row in _rows(copy, folder, _UNITS)]
        remote = {unit_id for (unit_id,) in _rows(copy, folder, _REMOTE)}
        for host, count in _rows(copy, folder, _UNSENT):
            why = (
                f"{count} messages to {host} are not known to have arrived; run that hub's link to send them"
            )
            report.skip(folder, "unit-remote", why)
        for unit in units:
            # Another machine's unit is kept for its old mail, and must not become a mailbox here.
            if unit.id in remote:
                unit.status = "closed"
            elif unit.status not in ("standing", "closed"):
                unit.status = "exited"
        units += [UnitRecord(unit_id, "") for (unit_id,) in _rows(copy, folder, _ORPHANS)]
        messages, landings = _messages(copy, folder, report), _landings(copy, folder, report)
        yield Source(folder, units, messages, landings, own_plans.read(copy, folder, report))


def _landings(copy: Hub, folder: str, report: Report) -> Iterator[Landing]:
    """An open one stays behind, or two hubs would land it."""
    for (landing_id,) in _rows(copy, folder, "SELECT id FROM landings ORDER BY seq"):
        try:
            landing = landing_queries.get(copy, landing_id)
        except (ValueError, TypeError, sqlite3.OperationalError):
            report.skip(Hub(folder).path, "hub-corrupt", f"landing {landing_id} can't be read")
            continue
        if landing and landing.is_open:
            why = f"landing {landing.id} of {landing.source} is {landing.state}, and stays in that hub"
            report.skip(folder, "land-held", f"{why}; let it end there, or submit it again here")
        elif landing:
            yield landing


def _messages(copy: Hub, folder: str, report: Report) -> Iterator[MessageRecord]:
    seq = 0
    while rows := _rows(copy, folder, _NEXT_MESSAGE, seq):
        seq, *values = rows[0]
        message = MessageRecord(*values)
        if isinstance(message.body, str):
            yield message
        else:
            report.skip(Hub(folder).path, "hub-corrupt", f"message {message.id} has no body")


def _rows(copy: Hub, folder: str, sql: str, *parameters: object) -> list[sqlite3.Row]:
    try:
        return copy.rows(sql, *parameters)
    except sqlite3.OperationalError:
        # A missing table, or text that is not UTF-8: neither fails the integrity check.
        raise corrupt(folder) from None
