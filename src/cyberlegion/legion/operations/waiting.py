"""Waiting for mail."""

from __future__ import annotations

from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.shape import Payload
from cyberlegion.contract.text import check_filled
from cyberlegion.legion.actor import Actor
from cyberlegion.legion.mail import filters, waiting
from cyberlegion.legion.mail.messages import Message

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

DEFAULT_TIMEOUT = waiting.DEFAULT_TIMEOUT


class Claim:
    """Messages that no other waiter gets until `close`. They stay unread unless `confirm` comes first."""

    def __init__(self, waiter: waiting.Waiter, found: list[Message]) -> None:
        self._waiter = waiter
        self.messages = found

    def awaited(self) -> list[Payload]:
        """The units from which the missing replies are expected."""
        return [waiting.summary(unit) for unit in self._waiter.awaited()]

    def confirm(self) -> None:
        self._waiter.consume()

    def leave_unread(self) -> None:
        self._waiter.leave_unread()

    def close(self) -> None:
        self._waiter.close()


def wait(
    actor: Actor,
    *,
    threads: Sequence[str] = (),
    sender: str | None = None,
    each: bool = False,
    timeout: float | None = None,
    max_wait: float | None = None,
    chars: int | None = None,
) -> Claim:
    """The oldest unread match, or with `each` one on every thread. It holds none if `max_wait` ran out.

    A `timeout` of None is the default, and 0 is never. With `chars`, only that much of each body is read.
    """
    if each and not threads:
        raise CodedError(
            "missing-argument",
            "--all waits for one message on each --thread, and needs them",
            retries=[{"thread": ["TOKEN"]}],
        )
    wanted = _filter(actor, threads, sender)
    waiter = waiting.Waiter(actor.hub, actor.me().id, wanted, each=each, chars=chars)
    try:
        return Claim(waiter, waiter.wait(timeout, max_wait))
    except BaseException:
        waiter.close()
        raise


def watch(actor: Actor, *, threads: Sequence[str] = (), sender: str | None = None) -> Iterator[Message]:
    """Mail that is unread now, then all that arrives. Acks nothing."""
    wanted = _filter(actor, threads, sender)
    return waiting.stream(actor.hub, actor.me(), wanted)


def _filter(actor: Actor, threads: Sequence[str], sender: str | None) -> filters.Filter:
    for thread in threads:
        check_filled(thread=thread)
    check_filled(sender=sender)
    return filters.asked(actor, threads, sender)
