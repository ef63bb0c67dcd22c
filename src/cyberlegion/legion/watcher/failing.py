"""The watcher's part in trouble: it finds the failures that no hook tells of, and starts the retries."""

from __future__ import annotations

from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.times import now
from cyberlegion.legion import harnesses
from cyberlegion.legion.harnesses.failures import Failure
from cyberlegion.legion.harnesses.screens import Sight
from cyberlegion.legion.harnesses.transcripts import Transcript
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.lifecycle import states, trouble
from cyberlegion.legion.mail import notices
from cyberlegion.legion.units import queries
from cyberlegion.legion.units.record import Status, Unit
from cyberlegion.legion.wake import watcher_start
from cyberlegion.legion.wake.keyboard import Keyboard
from cyberlegion.legion.watcher import rules


class FailureWatch:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._transcript: Transcript | None = None
        self._looked_for: tuple[int, int] | None = None

    def read(self, unit: Unit, sight: Sight) -> None:
        """Not during a turn, in which a harness may yet get over a failure."""
        if not (unit.transcript and unit.harness) or sight.state == "working":
            return
        if self._transcript is None or self._transcript.path != unit.transcript:
            self._transcript = Transcript.near_end(unit.transcript)
        failure = harnesses.load(unit.harness).failure_in(self._transcript)
        if failure is None:
            return
        with self._hub.transaction():
            if queries.refresh(self._hub, unit) and not _is_stale(failure, unit):
                if unit.status is Status.WORKING:
                    states.report(self._hub, unit, Status.IDLE)
                trouble.begin(self._hub, unit, failure)
                self._looked_for = None

    def attend(self, unit: Unit, keyboard: Keyboard | None, sight: Sight) -> None:
        facts = unit.trouble_facts or {}
        # Without hooks, a try may be over before any look has seen it.
        was_rung = facts.get("woken") and not unit.nudged_at
        if facts and not facts.get("triedAt") and (was_rung or unit.status is Status.WORKING):
            trouble.note_try(self._hub, unit)
        if unit.status in (Status.IDLE, Status.BLOCKED) and sight.state != "working":
            self._look_when_settled(unit, keyboard)
        if (due := trouble.due_at(unit)) and due <= now():
            trouble.retry(self._hub, unit)
        trouble.give_up_if_unwoken(self._hub, unit)

    def _look_when_settled(self, unit: Unit, keyboard: Keyboard | None) -> None:
        """Once for each end of a turn, and each dialog."""
        turn = _turn(unit)
        if turn == self._looked_for or now() - max(turn) < rules.SETTLE * 1000:
            return
        failure = _on_screen(unit, keyboard)
        if not (failure or unit.trouble):
            # Those from before an exit stay until the unit is back and well.
            notices.withdraw(self._hub, unit, notices.TROUBLE)
            self._looked_for = turn
            return
        with self._hub.transaction():
            if not queries.refresh(self._hub, unit) or _turn(unit) != turn:
                return
            if failure:
                trouble.begin(self._hub, unit, failure)
            if _turn(unit)[1]:
                # The try has come to an end or a dialog, and to no failure that we know.
                trouble.end(self._hub, unit)
            trouble.tell(self._hub, unit)
        self._looked_for = _turn(unit)


def see_to_spawner(hub: Hub, unit: Unit) -> None:
    """An agent in trouble runs no hook that would replace a killed watcher, and only a watcher retries it."""
    spawner = queries.get(hub, unit.report_to)
    if spawner and spawner.trouble and not spawner.pending:
        watcher_start.ensure(hub, spawner)


def next_look(unit: Unit) -> float | None:
    """The seconds after which the unit's trouble needs attention."""
    if _turn(unit)[1] and unit.status is Status.IDLE:
        return rules.SETTLE / 2
    due = trouble.due_at(unit)
    return None if due is None else max(due - now(), 10) / 1000


def _turn(unit: Unit) -> tuple[int, int]:
    return unit.status_at, (unit.trouble_facts or {}).get("triedAt") or 0


def _is_stale(failure: Failure, unit: Unit) -> bool:
    """A transcript also tells of earlier turns, and of the session's earlier runs."""
    began = max(unit.started_at or 0, unit.primed_at, unit.recovered_at, _turn(unit)[1])
    return failure.at is not None and failure.at < began


def _on_screen(unit: Unit, keyboard: Keyboard | None) -> Failure | None:
    if not (keyboard and unit.harness and unit.conversed):
        return None
    try:
        return harnesses.load(unit.harness).failure_on(keyboard.screen())
    except CodedError:
        return None
