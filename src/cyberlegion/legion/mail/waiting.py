"""Waiting for mail. The sender rings the waiter's bell; nothing polls for messages.

A match is claimed, then printed, then acked. A claim holds only while its waiter lives, so two
waiters never get one message, and one that is killed loses none. Notices are never a match.
"""

from __future__ import annotations

import json
import time

from cyberlegion.contract.errors import CodedError, command_line, quoted
from cyberlegion.contract.shape import Payload
from cyberlegion.contract.times import duration, now
from cyberlegion.legion.hub import bells
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.mail import messages
from cyberlegion.legion.mail import queries as mail_queries
from cyberlegion.legion.mail.filters import Filter
from cyberlegion.legion.mail.messages import NOTICES, Message
from cyberlegion.legion.units import liveness, queries
from cyberlegion.legion.units.record import Status, Unit

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

DEFAULT_TIMEOUT = 600.0
BLOCKED_FOR_MS = 60_000
# Nobody rings for a process that was killed outright, be it the awaited unit or a sender in mid-send.
BACKSTOP = 5.0
_CLAIM_RETRY = 0.05


class Interrupter:
    """Inside its `with`, lets another thread end the waits on one connection, as Ctrl-C would."""

    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._fired = False
        self._waiting: str | None = None

    def fire(self) -> None:
        self._fired = True
        if self._waiting:
            bells.ring(self._hub, self._waiting, bells.WAITER)

    def check(self, unit: str) -> None:
        # In this order, a `fire` is either seen now or rings the bell.
        self._waiting = unit
        if self._fired:
            raise CodedError("interrupted", "the wait was cancelled")

    def __enter__(self) -> None:
        _interrupters[self._hub] = self

    def __exit__(self, *_: object) -> None:
        self._waiting = None
        del _interrupters[self._hub]


_interrupters: dict[Hub, Interrupter] = {}


