"""Reading and tidying one's own mail. A list comes with the count of all that match."""

from __future__ import annotations

from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.text import check_count, check_filled, check_text
from cyberlegion.legion.actor import Actor
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.hub.ids import mint
from cyberlegion.legion.mail import mailbox, messages
from cyberlegion.legion.mail import queries as mail_queries
from cyberlegion.legion.mail.messages import Message

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence


class PendingAck:
    """An ack that is known to be writable. `confirm` writes it, once the caller has been answered."""

    def __init__(self, hub: Hub, found: list[Message]) -> None:
        mailbox.prepare_ack(hub, found)
        self._hub = hub
        self.messages = found

    def confirm(self) -> None:
        if self.messages:
            messages.mark_acked(self._hub, self.messages)


def inbox(
    actor: Actor,
    *,
    threads: Sequence[str] = (),
    sender: str | None = None,
    unread_only: bool = False,
    limit: int | None = None,
) -> tuple[list[Message], int, int]:
    """The messages, how many match, and how many of the whole mailbox are unread."""
    from cyberlegion.legion.mail import filters  # Not loaded for `ack`.

    limit = check_count(limit, "limit")
    for token in threads:
        check_filled(thread=token)
    check_filled(sender=sender)
    me = actor.me()
    wanted = filters.asked(actor, threads, sender)
    found, count = mailbox.inbox(actor.hub, me, wanted, unread_only=unread_only, limit=limit)
    return found, count, mail_queries.unread_count(actor.hub, me.id)


def read(actor: Actor, message_id: str) -> Message:
    """A message that the caller received or sent."""
    check_filled(message=message_id)
    return mailbox.read(actor.hub, actor.me(), message_id)


def ack(actor: Actor, ids: Sequence[str]) -> PendingAck:
    """All of these, or if one is not in the mailbox, none."""
    for each in ids:
        check_filled(message=each)
    return PendingAck(actor.hub, mailbox.received(actor.hub, actor.me(), ids))


def ack_unread(actor: Actor) -> PendingAck:
    return PendingAck(actor.hub, mailbox.all_unread(actor.hub, actor.me()))


def delete(actor: Actor, ids: Sequence[str]) -> list[Message]:
    for each in ids:
        check_filled(message=each)
    return mailbox.delete(actor.hub, actor.me(), ids)


def sent(actor: Actor, limit: int | None) -> tuple[list[Message], int]:
    return mail_queries.sent(actor.hub, actor.me().id, check_count(limit, "limit"))


def thread(actor: Actor, token: str, limit: int | None) -> tuple[list[Message], int]:
    check_filled(thread=token)
    return mailbox.thread(actor, token, check_count(limit, "limit"))


def search(actor: Actor, text: str, limit: int | None) -> tuple[list[Message], int]:
    from cyberlegion.legion.mail.search import search  # Not loaded for `inbox` and `ack`.

    if not check_text(text, "TEXT").strip():
        raise CodedError("usage-error", "TEXT can't be empty")
    return search(actor.hub, actor.me(), text, check_count(limit, "limit"))


def fresh_thread() -> str:
    return mint()
