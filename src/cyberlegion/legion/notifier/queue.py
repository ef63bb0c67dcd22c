"""The table `to_notify`: the messages that `notify` has yet to succeed for.

A trigger adds each message to a standing unit that is not quiet, whoever stores it. `retry_at` is when
to run next, and null once that is given up. `process` is the stamp of a run that is under way.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from cyberlegion.contract.times import now
from cyberlegion.legion.hub.database import Hub

_FIRST_PAUSE_MS, _LONGEST_PAUSE_MS = 2000, 900_000
_NEWS_FOR_MS = 86_400_000
_UNREAD = "EXISTS (SELECT 1 FROM messages WHERE id = message AND acked_at ISNULL)"


@dataclass(frozen=True)
class Entry:
    message: str
    queued_at: int
    failures: int
    retry_at: int | None
    error: str | None
    process: str | None

    @property
    def is_old_news(self) -> bool:
        return now() > self.queued_at + _NEWS_FOR_MS


def pause_after(failures: int) -> int:
    return min(_FIRST_PAUSE_MS << (failures - 1), _LONGEST_PAUSE_MS)


def due(hub: Hub) -> list[Entry]:
    """First tries go before retries."""
    return _select(hub, "retry_at <= ? ORDER BY failures > 0, rowid", now())


def begun(hub: Hub) -> list[Entry]:
    return _select(hub, "process NOTNULL")


def failing(hub: Hub) -> list[Entry]:
    """Of messages that are still unread, oldest first."""
    return _select(hub, f"failures AND {_UNREAD} ORDER BY rowid")


def has_waited_since(hub: Hub, at: int) -> bool:
    """Whether any of the notifier's work, escalation included, is that old."""
    sql = """SELECT 1 FROM to_notify WHERE retry_at NOTNULL AND queued_at < ?1 UNION ALL
             SELECT 1 FROM notices JOIN messages ON id = message
             WHERE escalates AND acked_at ISNULL AND sent_at < ?1"""
    return bool(hub.value(sql, at))


def begin(hub: Hub, message_id: str, process: str | None) -> None:
    with hub.transaction(durable=False):
        hub.change("UPDATE to_notify SET process = ? WHERE message = ?", process, message_id)


def fail(hub: Hub, entry: Entry, error: str) -> None:
    failures = entry.failures + 1
    retry_at = None if entry.is_old_news else now() + pause_after(failures)
    sql = "UPDATE to_notify SET failures = ?, retry_at = ?, error = ?, process = NULL WHERE message = ?"
    with hub.transaction(durable=False):
        hub.change(sql, failures, retry_at, error, entry.message)


def drop(hub: Hub, message_ids: Iterable[str]) -> None:
    with hub.transaction(durable=False):
        for message_id in message_ids:
            hub.change("DELETE FROM to_notify WHERE message = ?", message_id)


def drop_read_failures(hub: Hub) -> None:
    """The person has the message, which is all that another try could bring about."""
    where = f"failures AND process ISNULL AND NOT {_UNREAD}"
    if found := _select(hub, where):
        drop(hub, [entry.message for entry in found])


def _select(hub: Hub, where: str, *parameters: object) -> list[Entry]:
    columns = "message, queued_at, failures, retry_at, error, process"
    return [Entry(*row) for row in hub.rows(f"SELECT {columns} FROM to_notify WHERE {where}", *parameters)]