class Waiter:
    """Takes the oldest unread match, or with `each` the oldest on every thread, all at once or not at all."""

    def __init__(
        self, hub: Hub, me: str, wanted: Filter, *, each: bool = False, chars: int | None = None
    ) -> None:
        if wanted.label == NOTICES:
            message = "a wait never takes a notice; list them, or follow them with `mail watch`"
            raise CodedError("usage-error", message, [f"cyberlegion mail inbox --from {NOTICES}"])
        self._hub = hub
        self._me = me
        self._chars = chars
        self._wanted = wanted
        self._parts = [wanted]
        if each and wanted.threads:
            self._parts = [Filter([thread], wanted.sender, wanted.label) for thread in wanted.threads]
        self._open = self._parts
        self._contested = False
        self._claimed: list[Message] = []
        self._bell = bells.Listener(
            hub, me, bells.WAITER, json.dumps([wanted.threads, wanted.sender, wanted.label])
        )

    def wait(
        self,
        timeout: float | None,
        max_wait: float | None = None,
        meanwhile: Callable[[], object] | None = None,
    ) -> list[Message]:
        """The matches, claimed; none if `max_wait` ran out first. A `timeout` of 0 is never.

        `meanwhile` is called after each look that found nothing.
        """
        timeout = DEFAULT_TIMEOUT if timeout is None else timeout
        started = time.monotonic()
        while not self._claim():
            trouble = self._trouble()
            # A unit may reply and exit between the two looks.
            if trouble and not self._contested:
                if self._claim():
                    break
                if trouble := self._trouble():
                    raise trouble
            waited = time.monotonic() - started
            if max_wait is not None and waited >= max_wait and not 0 < timeout < max_wait:
                return []
            if timeout and waited >= timeout:
                raise self._timed_out(timeout)
            if meanwhile:
                meanwhile()
            limits = [limit - waited for limit in (timeout or None, max_wait) if limit is not None]
            self._bell.wait(min([_CLAIM_RETRY if self._contested else BACKSTOP, *limits]))
        return self._claimed

    def consume(self) -> None:
        messages.mark_acked(self._hub, self._claimed)

    def leave_unread(self) -> None:
        """In place of `consume`: the caller has the matches, and will ack them itself."""
        messages.mark_surfaced(self._hub, self._claimed)

    def close(self) -> None:
        self._bell.close()

    def awaited(self) -> list[Unit]:
        """The units from which the missing replies are expected, as far as the hub knows."""
        units = {unit.id: unit for part in self._open for group in self._sources(part) for unit in group}
        return list(units.values())

    def _claim(self) -> bool:
        if interrupter := _interrupters.get(self._hub):
            interrupter.check(self._me)
        if not self._look():
            return False
        with self._hub.transaction(durable=False):
            found = self._look()
            messages.claim(self._hub, found, self._bell.name)
        # Bodies may be long, so they are read without the lock.
        whole = [mail_queries.get(self._hub, message.id, self._chars) for message in found]
        self._claimed = [message for message in whole if message]
        # If one was deleted just now, the others stay claimed by this waiter, which may take them again.
        return bool(found) and len(self._claimed) == len(found)

    def _look(self) -> list[Message]:
        self._contested = False
        matches = [next(self._unclaimed(part), None) for part in self._parts]
        self._open = [part for part, match in zip(self._parts, matches, strict=True) if not match]
        return [] if self._open else [match for match in matches if match]

    def _unclaimed(self, part: Filter) -> Iterator[Message]:
        seq = 0
        while message := mail_queries.next_to_await(self._hub, self._me, part, seq):
            seq = message.seq
            if self._is_anothers(message):
                self._contested = True
            elif part.threads or not self._is_spoken_for(message):
                yield message

    def _is_spoken_for(self, message: Message) -> bool:
        """A wait on a message's own thread, such as that of `spawn --wait`, comes first."""
        # In this order, since a reservation ends only after its wait has begun.
        return message.thread in _notes(self._hub, self._me, bells.RESERVER) or any(
            each.threads and each.admits(message) for each in _awaited_by(self._hub, self._me)
        )

    def _is_anothers(self, message: Message) -> bool:
        claim = message.claim
        return bool(claim and claim != self._bell.name and bells.is_listening(self._hub, self._me, claim))

    def _sources(self, part: Filter) -> list[list[Unit]]:
        """For each thread, the units that could answer on it. An empty group means that anyone might."""
        if part.sender or part.label:
            sender = queries.get(self._hub, part.sender)
            return [[sender] if sender else []]
        return [queries.asked_on(self._hub, thread, self._me) for thread in part.threads] or [[]]

    def _trouble(self) -> CodedError | None:
        me = queries.get(self._hub, self._me)
        if me is None:
            return _mailbox_lost(self._hub)
        if me.is_closed:
            return CodedError("unit-gone", "your own mailbox was closed", ["cyberlegion unit who"])
        for part in self._open:
            groups = self._sources(part)
            units = [unit for group in groups for unit in group]
            present = [unit for unit in units if not self._has_left(unit)]
            if not all(groups):
                continue
            if not present:
                owes = units[0].owed_thread and units[0].report_to == self._me
                how = "ended without replying" if owes else "has ended, so nothing more will come from it"
                return self._failure("unit-gone", f"{quoted(units[0].handle)} {how}{_why(units[0])}", units)
            if all(self._is_stuck(unit) for unit in present):
                what = f"{quoted(present[0].handle)} is at a dialog that a person must answer"
                return self._failure("unit-blocked", what, present)
            if stalled := self._stalled(present, part):
                return stalled
        return None

    def _stalled(self, present: list[Unit], part: Filter) -> CodedError | None:
        others = [unit for unit in present if unit.trouble or not self._is_stuck(unit)]
        if not all(unit.trouble or unit.status is Status.IDLE for unit in others):
            return None
        from cyberlegion.legion.mail import stalls

        causes = [stalls.cause(self._hub, unit, self._me, part.threads) for unit in others]
        if not (all(causes) and causes[0]):
            return None
        unit, cause = others[0], causes[0]
        error = self._failure("unit-stalled", stalls.in_words(unit, cause), present)
        error.help = [*stalls.remedies(unit, cause), self.again()]
        error.details = {"cause": cause, **error.details}
        return error

    def _timed_out(self, timeout: float) -> CodedError:
        message, units = f"no reply came in {duration(timeout)}", self.awaited()
        asker = next((unit for unit in units if unit.asking and self._has_gate_waiting(unit)), None)
        if asker is None:
            if troubled := next((unit for unit in units if unit.trouble and not self._has_left(unit)), None):
                from cyberlegion.legion.mail import stalls

                message += f": {stalls.trouble_in_words(troubled)}"
            elif busy := next(
                (unit for unit in units if unit.background and unit.status is Status.IDLE), None
            ):
                message += f": {quoted(busy.handle)} has ended its turn, and its background work still runs"
            return self._failure("timed-out", message, units)
        message += f": {quoted(asker.handle)} waits for a person to answer its request for approval"
        error = self._failure("timed-out", message, units)
        error.help = ["cyberlegion approval list", *error.help]
        return error

    def _has_gate_waiting(self, unit: Unit) -> bool:
        return bool(bells.listeners(self._hub, unit.id, bells.GATE))

    def _is_stuck(self, unit: Unit) -> bool:
        """A request that waits for the owner is answered, or times out, and the turn goes on."""
        if unit.after_asking and self._has_gate_waiting(unit):
            return False
        return unit.status is Status.BLOCKED and now() - unit.status_at >= BLOCKED_FOR_MS

    def _has_left(self, unit: Unit) -> bool:
        """A live watcher is about to record the exit status, and rings when it has."""
        if unit.status.has_ended:
            return True
        return liveness.status(unit) is Status.EXITED and not bells.listeners(
            self._hub, unit.id, bells.WATCHER
        )

    def _failure(self, code: str, message: str, units: list[Unit]) -> CodedError:
        threads = [thread for part in self._open for thread in part.threads]
        help = [] if code == "unit-gone" else [self.again()]
        for unit in units[:1]:
            if unit.pane and not unit.is_closed:
                verbs = {"unit-gone": "close", "unit-blocked": "focus"}.get(code, "read")
                help.insert(0, command_line(f"cyberlegion unit {verbs}", unit.id))
        details: Payload = {"threads": threads} if threads else {}
        if units:
            details["awaited"] = [summary(unit) for unit in units]
        return CodedError(code, message, help or ["cyberlegion unit who"], details=details)

    def again(self) -> str:
        """The command that takes up this wait again."""
        wanted = self._wanted
        words = [f"--thread={thread}" for thread in wanted.threads]
        if source := wanted.sender or wanted.shown_label:
            words.append(f"--from={source}")
        if len(self._parts) > 1:
            words.append("--all")
        return command_line("cyberlegion mail await", *words)


