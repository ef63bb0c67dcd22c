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
from cyberlegion.legion.hub import bells
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.mail import queries as mail_queries
from cyberlegion.legion.mail import sending
from cyberlegion.legion.mail.messages import Message
from cyberlegion.legion.units import liveness, queries
from cyberlegion.legion.units.record import Status, Unit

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
    from cyberlegion.legion.units import changes

    if obstacle := _in_a_copy(hub, queries.require_open(unit)) or _out_of_reach(hub, unit):
        return obstacle
    asked = now()
    changes.set_nudge(hub, unit, asked)
    bells.ring(hub, unit.id, bells.WATCHER)

    def taken() -> bool:
        return (queries.get(hub, unit.id) or unit).nudged_at is None

    return _from_watcher(hub, unit, taken, lambda _, at: at >= asked, time.monotonic())


def _ring(hub: Hub, message: Message, unit: Unit, started: float) -> Outcome | Callable[[], Outcome]:
    """The outcome, or a function that waits to see it."""
    if unit.host:
        forwarding = _ring_link(hub, unit)
        return ("off", "--no-nudge") if message.quiet else forwarding
    if unit.is_standing and not message.quiet:
        from cyberlegion.legion.wake import notifier_start

        notifier_start.ring(hub, message.sender)
    try:
        if message.quiet:
            return "off", "--no-nudge"
        if _is_awaited(hub, message):
            return lambda: _from_waiter(hub, message, unit, started)
        from cyberlegion.legion.wake import reply_loops

        if reply_loops.hold_if_looping(hub, message):
            return "off", reply_loops.WHY
    finally:
        bells.ring(hub, unit.id)
    if unit.is_standing:
        from cyberlegion.legion.wake import attachment

        if (agent := attachment.agent(hub)) is None:
            return _notify(hub, message)
        unit = agent
        bells.ring(hub, agent.id)
    if obstacle := _in_a_copy(hub, unit):
        return obstacle
    if unit.hooked and liveness.status(unit) is Status.WORKING:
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
    if not bells.listeners(hub, message.recipient, bells.WAITER):
        return False
    from cyberlegion.legion.mail.waiting import is_awaited

    return is_awaited(hub, message)


def _in_a_copy(hub: Hub, unit: Unit) -> Outcome | None:
    if not unit.is_agent or bells.listeners(hub, unit.id, bells.WATCHER):
        return None
    from cyberlegion.legion.units import copies

    original = copies.original_of(hub, unit)
    return ("unreachable", f"this hub is a copy, and it reads the one at {original}") if original else None


def _notify(hub: Hub, message: Message) -> Outcome:
    from cyberlegion.legion.wake import attachment

    try:
        return attachment.notify(hub)
    except CodedError as error:
        if error.code != "sandbox-denied" or not bells.listeners(hub, message.sender or "-", bells.WATCHER):
            raise
    bells.ring(hub, message.sender or "-", bells.WATCHER)
    return "deferred", "your watcher will notify the attached pane"


def _out_of_reach(hub: Hub, unit: Unit) -> Outcome | None:
    if liveness.status(unit) is Status.EXITED:
        return "unreachable", "it has exited"
    if not unit.is_agent:
        return "unreachable", "it is not an agent, and is not waiting for mail"
    if unit.awaits_setup:
        return "deferred", "its set-up is still running"
    if not bells.listeners(hub, unit.id, bells.WATCHER):
        from cyberlegion.legion.wake import watcher_start

        if unit.pending:
            return "deferred", "it is still starting"
        if not watcher_start.ensure(hub, unit):
            return "unreachable", "it has no watcher, and sees its mail at its next prompt"
    return None


def _from_waiter(hub: Hub, message: Message, unit: Unit, started: float) -> Outcome:
    """A claim is not yet an arrival: the waiter may be killed before it has printed."""
    while _is_awaited(hub, message) and not _has_arrived(hub, message):
        latest = mail_queries.header(hub, message.id)
        if time.monotonic() > started + (_SEE_WATCHER if latest and latest.claim else _SEE_AWAIT):
            return "queued", None
        time.sleep(0.002)
    if _has_arrived(hub, message):
        return "rung", None
    outcome = _ring(hub, message, unit, started)
    return outcome if isinstance(outcome, tuple) else outcome()


def _from_watcher(
    hub: Hub, unit: Unit, arrived: Callable[[], bool], covers: Callable[[int, int], bool], started: float
) -> Outcome:
    """`covers` says whether a report, made for mail up to some point at some time, is about ours."""
    while not arrived():
        if report := (queries.get(hub, unit.id) or unit).wake_report:
            seq, at, wake, why = json.loads(report)
            if covers(seq, at):
                return wake, why
        if time.monotonic() > started + _SEE_WATCHER:
            return "deferred", "its watcher has not rung yet"
        time.sleep(0.01)
    return "rung", None


def _has_arrived(hub: Hub, message: Message) -> bool:
    latest = mail_queries.header(hub, message.id)
    return bool(latest and (latest.surfaced_at or latest.acked_at))


def _guarded(step: Callable[..., T], *arguments: object) -> T | Outcome:
    try:
        return step(*arguments)
    except CodedError as error:
        return "unreachable", error.message
    except (OSError, KeyboardInterrupt):
        return "deferred", "the wake was not seen through"
