"""Counting a unit's running time against its deadline.

The count is monotonic, so neither a sleeping machine nor a change of the date uses any up. It is saved
in the hub, where a successor takes it up.
"""

from __future__ import annotations

import math
import time

from cyberlegion.contract.times import now
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.lifecycle import deadlines, stopping
from cyberlegion.legion.units import changes, queries
from cyberlegion.legion.units.record import ExitCause, Unit

_SAVE_EVERY = 30.0
# Nobody rings when a holder is killed.
_LOOK_WHILE_STOPPED = 5.0


class Clock:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._process: str | None = None
        self._used = 0.0
        self._running_since: float | None = None

    def start(self, unit: Unit, began: float) -> None:
        """Its program has run since then."""
        if unit.deadline:
            self._process, self._used, self._running_since = unit.process, unit.time_used / 1000, began

    def attend(self, unit: Unit) -> float:
        """End the program if its time is up. Returns the seconds for which nothing needs doing."""
        if not (unit.deadline and unit.spawned and unit.process):
            return math.inf
        self._count(unit)
        left = unit.deadline / 1000 - self._used
        if unit.exit_cause == ExitCause.DEADLINE or (left <= 0 and self._strike(unit)):
            stopping.stop_program(unit)
            return _LOOK_WHILE_STOPPED
        is_stopped = deadlines.is_stopped(self._hub, unit)
        if is_stopped:
            self._running_since = None
        elif self._running_since is None:
            self._running_since = time.monotonic()
        if is_stopped != (unit.counted_at is None) or self._used - unit.time_used / 1000 >= _SAVE_EVERY:
            self._save(unit)
        return _LOOK_WHILE_STOPPED if is_stopped else min(left, _SAVE_EVERY)

    def stop(self, unit: Unit) -> None:
        """The program has ended, or another watcher is to take over."""
        if self._running_since is not None and unit.process == self._process:
            self._count(unit)
            self._running_since = None
            self._save(unit)

    def _count(self, unit: Unit) -> None:
        if unit.process != self._process:
            self._process, self._used, self._running_since = unit.process, unit.time_used / 1000, None
        if self._running_since is not None:
            since, self._running_since = self._running_since, time.monotonic()
            self._used += self._running_since - since

    def _strike(self, unit: Unit) -> bool:
        """The cause is recorded first, so that whoever sees the exit knows it."""
        hub = self._hub
        with hub.transaction():
            is_same = queries.refresh(hub, unit) and unit.process == self._process
            # A send-back may have renewed the deadline since it was read.
            is_due = is_same and unit.deadline and unit.deadline / 1000 <= self._used
            if not is_due or unit.status.has_ended or deadlines.is_stopped(hub, unit):
                return False
            changes.set_out_of_time(hub, unit)
        self._running_since = None
        return True

    def _save(self, unit: Unit) -> None:
        counted_at = None if self._running_since is None else now()
        with self._hub.transaction(durable=False):
            changes.set_time_used(self._hub, unit, round(self._used * 1000), counted_at)
