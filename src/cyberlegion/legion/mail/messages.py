"""The tables of messages and their bodies. A message has one recipient, and its text never changes.

This module has the record and the writes; `bulk` has those of any size, and `queries` the reads.
"""

from __future__ import annotations

from cyberlegion.contract.shape import Payload
from cyberlegion.contract.times import instant, now
from cyberlegion.legion.hub import quiet_marks
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.hub.ids import mint

TYPE_CHECKING = False
if TYPE_CHECKING:
    import sqlite3
    from collections.abc import Iterable

FIELDS = "id kind from fromHandle sender to toHandle subject thread replyTo body sentAt read state"
KINDS = ("mail", "brief", "notice")
# The sender that a notice is shown as.
NOTICES = "@notice"
# The `quiet` of a message that a reply loop keeps from waking anyone. Plain 1 is `--no-nudge`.
HELD = 2
# How much of a body can be read without reading all of it. It is more than any output shows of a cut one.
BEGINNING = 5000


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


def insert(hub: Hub, body: str, copy_of: Message | None = None, /, **columns: object) -> Message:
    """Returns the message's header. `copy_of` is the first of several with this body, which are inserted
    one after the other in one transaction."""
    columns = {"id": mint(), "sent_at": now(), **columns}
    marks = ", ".join("?" * len(columns))
    sql = f"INSERT INTO messages ({', '.join(columns)}) VALUES ({marks}) RETURNING *"
    with hub.transaction():
        message = Message(hub.rows(sql, *columns.values())[0])
        if len(body) <= 2 * BEGINNING:
            hub.rows("INSERT INTO texts (seq, body) VALUES (?, ?)", message.seq, body)
        else:
            first = copy_of or message
            if first is message:
                hub.rows("INSERT INTO long_bodies VALUES (?, ?)", first.seq, body)
            hub.rows(
                "INSERT INTO texts VALUES (?, ?, ?, ?)", message.seq, body[:BEGINNING], first.seq, len(body)
            )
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
    with hub.transaction():
        for message in messages:
            ack(hub, message.id, at or now())


def ack(hub: Hub, message_id: str, at: int) -> None:
    """In the caller's transaction."""
    sql = "UPDATE messages SET acked_at = coalesce(acked_at, ?), claim = NULL WHERE id = ?"
    hub.rows(sql, at, message_id)


def _mark(hub: Hub, messages: Iterable[Message], assignment: str, *parameters: object) -> None:
    # By id: a hub that was restored meanwhile may have given the `seq` to another message.
    with hub.transaction():
        for message in messages:
            hub.change(f"UPDATE messages SET {assignment} WHERE id = ?", *parameters, message.id)


def erase(hub: Hub, seqs: Iterable[int]) -> None:
    with hub.transaction():
        for seq in seqs:
            hub.rows("DELETE FROM texts WHERE seq = ?", seq)
            hub.rows("DELETE FROM messages WHERE seq = ?", seq)
