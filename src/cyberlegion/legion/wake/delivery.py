"""Store first, then wake, and say truthfully what the wake came to. A failed wake never fails a send.

The sender never types. It rings the recipient's listeners, and reports what it then sees happen.
"""

from __future__ import annotations

import json
import time

from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.shape import Payload
from cyberlegion.contract.times import now
from cyberlegion.legion.actor import Actor
from cyberlegion.legion.hub import bells, quiet_marks
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.mail import messages, sending
from cyberlegion.legion.mail.messages import Message
from cyberlegion.legion.units import liveness, registry
from cyberlegion.legion.units.record import Unit

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import TypeVar

    T = TypeVar("T")

Outcome = tuple[str, str | None]

# How long a sender stays to see the outcome. The wake itself goes on regardless.
_SEE_AWAIT = 0.25
_SEE_WATCHER = 4.0


def send(actor: Actor, draft: sending.Draft) -> list[Payload]:
    hub = actor.hub
    stored = sending.store(actor, draft)
    started = time.monotonic()
    # Every recipient is rung before any is waited for.
    pending = [_guarded(_ring, hub, message, unit, started) for message, unit in stored]
    rows = []
    for (message, unit), outcome in zip(stored, pending, strict=True):
        wake, why = outcome if isinstance(outcome, tuple) else _guarded(outcome)
        addressed = {"id": message.id, "to": unit.id, "toHandle": unit.handle, "thread": message.thread}
        rows.append({**addressed, "wake": wake, "why": why})
    return rows


def ring(hub: Hub, message: Message, unit: Unit) -> None:
    """Wake for a message that came from another machine, as its sender would have here."""
    _guarded(_ring, hub, message, unit, time.monotonic())


def nudge(hub: Hub, unit: Unit) -> Outcome:
    """Wake a unit now, and have its hook repeat what is unread."""
    if obstacle := _out_of_reach(hub, registry.require_open(unit)):
        return obstacle
    asked = now()
    with hub.transaction():
        registry.update(hub, unit, nudged_at=asked)
        quiet_marks.lift_for(hub, unit.id)
    bells.ring(hub, unit.id, "watcher")

    def taken() -> bool:
        return (registry.get(hub, unit.id) or unit).nudged_at is None

    return _from_watcher(hub, unit, taken, lambda _, at: at >= asked, time.monotonic())


def announce(hub: Hub, recipient: str) -> None:
    """Ring for mail that we stored ourselves, where there is no sender to report to."""
    sending.announce(hub, recipient)
    unit = registry.get(hub, recipient)
    if unit and unit.host:
        _ring_link(hub, unit)
    elif unit and unit.status == "standing":
        from cyberlegion.legion.wake import attachment

        if host := attachment.agent(hub):
            sending.announce(hub, host.id)
        elif attachment.has_news(hub):
            _guarded(attachment.notify, hub)
    elif unit and not unit.pending:
        from cyberlegion.legion.wake import watcher_start

        _guarded(watcher_start.ensure, hub, unit)


def _ring(hub: Hub, message: Message, unit: Unit, started: float) -> Outcome | Callable[[], Outcome]:
    """The outcome, or a function that waits to see it."""
    if unit.host:
        forwarding = _ring_link(hub, unit)
        return ("off", "--no-nudge") if message.quiet else forwarding
    try:
        if message.quiet:
            return "off", "--no-nudge"
        if bells.listeners(hub, unit.id, "await") and _is_awaited(hub, message):
            return lambda: _from_waiter(hub, message, started)
        if held := _held(hub, message):
            return held
    finally:
        sending.announce(hub, unit.id)
    if unit.status == "standing":
        from cyberlegion.legion.wake import attachment

        if (host := attachment.agent(hub)) is None:
            return _notify(hub, message)
        unit = host
        sending.announce(hub, host.id)
    if unit.hooked and liveness.status(unit) == "working":
        return "queued", None
    if obstacle := _out_of_reach(hub, unit):
        return ("rung", None) if _has_arrived(hub, message) else obstacle
    return lambda: _from_watcher(
        hub, unit, lambda: _has_arrived(hub, message), lambda seq, _: seq >= message.seq, started
    )


def _ring_link(hub: Hub, unit: Unit) -> Outcome:
    from cyberlegion.legion.units.addresses import LINK

    bells.ring(hub, LINK)
    how = (
        "the link takes it"
        if bells.listeners(hub, LINK, LINK)
        else "the link is not running; it will take it"
    )
    return "deferred", f"{how} to {unit.host}"


def _is_awaited(hub: Hub, message: Message) -> bool:
    from cyberlegion.legion.mail.waiting import is_awaited

    return is_awaited(hub, message)


def _held(hub: Hub, message: Message) -> Outcome | None:
    from cyberlegion.legion.wake import reply_loops

    told = reply_loops.hold_if_looping(hub, message)
    for spawner in told or []:
        announce(hub, spawner)
    return None if told is None else ("off", reply_loops.WHY)


def _notify(hub: Hub, message: Message) -> Outcome:
    from cyberlegion.legion.wake import attachment

    try:
        return attachment.notify(hub)
    except CodedError as error:
        if error.code != "sandbox-denied" or not bells.listeners(hub, message.sender or "-", "watcher"):
            raise
    bells.ring(hub, message.sender or "-", "watcher")
    return "deferred", "your watcher will notify the attached pane"


def _out_of_reach(hub: Hub, unit: Unit) -> Outcome | None:
    if liveness.status(unit) == "exited":
        return "unreachable", "it has exited"
    if unit.harness in (None, "command"):
        return "unreachable", "it is not an agent, and is not waiting for mail"
    if not bells.listeners(hub, unit.id, "watcher"):
        from cyberlegion.legion.wake import watcher_start

        if unit.pending:
            return "deferred", "it is still starting"
        if not watcher_start.ensure(hub, unit):
            return "unreachable", "it has no watcher, and sees its mail at its next prompt"
    return None


def _from_waiter(hub: Hub, message: Message, started: float) -> Outcome:
    while not _has_arrived(hub, message):
        if time.monotonic() > started + _SEE_AWAIT:
            return "queued", None
        time.sleep(0.002)
    return "rung", None


def _from_watcher(
    hub: Hub, unit: Unit, arrived: Callable[[], bool], covers: Callable[[int, int], bool], started: float
) -> Outcome:
    """`covers` says whether a report, made for mail up to some point at some time, is about ours."""
    while not arrived():
        if report := (registry.get(hub, unit.id) or unit).wake_report:
            seq, at, wake, why = json.loads(report)
            if covers(seq, at):
                return wake, why
        if time.monotonic() > started + _SEE_WATCHER:
            return "deferred", "its watcher has not rung yet"
        time.sleep(0.01)
    return "rung", None


def _has_arrived(hub: Hub, message: Message) -> bool:
    return bool(
        messages.count(hub, "seq = ? AND coalesce(claim, surfaced_at, acked_at) NOTNULL", message.seq)
    )


def _guarded(step: Callable[..., T], *arguments: object) -> T | Outcome:
    try:
        return step(*arguments)
    except CodedError as error:
        return "unreachable", error.message
    except (OSError, KeyboardInterrupt):
        return "deferred", "the wake was not seen through"
