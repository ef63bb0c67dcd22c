"""Store first, then wake, and say truthfully what the wake came to. A failed wake never fails a send."""

from __future__ import annotations

import time

from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.shape import Payload
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.mail import messages, sending
from cyberlegion.legion.mail.messages import Message
from cyberlegion.legion.session import Session
from cyberlegion.legion.units import liveness
from cyberlegion.legion.units.registry import Unit

_CONFIRM_AWAIT = 0.25


def send(session: Session, draft: sending.Draft) -> list[Payload]:
    hub = session.hub
    stored = sending.store(session, draft)
    awaited = [not draft.quiet and _is_awaited(hub, message) for message, _ in stored]
    for _, unit in stored:
        sending.announce(hub, unit.id)
    deadline = time.monotonic() + _CONFIRM_AWAIT
    rows = []
    for (message, unit), is_awaited in zip(stored, awaited, strict=True):
        try:
            wake, why = _outcome(hub, message, unit, is_awaited, deadline)
        except CodedError as error:
            wake, why = "unreachable", error.message
        rows.append(
            {"id": message.id, "to": unit.id, "toHandle": unit.handle, "thread": message.thread}
            | {"wake": wake, "why": why}
        )
    return rows


def _is_awaited(hub: Hub, message: Message) -> bool:
    from cyberlegion.legion.mail.waiting import is_awaited

    return is_awaited(hub, message)


def _outcome(
    hub: Hub, message: Message, unit: Unit, awaited: bool, deadline: float
) -> tuple[str, str | None]:
    if message.quiet:
        return "off", "--no-nudge"
    while not (arrived := _has_arrived(hub, message)) and awaited and time.monotonic() < deadline:
        time.sleep(0.002)
    if arrived or awaited:
        return "rung" if arrived else "queued", None
    return "unreachable", "it has exited" if liveness.status(
        unit
    ) == "exited" else "it is not waiting for mail"


def _has_arrived(hub: Hub, message: Message) -> bool:
    return bool(
        messages.count(hub, "seq = ? AND coalesce(claim, surfaced_at, acked_at) NOTNULL", message.seq)
    )
