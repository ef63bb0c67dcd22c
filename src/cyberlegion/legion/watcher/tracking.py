"""What a watcher does while its agent runs: keep its status true, tell others of trouble, and wake it."""

from __future__ import annotations

import time

from cyberlegion.contract.errors import CodedError, command_line
from cyberlegion.contract.times import now
from cyberlegion.legion.harnesses.screens import UNKNOWN, Sight
from cyberlegion.legion.hub import bells, quiet_marks
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.lifecycle import exits
from cyberlegion.legion.mail import notices
from cyberlegion.legion.units import registry
from cyberlegion.legion.units.record import Unit
from cyberlegion.legion.wake import attachment
from cyberlegion.legion.wake.keyboard import Keyboard
from cyberlegion.legion.watcher import rules
from cyberlegion.legion.watcher.waking import Waker

# Seconds until the next look. Hooks ring for most changes, so a hooked agent needs few.
_EAGER, _OFTEN, _SOMETIMES, _SELDOM = 0.25, 1.0, 3.0, 30.0
_EAGER_FOR = 20.0


class Tracker:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._waker = Waker(hub)
        self._keyboard: Keyboard | None = None
        self._seat: tuple[str | None, ...] = ()
        self._seen: tuple[str, list[str]] = ("", [])
        self._seen_since = 0.0
        self._told_of = 0

    def attend(self, unit: Unit) -> float:
        """Returns the seconds for which nothing needs doing, unless the bell rings."""
        sight = self._look(unit)
        self._believe(unit, sight)
        waiting = self._waker.attend(unit, self._keyboard, sight)
        age = (now() - unit.status_at) / 1000
        if (
            age >= rules.SETTLE
            and self._told_of != unit.status_at
            and (unit.status == "blocked" or not waiting)
        ):
            self._tell(unit)
            self._told_of = unit.status_at
        if unit.status == "starting" and age < _EAGER_FOR:
            return _EAGER
        if waiting or self._told_of != unit.status_at or sight.state not in ("unknown", unit.status):
            return _OFTEN
        return _SELDOM if unit.status == "idle" and unit.hooked else _SOMETIMES

    def _look(self, unit: Unit) -> Sight:
        seat = (unit.pane, unit.harness, unit.process, unit.harness_process)
        if seat != self._seat:
            self._seat, self._keyboard = seat, None
        try:
            if self._keyboard is None and unit.pane:
                self._keyboard = Keyboard(self._hub, unit)
            sight = self._keyboard.look() if self._keyboard else UNKNOWN
        except CodedError:
            sight = UNKNOWN
        # A turn can look idle for a moment, or while a draft hides the hint, but then it does not
        # stand still.
        moving = self._keyboard.rows if self._keyboard and sight.state == "idle" else []
        seen = (sight.state, moving if unit.status == "working" and sight.composer else [])
        if seen != self._seen:
            self._seen, self._seen_since = seen, time.monotonic()
        return sight

    def _believe(self, unit: Unit, sight: Sight) -> None:
        ages = (now() - unit.status_at) / 1000, time.monotonic() - self._seen_since
        status = rules.believed_status(unit.status, ages[0], sight, ages[1], hooked=bool(unit.hooked))
        if status == unit.status:
            return
        with self._hub.transaction(durable=False):
            latest = registry.get(self._hub, unit.id)
            # A hook that spoke while we were looking knows better.
            if latest and (latest.status, latest.status_at) == (unit.status, unit.status_at):
                registry.update(
                    self._hub, unit, status=status, conversed=unit.conversed or status == "working"
                )
                quiet_marks.lift_for(self._hub, unit.id)
        bells.ring(self._hub, unit.id, "spawner")

    def _tell(self, unit: Unit) -> None:
        hub = self._hub
        if unit.status == "blocked" and unit.spawned:
            with hub.transaction():
                focus = command_line("cyberlegion unit focus", unit.id)
                notices.post(hub, unit, "is blocked", f"A person must answer its dialog: {focus}")
            self._notify(unit, f"cyberlegion: {unit.handle} is waiting at a dialog")
        elif unit.status == "idle" and unit.conversed and notices.is_idling_on_a_task(hub, unit):
            read = command_line("cyberlegion unit read", unit.id)
            notices.post(hub, unit, notices.IDLE, f"Its turn ended with no reply: {read}")
        else:
            return
        exits.announce(hub, unit)

    def _notify(self, unit: Unit, text: str) -> None:
        """On the attached pane's server, and on the unit's own if that is another."""
        from cyberlegion.mux.backends import backend_of

        pane = attachment.attached(self._hub)
        refs = [ref for ref in (pane.ref if pane and not pane.is_gone else None, unit.pane_ref) if ref]
        for ref in {(ref.mux, ref.socket): ref for ref in refs}.values():
            try:
                backend_of(ref).notify(ref, text)
            except CodedError:
                continue
