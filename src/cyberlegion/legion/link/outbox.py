"""The `outbox` table: what is still to be handed to NATS, in order. Triggers fill it.

A row is made in the transaction of the message or ack that it stands for, and goes only once
JetStream has stored the item. So an item can be sent twice, but never not at all.
"""

from __future__ import annotations

import json

from cyberlegion.legion.hub import values
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.link.wire import Document
from cyberlegion.legion.mail import queries as mail_queries

_SENT = "link.sent"
_BATCH = 200
# A receipt for no message, which only tells its receiver how far the numbers have got.
_FILLER = {"kind": "receipt", "id": "_", "state": "surfaced"}


def hosts(hub: Hub) -> list[str]:
    return [host for (host,) in hub.rows("SELECT DISTINCT host FROM outbox")]


def waiting(hub: Hub, host: str) -> list[tuple[int, int, str | None]]:
    """The next rows for that host: each one's number, its message's `seq`, and the state of a receipt."""
    rows = hub.rows(
        "SELECT number, message, receipt FROM outbox WHERE host = ? ORDER BY number LIMIT ?", host, _BATCH
    )
    return [(number, seq, receipt) for number, seq, receipt in rows]


def item(hub: Hub, host: str, seq: int, receipt: str | None) -> Document:
    """A filler if the message has been deleted since."""
    if message := mail_queries.at(hub, seq, 0 if receipt else None):
        if receipt:
            return {"kind": "receipt", "id": message.id, "state": receipt}
        return {
            "kind": message.kind,
            "id": message.id,
            "from": message.sender,
            "fromHandle": message.sender_name,
            "to": message.recipient.removesuffix(f"@{host}"),
            "thread": message.thread,
            "replyTo": message.reply_to,
            "subject": message.subject,
            "body": message.body,
            "sentAt": message.sent_at,
            "quiet": bool(message.quiet),
        }
    return _FILLER


def meet(hub: Hub, host: str, our_epoch: str, their_epoch: str) -> None:
    """When either hub is a new one, that host has taken nothing of ours, whatever our roster says was
    sent. A filler puts it in step."""
    name, epochs = f"link.met.{host}", f"{our_epoch} {their_epoch}"
    if values.get(hub, name) != epochs:
        with hub.transaction():
            values.put(hub, name, epochs)
            if host in _sent(hub):
                hub.change("INSERT INTO outbox (host, message, receipt) VALUES (?, 0, 'surfaced')", host)


def forget(hub: Hub, host: str, up_to: int) -> None:
    # If a power cut undoes this, the items are sent again, and their receiver drops them.
    with hub.transaction(durable=False):
        hub.change("DELETE FROM outbox WHERE host = ? AND number <= ?", host, up_to)
        values.put(hub, _SENT, json.dumps({**_sent(hub), host: up_to}))


def latest(hub: Hub) -> dict[str, int]:
    """For each host, the number of the last item that it has been or will be sent."""
    waiting = hub.rows("SELECT host, max(number) FROM outbox GROUP BY host")
    return _sent(hub) | {row[0]: row[1] for row in waiting}


def backlog(hub: Hub) -> int:
    return hub.value("SELECT count(*) FROM outbox WHERE receipt ISNULL") or 0


def _sent(hub: Hub) -> dict[str, int]:
    found: dict[str, int] = json.loads(values.get(hub, _SENT) or "{}")
    return found
