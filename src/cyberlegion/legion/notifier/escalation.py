"""Giving the owner a copy of a notice that its reader has left unread, or can't act on.

Unread means not acked. That a hook has shown it proves nothing: the turn may have failed, or passed
over it. A reader who deals with the matter ends the wait too, since the notice is then withdrawn or
its unit closed.
"""

from __future__ import annotations

import time

from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.times import duration, now
from cyberlegion.legion import settings
from cyberlegion.legion.hub import person
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.lifecycle import owners
from cyberlegion.legion.mail import notices
from cyberlegion.legion.mail import queries as mail_queries
from cyberlegion.legion.mail.messages import Message
from cyberlegion.legion.notifier.places import Places
from cyberlegion.legion.units import copies, liveness, queries
from cyberlegion.legion.units.record import Status, Unit
from cyberlegion.legion.wake import ringing

_SETTINGS_LAST = 15.0
# A gate may settle a dialog at once.
_BLOCKED_FOR_MS = 2000


class Escalator:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._places = Places({})
        self._read_at = time.monotonic()
        self._known: set[str] = set()

    def attend(self) -> None:
        waiting = notices.escalating(self._hub)
        if time.monotonic() > self._read_at + _SETTINGS_LAST or not self._known.issuperset(waiting):
            self._places = Places(person.variables(self._hub))
            self._read_at, self._known = time.monotonic(), set(waiting)
        for message_id, about in waiting.items():
            self._attend_to(message_id, about)

    def _attend_to(self, message_id: str, about: notices.About) -> None:
        hub = self._hub
        message, unit = mail_queries.header(hub, message_id), queries.get(hub, about.unit)
        if not (message and unit) or message.acked_at or unit.is_closed or copies.original_of(hub, unit):
            notices.end_escalation(hub, message_id)
        elif why := _helplessness(queries.get(hub, message.recipient)) or self._lateness(message, unit):
            self._escalate(message_id, unit, about, why)

    def _lateness(self, message: Message, unit: Unit) -> str | None:
        owner = owners.find(self._hub, unit)
        folders = [unit.repo, (owner.repo or owner.cwd) if owner else None]
        try:
            patience = self._places.setting("escalateAfter", folders)[0].escalate_after
        except CodedError:
            patience = settings.ESCALATE_AFTER  # `mux doctor` names the bad value.
        if now() < message.sent_at + patience * 1000:
            return None
        return f"has not read it within {duration(patience)}"

    def _escalate(self, message_id: str, unit: Unit, about: notices.About, why: str) -> None:
        hub = self._hub
        with hub.transaction():
            message = mail_queries.get(hub, message_id)
            if not notices.end_escalation(hub, message_id) or not message or message.acked_at:
                return
            owner = owners.owner_of(hub, unit)
            body = f"{message.body}\n\nThis went to {message.recipient_name or 'its spawner'}, which {why}."
            notices.store(hub, owner, message.subject or unit.handle, body, message.thread, about)
        ringing.ring_mailbox(hub, owner.id)


def _helplessness(reader: Unit | None) -> str | None:
    if reader is None or reader.is_closed:
        return "is closed"
    if liveness.has_ended(reader):
        return "has exited"
    if trouble := reader.trouble_facts:
        return f"is in trouble ({trouble['cause']})"
    if reader.status is Status.BLOCKED and now() >= reader.status_at + _BLOCKED_FOR_MS:
        return "is blocked"
    return None
