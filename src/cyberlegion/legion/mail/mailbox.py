"""Reading and tidying one's own mail. Looking never consumes; a list comes with the count of all matches."""

from __future__ import annotations

from cyberlegion.contract.errors import CodedError, quoted
from cyberlegion.legion.actor import Actor
from cyberlegion.legion.hub import values
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.hub.ids import mint
from cyberlegion.legion.mail import messages
from cyberlegion.legion.mail.filters import Filter
from cyberlegion.legion.mail.messages import Message
from cyberlegion.legion.units.record import Unit

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence


def inbox(
    hub: Hub, me: Unit, wanted: Filter, *, unread_only: bool, limit: int | None, chars: int | None = None
) -> tuple[list[Message], int]:
    """Unread mail, oldest first; then acked mail, newest first. So a limit never hides what is waiting.

    With `chars`, only that much of each body.
    """
    body = _start(chars) if chars else "body"
    where, parameters = wanted.where(me.id)
    unread = f"{where} AND acked_at IS NULL"
    found = messages.select(hub, f"{unread} ORDER BY seq LIMIT ?", *parameters, limit or -1, body=body)
    if unread_only:
        return found, messages.count(hub, unread, *parameters)
    room = limit - len(found) if limit else -1
    found += messages.select(
        hub, f"{where} AND acked_at IS NOT NULL ORDER BY seq DESC LIMIT ?", *parameters, room, body=body
    )
    return found, messages.count(hub, where, *parameters)


def unread_count(hub: Hub, unit_id: str) -> int:
    return messages.count(hub, "recipient = ? AND acked_at IS NULL", unit_id)


def unread_by_sender(hub: Hub, me: Unit) -> dict[str | None, int]:
    """Labels and notices count under None."""
    sql = "SELECT sender, count(*) FROM messages WHERE recipient = ? AND acked_at IS NULL GROUP BY +sender"
    return {row[0]: row[1] for row in hub.rows(sql, me.id)}


def all_unread(hub: Hub, me: Unit) -> list[Message]:
    return messages.headers(hub, "recipient = ? AND acked_at IS NULL ORDER BY seq", me.id)


def sent(hub: Hub, me: Unit, limit: int | None) -> tuple[list[Message], int]:
    """Newest first."""
    found = messages.select(hub, "sender = ? ORDER BY seq DESC LIMIT ?", me.id, limit or -1)
    return found, messages.count(hub, "sender = ?", me.id)


def involving(hub: Hub, unit_id: str, limit: int, chars: int) -> list[Message]:
    """The latest that a unit sent or received, newest first, with the first `chars` of each body."""
    latest = "SELECT seq FROM (SELECT seq FROM messages WHERE {} = ?1 ORDER BY seq DESC LIMIT ?2)"
    where = f"seq IN ({latest.format('sender')} UNION {latest.format('recipient')})"
    return messages.select(hub, f"{where} ORDER BY seq DESC LIMIT ?2", unit_id, limit, body=_start(chars))


def thread(actor: Actor, token: str, limit: int | None) -> tuple[list[Message], int]:
    """The latest messages of a thread, in order. A confined caller sees only its own part."""
    where, parameters = "thread = ?", [token]
    if actor.owner:
        actor.me()  # A thread needs no identity, but a wrong one is still named.
    if actor.confined:
        where, parameters = "thread = ? AND ? IN (sender, recipient)", [token, actor.me().id]
    found = messages.select(actor.hub, f"{where} ORDER BY seq DESC LIMIT ?", *parameters, limit or -1)
    return found[::-1], messages.count(actor.hub, where, *parameters)


def read(hub: Hub, me: Unit, message_id: str) -> Message:
    """A message that the caller received or sent."""
    for message in messages.select(hub, "id = ? AND ? IN (sender, recipient)", message_id, me.id):
        return message
    raise _not_found([message_id])


def received(hub: Hub, me: Unit, ids: Sequence[str]) -> list[Message]:
    """The headers of these messages, if every one is in the caller's mailbox."""
    found = {each: messages.headers(hub, "id = ? AND recipient = ?", each, me.id) for each in ids}
    if missing := [each for each, matches in found.items() if not matches]:
        raise _not_found(missing)
    return [matches[0] for matches in found.values()]


def prepare_ack(hub: Hub, found: Sequence[Message]) -> None:
    """An ack is written after its output, so first prove with a real write that it can be."""
    if found:
        with hub.transaction(durable=False):
            # SQLite skips a write that changes no byte, so the value must be a new one.
            values.put(hub, "ack.probe", mint())


def delete(hub: Hub, me: Unit, ids: Sequence[str]) -> list[Message]:
    with hub.transaction():
        found = received(hub, me, ids)
        for message in found:
            messages.erase(hub, "seq = ?", message.seq)
    return found


def _start(chars: int) -> str:
    return f"substr(body, 1, {chars:d})"


def _not_found(ids: Sequence[str]) -> CodedError:
    names = ", ".join(quoted(each) for each in ids[:5])
    return CodedError("message-not-found", f"your mailbox has no message {names}", ["cyberlegion mail inbox"])
