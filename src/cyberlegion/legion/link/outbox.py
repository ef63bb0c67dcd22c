"""The `outbox` table: what is still to be handed to NATS, in order. Triggers fill it.

A row is made in the transaction of the message or ack that it stands for, and goes only once
JetStream has stored the item. So an item can be sent twice, but never not at all.

JetStream may lose what it stored. So the row then moves to the table `unconfirmed`, until its host's
roster says that it was taken, and comes back if that host asks for it again. A host on 0.1.0 confirms
nothing, and nothing is kept for it.
"""

from __future__ import annotations

import json

from cyberlegion.legion.hub import values
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.link.wire import Document
from cyberlegion.legion.mail import queries as mail_queries

_SENT = "link.sent"
_NEVER_CONFIRMS = "link.never-confirms."
_LAST_ASKED = "link.asked."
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
            if host in handed(hub):
                _add_filler(hub, host)


def forget(hub: Hub, host: str, up_to: int) -> None:
    # If a power cut undoes this, the items are sent again, and their receiver drops them.
    with hub.transaction(durable=False):
        if confirms(hub, host):
            _copy_rows(hub, "outbox", "unconfirmed", "host = ? AND number <= ?", host, up_to)
        hub.change("DELETE FROM outbox WHERE host = ? AND number <= ?", host, up_to)
        values.put(hub, _SENT, json.dumps({**handed(hub), host: up_to}))


def confirms(hub: Hub, host: str) -> bool:
    return not values.get(hub, _NEVER_CONFIRMS + host)


def confirm(hub: Hub, host: str, taken: int | None) -> None:
    """`taken` is how far that host's roster says it has got, or None if its version doesn't say."""
    with hub.transaction(durable=False):
        values.put(hub, _NEVER_CONFIRMS + host, taken is None)
        hub.change("DELETE FROM unconfirmed WHERE host = ?1 AND number <= coalesce(?2, number)", host, taken)


def send_again(hub: Hub, host: str, taken: int, request: str) -> int | None:
    """Go back to just after `taken`. The number of items put back, or None if that request was met before."""
    with hub.transaction():
        if values.get(hub, _LAST_ASKED + host) == request:
            return None
        values.put(hub, _LAST_ASKED + host, request)
        _copy_rows(hub, "unconfirmed", "outbox", "host = ? AND number > ?", host, taken)
        again = hub.change("DELETE FROM unconfirmed WHERE host = ? AND number > ? RETURNING 1", host, taken)
        if not again and handed(hub).get(host, 0) > taken:
            _add_filler(hub, host)
        values.put(hub, _SENT, json.dumps({**handed(hub), host: taken}))
    return len(again)


def _add_filler(hub: Hub, host: str) -> None:
    hub.change("INSERT INTO outbox (host, message, receipt) VALUES (?, 0, 'surfaced')", host)


def _copy_rows(hub: Hub, source: str, target: str, where: str, *parameters: object) -> None:
    columns = "number, host, message, receipt"
    hub.change(
        f"INSERT OR IGNORE INTO {target} ({columns}) SELECT {columns} FROM {source} WHERE {where}",
        *parameters,
    )


def latest(hub: Hub) -> dict[str, int]:
    """For each host, the number of the last item that it has been or will be sent."""
    waiting = hub.rows("SELECT host, max(number) FROM outbox GROUP BY host")
    return handed(hub) | {row[0]: row[1] for row in waiting}


def backlog(hub: Hub) -> int:
    return hub.value("SELECT count(*) FROM outbox WHERE receipt ISNULL") or 0


def handed(hub: Hub) -> dict[str, int]:
    """For each host, the number of the last item that JetStream has stored."""
    found: dict[str, int] = json.loads(values.get(hub, _SENT) or "{}")
    return found
