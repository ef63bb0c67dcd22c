"""What a watcher does while its agent runs: keep its status true, tell others of trouble, and wake it."""

from __future__ import annotations

import time

from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.times import now
from cyberlegion.legion.approvals import queries as approval_queries
from cyberlegion.legion.approvals import states as approvals
from cyberlegion.legion.harnesses.screens import UNKNOWN, Sight
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.lifecycle import states
from cyberlegion.legion.units.record import Status, Unit
from cyberlegion.legion.wake.keyboard import Keyboard
from cyberlegion.legion.watcher import alarm, failing, rules
from cyberlegion.legion.watcher.background import BackgroundWatch
from cyberlegion.legion.watcher.waking import Waker

# Seconds until the next look. Hooks ring for most changes, so a hooked agent needs few.
_EAGER, _OFTEN, _SOMETIMES, _SELDOM = 0.25, 1.0, 3.0, 30.0
_EAGER_FOR = 20.0


class Tracker:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._background = BackgroundWatch(hub)
        self._waker = Waker(hub)
        self._failures = failing.FailureWatch(hub)
        self._keyboard: Keyboard | None = None
        self._place: tuple[object, ...] = ()
        self._seen: tuple[str, list[str]] = ("", [])
        self._seen_since = 0.0
        self._told_of = 0
        self._on_screen: set[str] = set()

    def attend(self, unit: Unit) -> float:
        """Returns the seconds for which nothing needs doing, unless the bell rings."""
        seconds = self._attend(unit)
        failing.see_to_spawner(self._hub, unit)
        return min(seconds, failing.next_look(unit) or seconds)

    def _attend(self, unit: Unit) -> float:
        sight = self._look(unit)
        self._failures.read(unit, sight)
        if unit.after_asking:
            self._tend_requests(unit, sight)
        self._believe(unit, sight)
        # Taken first, so that a status is never told of before the screen was searched for a failure.
        since, age = unit.status_at, (now() - unit.status_at) / 1000
        self._failures.attend(unit, self._keyboard, sight)
        if self._background.attend(unit, sight):
            self._told_of = 0
        waiting = self._waker.attend(unit, self._keyboard, sight)
        if (
            age >= rules.SETTLE
            and self._told_of != unit.status_at == since
            and (unit.status is Status.BLOCKED or not waiting)
        ):
            self._told_of = self._tell(unit, sight)
        if unit.status is Status.STARTING and age < _EAGER_FOR:
            return _EAGER
        if unit.asking:
            return _OFTEN
        if waiting or self._told_of != unit.status_at or sight.state not in ("unknown", unit.status):
            return _OFTEN
        if unit.background and unit.owed_thread:
            return _SOMETIMES
        return _SELDOM if unit.status is Status.IDLE and unit.hooked else _SOMETIMES

    def _look(self, unit: Unit) -> Sight:
        place = (unit.pane, unit.harness, unit.process, unit.harness_process, unit.hooked)
        if place != self._place:
            self._place, self._keyboard = place, None
        try:
            if self._keyboard is None and unit.pane:
                self._keyboard = Keyboard(self._hub, unit)
            sight = self._keyboard.look() if self._keyboard else UNKNOWN
        except CodedError:
            sight = UNKNOWN
        # A turn can look idle for a moment, or while a draft hides the hint, but then it does not
        # stand still.
        moving = self._keyboard.rows if self._keyboard and sight.state == "idle" else []
        seen = (sight.state, moving if unit.status is Status.WORKING and sight.composer else [])
        if seen != self._seen:
            self._seen, self._seen_since = seen, time.monotonic()
        return sight

    def _tend_requests(self, unit: Unit, sight: Sight) -> None:
        """A dialog that was up and has gone was answered there, long before a slow call's hook says so."""
        approvals.close_orphans(self._hub, unit.id)
        found = approval_queries.open_ones(self._hub, unit.id)
        if sight.state == "blocked":
            self._on_screen = {each.id for each in found if each.in_pane and not each.call.subagent}
        elif sight.state != "unknown" and time.monotonic() - self._seen_since >= _OFTEN:
            for approval in found:
                if approval.id in self._on_screen:
                    approvals.close(self._hub, approval, approvals.IN_PANE)
        if not found:
            states.go_on(self._hub, unit)

    def _believe(self, unit: Unit, sight: Sight) -> None:
        ages = (now() - unit.status_at) / 1000, time.monotonic() - self._seen_since
        status = rules.believed_status(unit.status, ages[0], sight, ages[1], hooked=bool(unit.hooked))
        # A dialog shows for a moment even if the gate settles it at once.
        may_pass = status is Status.BLOCKED and ages[1] < rules.SETTLE and (unit.access or {}).get("relays")
        if status is not unit.status and not unit.asking and not may_pass:
            states.observe(self._hub, unit, status)

    def _tell(self, unit: Unit, sight: Sight) -> int:
        """Returns the instant of the status that has now been dealt with."""
        since = unit.status_at
        if states.lasted(self._hub, unit, sight.question) and unit.status is Status.BLOCKED:
            alarm.show(self._hub, unit, "is waiting at a dialog")
        return since
