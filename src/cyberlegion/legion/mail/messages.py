"""The `messages` and `bodies` tables. A message has one recipient, and its text never changes.

This module has the record and every write; `queries` has the reads.
"""

from __future__ import annotations

import sqlite3

from cyberlegion.contract.shape import Payload
from cyberlegion.contract.times import instant, now
from cyberlegion.legion.hub import quiet_marks
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.hub.ids import mint

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

FIELDS = "id kind from fromHandle sender to toHandle subject thread replyTo body sentAt read state"
# The sender that a notice is shown as.
NOTICES = "@notice"
# The `quiet` of a message that a reply loop keeps from waking anyone. Plain 1 is `--no-nudge`.
HELD = 2


class Message:
    seq: int
    id: str
    kind: str
    sender: str | None
    sender_name: str
    recipient: str
    recipient_name: str | None
    thread: str
    reply_to: str | None
    subject: str | None
    body: str
    sent_at: int
    quiet: int
    surfaced_at: int | None
    acked_at: int | None
    claim: str | None

    def __init__(self, row: sqlite3.Row) -> None:
        self.__dict__.update(zip(row.keys(), row, strict=True))

    @property
    def shown_sender(self) -> str:
        """No handle holds an `@`, so neither a label nor a notice can pass for a unit."""
        if self.kind == "notice":
            return NOTICES
        return self.sender_name if self.sender else f"{self.sender_name}@label"

    def describe(self) -> Payload:
        return {
            "id": self.id,
            "kind": self.kind,
            "from": self.sender,
            "fromHandle": self.sender_name,
            "sender": self.shown_sender,
            "to": self.recipient,
            "toHandle": self.recipient_name,
            "subject": self.subject,
            "thread": self.thread,
            "replyTo": self.reply_to,
            "body": self.body,
            "sentAt": instant(self.sent_at),
            "read": self.acked_at is not None,
            "state": "acked" if self.acked_at else "surfaced" if self.surfaced_at else "stored",
        }


def insert(hub: Hub, body: str, **columns: object) -> Message:
    """Returns the message's header."""
    columns = {"id": mint(), "sent_at": now(), **columns}
    marks = ", ".join("?" * len(columns))
    sql = f"INSERT INTO messages ({', '.join(columns)}) VALUES ({marks}) RETURNING *"
    with hub.transaction():
        message = Message(hub.change(sql, *columns.values())[0])
        hub.change("INSERT INTO bodies VALUES (?, ?)", message.seq, body)
        quiet_marks.lift_for(hub, message.recipient)
    return message


def claim(hub: Hub, messages: Iterable[Message], waiter: str) -> None:
    _mark(hub, messages, "claim = ?", waiter)


def hold(hub: Hub, message: Message) -> None:
    _mark(hub, [message], "quiet = ?", HELD)


def mark_surfaced(hub: Hub, messages: Iterable[Message]) -> None:
    with hub.transaction(durable=False):
        _mark(hub, messages, "surfaced_at = coalesce(surfaced_at, ?)", now())


def unmark_surfaced(hub: Hub, messages: Iterable[Message]) -> None:
    _mark(hub, messages, "surfaced_at = NULL")


def mark_acked(hub: Hub, messages: Iterable[Message], at: int | None = None) -> None:
    _mark(hub, messages, "acked_at = coalesce(acked_at, ?), claim = NULL", at or now())


def _mark(hub: Hub, messages: Iterable[Message], assignment: str, *parameters: object) -> None:
    # By id: a hub that was restored meanwhile may have given the `seq` to another message.
    with hub.transaction():
        for message in messages:
            hub.change(f"UPDATE messages SET {assignment} WHERE id = ?", *parameters, message.id)


def erase(hub: Hub, seqs: Iterable[int]) -> None:
    with hub.transaction():
        for seq in seqs:
            hub.change("DELETE FROM bodies WHERE seq = ?", seq)
            hub.change("DELETE FROM messages WHERE seq = ?", seq)


def reassign(hub: Hub, old_unit: str, new_unit: str) -> None:
    with hub.transaction():
        hub.change("UPDATE messages SET recipient = ? WHERE recipient = ?", new_unit, old_unit)
        quiet_marks.lift_for(hub, new_unit)
        hub.change("UPDATE messages SET sender = ? WHERE sender = ?", new_unit, old_unit)