def _mailbox_lost(hub: Hub) -> CodedError | None:
    """None while the hub itself is missing, or has only just come back."""
    if not hub.exists() or hub.was_replaced():
        return None
    return CodedError("unit-gone", "the hub no longer has your mailbox", ["cyberlegion unit who"])


def _why(unit: Unit) -> str:
    from cyberlegion.legion.units import exits  # Only a wait that fails pays for it.

    why = exits.in_words(unit)
    return f": {why}" if why else ""


def summary(unit: Unit) -> Payload:
    state: Payload = {"id": unit.id, "handle": unit.handle, "status": liveness.status(unit).value}
    if unit.exit_status is not None:
        state |= {"exitStatus": unit.exit_status, "lastOutput": unit.last_output}
    if unit.exit_cause and unit.status.has_ended:
        state["exitCause"] = unit.exit_cause
    if unit.trouble:
        from cyberlegion.legion.units import roster

        state["trouble"] = roster.trouble(unit)
    return state


def is_awaited(hub: Hub, message: Message) -> bool:
    """Whether a blocked waiter of the recipient would take this message."""
    return message.kind != "notice" and any(
        each.admits(message) for each in _awaited_by(hub, message.recipient)
    )


def reserve(hub: Hub, me: str, thread: str) -> bells.Listener:
    """Keeps a wait for any mail off that thread, until it is closed or its process ends."""
    return bells.Listener(hub, me, bells.RESERVER, thread)


def _awaited_by(hub: Hub, unit_id: str) -> list[Filter]:
    return [Filter(*json.loads(note)) for note in _notes(hub, unit_id, bells.WAITER)]


def _notes(hub: Hub, unit_id: str, role: str) -> list[str]:
    return [note for name in bells.listeners(hub, unit_id, role) if (note := bells.note(hub, unit_id, name))]


def stream(hub: Hub, me: Unit, wanted: Filter) -> Iterator[Message]:
    """Mail that is unread now, then all that arrives, until the mailbox is closed. Consumes nothing."""
    with bells.Listener(hub, me.id, bells.STREAM) as bell:
        generation = backlog = seq = 0
        while (unit := queries.get(hub, me.id)) is None or not unit.is_closed:
            if unit is None and (lost := _mailbox_lost(hub)):
                raise lost
            # A restored hub numbers its mail anew, so the stream starts again there.
            if generation != hub.generation:
                generation, backlog, seq = hub.generation, mail_queries.last_seq(hub), 0
            if message := mail_queries.next_to_stream(hub, me.id, wanted, seq, backlog):
                seq = message.seq
                yield message
            else:
                bell.wait(BACKSTOP)
