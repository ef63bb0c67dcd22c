"""Telling someone when mail waits for an agent that we can't wake, since we never type on a guess."""

from __future__ import annotations

import time
from collections.abc import Sequence

from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.times import now
from cyberlegion.legion.harnesses.screens import Sight
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.mail import notices
from cyberlegion.legion.mail.messages import Message
from cyberlegion.legion.units import changes
from cyberlegion.legion.units.record import Status, Unit
from cyberlegion.legion.wake import attachment, ringing
from cyberlegion.legion.watcher import rules
from cyberlegion.mux.backends import backend_of

_SOON_MS = 60_000
# For what may well end by itself: a person's draft, or a turn that no screen bears out.
_LATER_MS = 600_000


class Alarm:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._cause: tuple[str, int] | None = None
        self._since = 0.0

    def attend(
        self, unit: Unit, mail: Sequence[Message], sight: Sight, outcome: tuple[str, str | None]
    ) -> None:
        """`mail` is what waits, newest first. Nobody is told again until that mail has been shown."""
        cause = _cause(unit, sight, outcome) if mail else None
        if cause != self._cause:
            self._cause, self._since = cause, time.monotonic()
        if cause is None or mail[-1].seq <= unit.told_unwoken_seq:
            return
        why, patience = cause
        waited = now() - max(mail[-1].sent_at, unit.status_at)
        if waited < patience or time.monotonic() - self._since < rules.SETTLE:
            return
        senders = [message.sender for message in mail if message.sender and message.sender != unit.id]
        told = [unit.report_to] if unit.report_to else list(dict.fromkeys(senders))
        with self._hub.transaction():
            changes.set_told_unwoken(self._hub, unit, mail[0].seq)
            for recipient in told:
                notices.of_unwoken(self._hub, unit, why, recipient, mail[-1].thread)
        for recipient in told:
            ringing.ring_mailbox(self._hub, recipient)
        show(self._hub, unit, f"has mail, and can't be woken: {why}")

    def stand_down(self, unit: Unit) -> None:
        """The mail that someone was told of no longer waits."""
        notices.withdraw(self._hub, unit, notices.UNWOKEN)


def show(hub: Hub, unit: Unit, event: str) -> None:
    """A notification on the attached pane's server, and on the unit's own if that is another."""
    pane = attachment.attached(hub)
    refs = [ref for ref in (pane.ref if pane and not pane.is_gone else None, unit.pane_ref) if ref]
    for ref in {(ref.mux, ref.socket): ref for ref in refs}.values():
        try:
            backend_of(ref).notify(ref, f"cyberlegion: {unit.handle} {event}")
        except CodedError:
            continue


def _cause(unit: Unit, sight: Sight, outcome: tuple[str, str | None]) -> tuple[str, int] | None:
    """What keeps the mail waiting, and for how long that is borne. A dialog has a notice of its own."""
    wake, why = outcome
    if not unit.pane or wake == "rung" or "blocked" in (unit.status, sight.state) or sight.state == "working":
        return None
    if sight.state == "unknown":
        return "its screen is not recognised", _LATER_MS if unit.status is Status.WORKING else _SOON_MS
    if wake == "deferred" and why:
        return why, _LATER_MS if sight.composer else _SOON_MS
    return None
