"""Which of a mailbox's messages a caller asks about: by thread, and by sender."""

from __future__ import annotations

from cyberlegion.contract.errors import CodedError
from cyberlegion.legion.actor import Actor
from cyberlegion.legion.mail.messages import Message
from cyberlegion.legion.units import registry

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence


class Filter:
    """Any of `threads` (any at all if there are none), from the unit `sender` or under `label`."""

    def __init__(
        self, threads: Sequence[str] = (), sender: str | None = None, label: str | None = None
    ) -> None:
        self.threads = list(dict.fromkeys(threads))
        self.sender = sender
        self.label = label

    def where(self, recipient: str) -> tuple[str, list[object]]:
        # A thread is short and a mailbox may be long, so `+` keeps SQLite off the mailbox's index.
        clauses = ["+recipient = ?" if self.threads else "recipient = ?"]
        parameters: list[object] = [recipient, *self.threads]
        if self.threads:
            clauses.append(f"thread IN ({', '.join('?' * len(self.threads))})")
        if self.sender:
            clauses.append("+sender = ?")
            parameters.append(self.sender)
        if self.label:
            clauses.append("sender IS NULL AND kind != 'notice' AND sender_name = ?")
            parameters.append(self.label)
        return " AND ".join(clauses), parameters

    def admits(self, message: Message) -> bool:
        return (
            (not self.threads or message.thread in self.threads)
            and self.sender in (None, message.sender)
            and (not self.label or (message.sender is None and message.sender_name == self.label))
        )


def asked(actor: Actor, threads: Sequence[str], source: str | None) -> Filter:
    """`source` is a REF if it names a unit, and otherwise a label. `NAME@label` is always a label."""
    if source is None:
        return Filter(threads)
    try:
        return Filter(threads, sender=actor.address(source).id)
    except CodedError as error:
        if error.code != "unit-not-found":
            raise
    label = source.removesuffix("@label")
    # What can't be a label would match nothing for ever, or, if empty, everything.
    registry.check_name(label, "sender")
    return Filter(threads, label=label)
