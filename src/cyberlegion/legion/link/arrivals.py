"""Storing what other hubs sent: each item once, in its sender's order. Nothing here starts or ends a program.

Items from one hub arrive in the order of their numbers, and the last number taken is stored in the
same transaction as the item. A repeat is therefore known for ever, whatever JetStream remembers.
A hub that a restore or a power cut took back in time uses numbers again, so mail under an old number
is still taken if it was written later than any before it.

An item names the one that it comes `after`. If that has not arrived, JetStream has lost it; its sender
still has both, and sends them again in order.
"""

from __future__ import annotations

import json
import os
from collections.abc import Sequence

from cyberlegion.contract import rewriting
from cyberlegion.contract.errors import quoted
from cyberlegion.contract.text import reason
from cyberlegion.contract.times import now
from cyberlegion.legion.hub import values
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.hub.ids import mint
from cyberlegion.legion.lifecycle import states
from cyberlegion.legion.link.wire import Document, Malformed
from cyberlegion.legion.mail import messages
from cyberlegion.legion.mail import queries as mail_queries
from cyberlegion.legion.mail.messages import Message
from cyberlegion.legion.units import queries
from cyberlegion.legion.units.record import Status, Unit

SET_ASIDE = "set-aside"
_TAKEN = "link.taken."
_RETURNED_CHARACTERS = 4000


class Gap(Exception):
    """An item before this one is missing."""


def positions(hub: Hub) -> dict[str, list[object]]:
    """For each host, the epoch and number of the last item taken from it."""
    return {host: json.loads(stored)[:2] for host, stored in values.under(hub, _TAKEN).items()}


def taken_up_to(hub: Hub, host: str, epoch: str) -> int:
    return _taken(hub, host, epoch)[0]


def pass_over(hub: Hub, host: str, epoch: str, number: int) -> None:
    """Count an item that can't be read, or its host's roster would stay ahead of us."""
    _advance(hub, host, epoch, number, 0)


def take(hub: Hub, host: str, epoch: str, number: int, item: Document) -> tuple[Message, Unit] | None:
    """Call within a transaction. Gives what was stored, and for whom, if anyone is to be woken."""
    if (item["after"] or 0) > taken_up_to(hub, host, epoch):
        raise Gap
    # A receipt does no harm twice.
    if not _advance(hub, host, epoch, number, item.get("sentAt", 0)) and item["kind"] != "receipt":
        return None
    known = mail_queries.header(hub, item["id"])
    if item["kind"] == "receipt":
        if known and known.recipient.endswith(f"@{host}"):
            (messages.mark_acked if item["state"] == "acked" else messages.mark_surfaced)(hub, [known])
        return None
    if known:
        # A hub restored from a backup sends again what was in its outbox then.
        if known.sender_name == f"{item['fromHandle']}@{host}":
            return None
        raise Malformed("its id is that of another message")
    sender = _sender(hub, host, item) if item["from"] and item["kind"] == "mail" else None
    recipient = queries.get(hub, item["to"])
    if recipient is None or recipient.host or recipient.is_closed:
        if sender is None:
            raise Malformed("its recipient is gone, and it has no sender to go back to")
        return _return_to(hub, sender, item), sender
    message = messages.insert(
        hub,
        item["body"],
        id=item["id"],
        kind=item["kind"],
        sender=sender and sender.id,
        sender_name=f"{item['fromHandle']}@{host}",
        recipient=recipient.id,
        thread=item["thread"],
        reply_to=item["replyTo"],
        subject=item["subject"] if item["kind"] == "mail" else f"On {host}: {item['subject'] or ''}",
        sent_at=item["sentAt"],
        quiet=bool(item["quiet"]),
    )
    return message, recipient


def set_aside(hub: Hub, subject: str, why: str, data: Sequence[bytes]) -> str:
    """Keep what can't be taken in a file, and return its path."""
    path = os.path.join(hub.folder(SET_ASIDE), f"{now()}-{mint()}")
    try:
        with open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.writelines([json.dumps({"subject": subject, "why": why}).encode(), b"\n", *data])
            file.flush()
            rewriting.sync(file.fileno())
    except OSError as error:
        raise hub.unwritable(reason(error)) from None
    return path


def _taken(hub: Hub, host: str, epoch: str) -> tuple[int, int]:
    """The last number and the latest `sentAt`. Both start again when another hub takes the host's name."""
    known, number, latest = json.loads(values.get(hub, _TAKEN + host) or "[null, 0, 0]")
    return (number, latest) if known == epoch else (0, 0)


def _advance(hub: Hub, host: str, epoch: str, number: int, sent_at: int) -> bool:
    """False for a repeat."""
    last, latest = _taken(hub, host, epoch)
    if number <= last and sent_at <= latest:
        return False
    values.put(hub, _TAKEN + host, json.dumps([epoch, number, max(sent_at, latest)]))
    return True


def _sender(hub: Hub, host: str, item: Document) -> Unit:
    """A unit's mail can come before the roster that lists it, and must be answerable."""
    unit_id, handle = f"{item['from']}@{host}", f"{item['fromHandle']}@{host}"
    if unit := queries.get(hub, unit_id):
        return unit
    holder = queries.by_handle(hub, handle)
    if holder and not holder.status.has_ended:
        states.mirror(hub, holder.id, handle, Status.EXITED, {})
    return states.mirror(hub, unit_id, handle, Status.ACTIVE, {"host": host})


def _return_to(hub: Hub, sender: Unit, item: Document) -> Message:
    body = item["body"][:_RETURNED_CHARACTERS] + "…" * (len(item["body"]) > _RETURNED_CHARACTERS)
    return messages.insert(
        hub,
        f"Message {item['id']} was not delivered: unit {quoted(item['to'])} is closed or unknown. "
        f"It said:\n{body}",
        kind="notice",
        sender_name="cyberlegion",
        recipient=sender.id,
        thread=item["thread"],
        reply_to=item["id"],
        subject="undeliverable",
    )
