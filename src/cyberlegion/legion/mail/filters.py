"""Which of a mailbox's messages a caller asks about: by thread, sender and kind."""

from __future__ import annotations

from cyberlegion.contract.errors import CodedError
from cyberlegion.legion.actor import Actor
from cyberlegion.legion.mail.messages import NOTICES, Message
from cyberlegion.legion.units.record import check_name

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

_MOST_THREADS = 10_000


class Filter:
    """Any of `threads` (any at all if there are none), from the unit `sender` or under `label`.

    The label `NOTICES` stands for our own notices.
    """

    def __init__(
        self,
        threads: Sequence[str] = (),
        sender: str | None = None,
        label: str | None = None,
        kind: str | None = None,
    ) -> None:
        self.threads = list(dict.fromkeys(threads))
        self.sender = sender
        self.label = label
        self.kind = kind

    @property
    def shown_label(self) -> str | None:
        return self.label if self.label in (None, NOTICES) else f"{self.label}@label"

    def admits(self, message: Message) -> bool:
        return (
            (not self.threads or message.thread in self.threads)
            and self.kind in (None, message.kind)
            and self.sender in (None, message.sender)
            and (not self.label or message.shown_sender == self.shown_label)
        )


def asked(actor: Actor, threads: Sequence[str], source: str | None) -> Filter:
    """`source` is any `sender` that a listing shows, a REF, or else a label."""
    if len(threads) > _MOST_THREADS:
        raise CodedError("too-large", f"name at most {_MOST_THREADS} threads, not {len(threads)}")
    if source is None or source == NOTICES:
        return Filter(threads, label=source)
    try:
        return Filter(threads, sender=actor.address(source).id)
    except CodedError as error:
        if error.code != "unit-not-found":
            raise
    label = source.removesuffix("@label")
    # What can't be a label would match nothing for ever, or, if empty, everything. A label from
    # another machine is shown as `NAME@HOST@label`.
    check_name(label if label == source else label.partition("@")[0], "sender")
    return Filter(threads, label=label)
