"""The watcher's part in an agent's background work: finding what no hook tells, above all its end.

`units.background` is null while none runs. It holds `ids`, the tasks that a stop hook listed, and
`offset`, how long the transcript was then; or `ids` is null, for work that the watcher itself found.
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

_UNLISTED = json.dumps({"ids": None})


class BackgroundWatch:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        # The idle spell whose work was first seen to be over, and when.
        self._over: tuple[int, float] | None = None
        self._transcript = Transcript("")
        self._subagents: set[str] = set()

    def attend(self, unit: Unit, sight: Sight) -> bool:
        """True if the work has just been recorded as over."""
        if unit.status is not Status.IDLE:
            return False
        if unit.background is None:
            if sight.background or self._has_subagents(unit):
                self._record(unit, _UNLISTED)
            return False
        if self._still_runs(unit, sight):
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

    def _still_runs(self, unit: Unit, sight: Sight) -> bool:
        work = json.loads(unit.background or _UNLISTED)
        if work["ids"] is None:
            # A dialog may hide it. A unit with no pane has no screen to wait for.
            hidden = bool(unit.pane) and sight.state != "idle"
            return sight.background or hidden or self._has_subagents(unit)
        if not (unit.transcript and unit.harness):
            return True
        ended = harnesses.load(unit.harness).ended_tasks(Transcript(unit.transcript, work["offset"]))
        return not ended.issuperset(work["ids"])

    def _has_subagents(self, unit: Unit) -> bool:
        if not (unit.transcript and unit.harness):
            return False
        if self._transcript.path != unit.transcript:
            self._transcript, self._subagents = Transcript(unit.transcript), set()
        since = unit.started_at if unit.spawned else unit.primed_at
        harnesses.load(unit.harness).follow_subagents(self._transcript, self._subagents, since or 0)
        return bool(self._subagents)
