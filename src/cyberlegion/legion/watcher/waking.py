"""The watcher's part in waking: it rings for mail that nothing else will show, until that is confirmed.

It is the only one who rings for its unit, so any number of senders make one doorbell. Each way is
tried once and given time, and a way that did not work gives place to the next. The outcome is
left in the unit's record for senders to report.
"""

from __future__ import annotations

import json
import os
import time

from cyberlegion.contract.times import now
from cyberlegion.legion import harnesses
from cyberlegion.legion.hub import bells
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.lifecycle import trouble
from cyberlegion.legion.mail import queries as mail_queries
from cyberlegion.legion.mail import waiting
from cyberlegion.legion.mail.messages import Message
from cyberlegion.legion.units import changes, liveness, queries
from cyberlegion.legion.units.record import Status, Unit
from cyberlegion.legion.wake import attachment
from cyberlegion.legion.wake.keyboard import Keyboard, obstacle
from cyberlegion.legion.wake.ringing import RETRY_SENTENCE, SENTENCE, sentence_for
from cyberlegion.legion.watcher import rules
from cyberlegion.legion.watcher.alarm import Alarm

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cyberlegion.legion.harnesses.screens import Sight

_REWAKE_PATIENCE = 5.0
_LONGEST_BACKOFF = 30.0
_OVERDUE_MS = 10_000


class Waker:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._tried: set[str] = set()
        self._next_try = 0.0
        self._failures = 0
        self._outcome: tuple[str, str | None] = ("deferred", None)
        self._turn = 0
        self._rung_nudge = 0
        self._alarm = Alarm(hub)

    def attend(self, unit: Unit, keyboard: Keyboard | None, sight: Sight) -> bool:
        """Do what can be done now. True if there is something to try again soon."""
        mail = self._waiting(unit)
        nudged_at = (unit.nudged_at or 0) if unit.nudged_at != self._rung_nudge else 0
        if unit.status_at != self._turn or not (mail or nudged_at):
            self._tried, self._next_try, self._failures, self._turn = set(), 0.0, 0, unit.status_at
        if unit.told_unwoken_seq and not (mail and mail[-1].seq <= unit.told_unwoken_seq):
            self._alarm.stand_down(unit)
        if not (mail or nudged_at):
            left = _left_in(sight)
            if keyboard and keyboard.left_text and left and not obstacle(sight, left):
                # A dialog came between our text and its Enter, and a hook has shown the mail since.
                keyboard.submit(left)
                keyboard.left_text = False
            return False
        if why := trouble.hold(unit):
            self._report(unit, mail[0].seq if mail else 0, 0, ("deferred", why))
            return False
        # A stop hook runs before the screen shows the turn's end. That is no reason to give a sender.
        just_stopped = unit.status is Status.IDLE and now() - unit.status_at < rules.SETTLE * 1000
        if just_stopped and sight.state == "working":
            return True
        if time.monotonic() >= self._next_try:
            since = mail[-1].sent_at if mail else nudged_at
            self._outcome = self._try(unit, keyboard, sight, now() - since > _OVERDUE_MS)
        self._alarm.attend(unit, mail, sight, self._outcome)
        newest = mail[0].seq if mail else 0
        if keyboard and self._outcome[0] == "rung":
            newest = self._note_doorbell(unit, newest, keyboard.entered_at)
        self._report(unit, newest, nudged_at, self._outcome)
        return self._outcome[0] not in ("rung", "unreachable")

    def _report(self, unit: Unit, newest: int, nudged_at: int, outcome: tuple[str, str | None]) -> None:
        report = json.dumps([newest, nudged_at, *outcome])
        if report != unit.wake_report:
            with self._hub.transaction(durable=False):
                changes.set_wake_report(self._hub, unit, report)

    def _note_doorbell(self, unit: Unit, newest: int, entered_at: int) -> int:
        """One doorbell serves all that came before its Enter, and nothing later: the turn may be over."""
        self._rung_nudge = unit.nudged_at or 0
        with self._hub.transaction(durable=False):
            newest = max([newest, *(each.seq for each in self._waiting(unit) if each.sent_at < entered_at)])
            changes.set_rung_seq(self._hub, unit, max(newest, unit.rung_seq))
            latest = queries.get(self._hub, unit.id)
            # Where there is a hook, it must still find the nudge, to repeat what is unread.
            if latest and not latest.hooked and latest.nudged_at == unit.nudged_at:
                changes.set_nudge(self._hub, unit, None)
        return newest

    def _waiting(self, unit: Unit) -> list[Message]:
        """Newest first."""
        boxes = attachment.mailboxes(self._hub, unit)
        found = mail_queries.to_wake_for(self._hub, boxes, unit.rung_seq)
        return [message for message in found if not waiting.is_awaited(self._hub, message)]

    def _try(
        self, unit: Unit, keyboard: Keyboard | None, sight: Sight, overdue: bool
    ) -> tuple[str, str | None]:
        hub = self._hub
        if unit.asking:
            return "deferred", "it waits for its owner to answer a request"
        # Each waiting hook is tried once. One that has taken another's place may have missed its ring.
        waiting_hooks = set(bells.listeners(hub, unit.id, bells.WAITING_HOOK)) - self._tried
        way, why = rules.way_to_wake(
            unit.status,
            hooked=bool(unit.hooked),
            doubtful=overdue and sight.state == "unknown",
            rewake=bool(waiting_hooks) and not sight.sessionless,
            # After Esc, Codex keeps its queue until the person sends something.
            queue="queue" not in self._tried
            and bool(unit.hooked and unit.conversed and not unit.interrupted),
            keyboard=keyboard is not None,
        )
        if way in ("wait", "none", "hook"):
            return {"wait": "deferred", "none": "unreachable", "hook": "queued"}[way], why
        if way == "keyboard":
            assert keyboard
            return self._type(keyboard, sight, _left_in(sight) or sentence_for(unit))
        self._tried |= waiting_hooks if way == "rewake" else {way}
        if way == "rewake":
            bells.ring(hub, unit.id, bells.WAITING_HOOK)
            self._next_try = time.monotonic() + _REWAKE_PATIENCE
        elif not self._queue(unit):
            return self._try(unit, keyboard, sight, overdue)
        return "queued", None

    def _queue(self, unit: Unit) -> bool:
        assert unit.harness
        harness, process = harnesses.load(unit.harness), liveness.probe(unit.harness_process)[1]
        if not (process and unit.session):
            return False
        if not harness.start_turn(unit.session, sentence_for(unit), process, process.environ() or os.environ):
            return False
        self._next_try = time.monotonic() + harness.turn_patience
        return True

    def _type(self, keyboard: Keyboard, sight: Sight, sentence: str) -> tuple[str, str | None]:
        if why := obstacle(sight, sentence):
            return "deferred", why
        if why := keyboard.submit(sentence):
            self._failures += 1
            self._next_try = time.monotonic() + min(2.0 * self._failures, _LONGEST_BACKOFF)
        return ("deferred", why) if why else ("rung", None)


def _left_in(sight: Sight) -> str | None:
    """The sentence of ours that the composer holds."""
    return next(filter(sight.holds, (SENTENCE, RETRY_SENTENCE)), None)
