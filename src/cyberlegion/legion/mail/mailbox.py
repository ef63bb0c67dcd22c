"""Reading and tidying one's own mail. Looking never consumes; a list comes with the count of all matches."""

from __future__ import annotations

from cyberlegion.contract.errors import CodedError, quoted
from cyberlegion.legion.actor import Actor
from cyberlegion.legion.hub import values
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.hub.ids import mint
from cyberlegion.legion.mail import queries
from cyberlegion.legion.mail.messages import Message
from cyberlegion.legion.units.record import Unit

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from cyberlegion.legion.mail.filters import Filter


def inbox(
    hub: Hub, me: Unit, wanted: Filter, *, unread_only: bool, limit: int | None, chars: int | None = None
) -> tuple[list[Message], int]:
    """Unread mail, oldest first; then acked mail, newest first. So a limit never hides what is waiting.

    With `chars`, only that much of each body.
    """
    found = queries.unread(hub, me.id, wanted, limit, chars)
    if not unread_only and len(found) != limit:
        found += queries.acked(hub, me.id, wanted, limit and limit - len(found), chars)
    return found, queries.count_received(hub, me.id, wanted, unread_only=unread_only)


def thread(actor: Actor, token: str, limit: int | None, chars: int | None) -> tuple[list[Message], int]:
    """The latest messages of a thread, in order. A confined caller sees only its own part."""
    if actor.owner:
        actor.me()  # A thread needs no identity, but a wrong one is still named.
    return queries.on_thread(actor.hub, token, actor.me().id if actor.confined else None, limit, chars)


def read(hub: Hub, me: Unit, message_id: str, chars: int | None = None) -> Message:
    """A message that the caller received or sent."""
    message = queries.get(hub, message_id, chars)
    if message and me.id in (message.sender, message.recipient):
        return message
    raise _not_found([message_id])


def received(hub: Hub, me: Unit, ids: Sequence[str]) -> list[Message]:
    """The headers of these messages, if every one is in the caller's mailbox."""
    headers = {each: queries.header(hub, each) for each in ids}
    found = {each: message for each, message in headers.items() if message and message.recipient == me.id}
    if missing := [each for each in headers if each not in found]:
        raise _not_found(missing)
    return list(found.values())


def prepare_ack(hub: Hub) -> None:
    """An ack is written after its output, so first prove with a real write that it can be."""
    with hub.transaction(durable=False):
        # SQLite skips a write that changes no byte, so the value must be a new one.
        values.put(hub, "ack.probe", mint())


def _not_found(ids: Sequence[str]) -> CodedError:
    names = ", ".join(quoted(each) for each in ids[:5])
    return CodedError("message-not-found", f"your mailbox has no message {names}", ["cyberlegion mail inbox"])
