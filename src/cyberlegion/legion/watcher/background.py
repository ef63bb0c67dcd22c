"""The watcher's part in an agent's background work: finding what no hook tells, above all its end.

`units.background` is null while none runs. It holds `ids`, the tasks that a stop hook listed, and
`offset`, how long the transcript was then; or `ids` is null, for work that only the screen shows.
"""

from __future__ import annotations

import json
import time

from cyberlegion.legion import harnesses
from cyberlegion.legion.harnesses.screens import Sight
from cyberlegion.legion.harnesses.transcripts import Transcript
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.units import changes, queries
from cyberlegion.legion.units.record import Status, Unit
from cyberlegion.legion.watcher import rules

_ON_SCREEN = json.dumps({"ids": None})


class BackgroundWatch:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        # The idle spell whose work was first seen to be over, and when.
        self._over: tuple[int, float] | None = None

    def attend(self, unit: Unit, sight: Sight) -> bool:
        """True if the work has just been recorded as over."""
        if unit.status is not Status.IDLE:
            return False
        if unit.background is None:
            if sight.background:
                self._record(unit, _ON_SCREEN)
            return False
        if _still_runs(unit, sight):
            self._over = None
            return False
        # Its end usually starts a turn, which needs a moment to be heard of.
        if self._over is None or self._over[0] != unit.status_at:
            self._over = unit.status_at, time.monotonic()
        if time.monotonic() - self._over[1] < rules.SETTLE:
            return False
        self._over = None
        return self._record(unit, None)

    def _record(self, unit: Unit, work: str | None) -> bool:
        """A hook that has spoken since `unit` was read knows better."""
        before = unit.status_at, unit.background
        with self._hub.transaction(durable=False):
            if not queries.refresh(self._hub, unit) or (unit.status_at, unit.background) != before:
                return False
            changes.set_background(self._hub, unit, work)
        return True


def _still_runs(unit: Unit, sight: Sight) -> bool:
    work = json.loads(unit.background or _ON_SCREEN)
    if work["ids"] is None:
        return sight.background or sight.state != "idle"
    if not (unit.transcript and unit.harness):
        return True
    ended = harnesses.load(unit.harness).ended_tasks(Transcript(unit.transcript, work["offset"]))
    return not ended.issuperset(work["ids"])
