"""Reading and tidying one's own mail. A list comes with the count of all that match.

With `chars`, only that much of each body is read.
"""

from __future__ import annotations

from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.text import check_choice, check_count, check_filled, check_text
from cyberlegion.contract.times import now
from cyberlegion.legion.actor import Actor
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.hub.ids import mint
from cyberlegion.legion.mail import mailbox, messages
from cyberlegion.legion.mail import queries as mail_queries
from cyberlegion.legion.mail.messages import Message

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from cyberlegion.legion.mail.bulk import UnreadIds

# This many are acked in one transaction, without loading what works in turns.
_FEW = 200


class PendingAck:
    """An ack that is known to be writable. `confirm` writes it, once the caller has been answered."""

    def __init__(self, hub: Hub, ids: list[str] | UnreadIds) -> None:
        if ids:
            mailbox.prepare_ack(hub)
        self._hub = hub
        self.ids = ids

    def confirm(self) -> None:
        if len(self.ids) > _FEW:
            from cyberlegion.legion.mail import bulk

            bulk.ack(self._hub, self.ids)
        elif self.ids:
            with self._hub.transaction():
                for each in self.ids:
                    messages.ack(self._hub, each, now())


def inbox(
    actor: Actor,
    *,
    threads: Sequence[str] = (),
    sender: str | None = None,
    kind: str | None = None,
    unread_only: bool = False,
    limit: int | None = None,
    chars: int | None = None,
) -> tuple[list[Message], int, int]:
    """The messages, how many match, and how many of the whole mailbox are unread."""
    from cyberlegion.legion.mail import filters  # Not loaded for `ack`.

    limit = check_count(limit, "limit")
    for token in threads:
        check_filled(thread=token)
    check_filled(sender=sender)
    check_choice(kind, "kind", messages.KINDS)
    me = actor.me()
    wanted = filters.asked(actor, threads, sender)
    wanted.kind = kind
    found, count = mailbox.inbox(actor.hub, me, wanted, unread_only=unread_only, limit=limit, chars=chars)
    return found, count, mail_queries.unread_count(actor.hub, me.id)


def read(actor: Actor, message_id: str, chars: int | None = None) -> Message:
    """A message that the caller received or sent."""
    check_filled(message=message_id)
    return mailbox.read(actor.hub, actor.me(), message_id, chars)


def ack(actor: Actor, ids: Sequence[str]) -> PendingAck:
    """All of these, or if one is not in the mailbox, none."""
    for each in ids:
        check_filled(message=each)
    return PendingAck(actor.hub, [each.id for each in mailbox.received(actor.hub, actor.me(), ids)])


def ack_unread(actor: Actor) -> PendingAck:
    from cyberlegion.legion.mail import bulk

    return PendingAck(actor.hub, bulk.UnreadIds(actor.hub, actor.me().id))


def delete(actor: Actor, ids: Sequence[str]) -> list[Message]:
    """All of these, or if one is not in the mailbox, none."""
    from cyberlegion.legion.mail import bulk

    for each in ids:
        check_filled(message=each)
    found = mailbox.received(actor.hub, actor.me(), ids)
    bulk.delete(actor.hub, [message.id for message in found])
    return found


def sent(actor: Actor, limit: int | None, chars: int | None = None) -> tuple[list[Message], int]:
    return mail_queries.sent(actor.hub, actor.me().id, check_count(limit, "limit"), chars)


def thread(
    actor: Actor, token: str, limit: int | None, chars: int | None = None
) -> tuple[list[Message], int]:
    check_filled(thread=token)
    return mailbox.thread(actor, token, check_count(limit, "limit"), chars)


def search(actor: Actor, text: str, limit: int | None, chars: int | None = None) -> tuple[list[Message], int]:
    from cyberlegion.legion.mail.search import search  # Not loaded for `inbox` and `ack`.

    if not check_text(text, "TEXT").strip():
        raise CodedError("usage-error", "TEXT can't be empty")
    return search(actor.hub, actor.me(), text, check_count(limit, "limit"), chars)


def fresh_thread() -> str:
    return mint()
