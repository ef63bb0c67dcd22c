"""Telling a landing's submitter and its author how it ended, or that it is held.

Each gets a notice, on the thread that is the landing's id. So it is nobody's reply, makes no reply owed,
and ends no `mail await`. A hold is told once, however often the entry is tried and held for the same
cause, and is withdrawn when the entry ends or is held for another.

A submitter that waits for the landing gets its notice too, but is not woken for it, and the wait takes it
back. So a wait that is killed loses nothing.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from functools import partial

from cyberlegion.contract.errors import command_line
from cyberlegion.legion.approvals.record import visible
from cyberlegion.legion.hub import bells
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.landing.record import Cause, Landing, State
from cyberlegion.legion.mail import notices
from cyberlegion.legion.units import liveness, queries
from cyberlegion.legion.units.record import Unit
from cyberlegion.legion.wake import ringing

_EVENTS = {
    State.LANDED: "landed on",
    State.CONFLICT: "can't be merged into",
    State.FAILED: "failed the check for",
    State.HELD: "is held back from",
    State.CANCELLED: "was withdrawn from",
}
_PATHS, _LOG_LINES, _LOG_CHARS, _LINE_CHARS = 10, 20, 1500, 500
# Among a unit's bells. The note of one lists the commits that the unit is waiting for.
_WAITING = "landing"


def tell(hub: Hub, landing: Landing) -> None:
    """In the transaction of the move that has just been made."""
    if landing.quiet or landing.state not in _EVENTS:
        return
    for unit_id in dict.fromkeys((landing.submitter, landing.author)):
        unit = queries.get(hub, unit_id)
        if unit and not unit.is_closed:
            _tell(hub, landing, unit)


def expect(hub: Hub, unit_id: str, commits: Sequence[str]) -> bells.Listener:
    """While this is open, the unit is not woken for the landings of these commits."""
    return bells.Listener(hub, unit_id, _WAITING, " ".join(commits))


def heard(hub: Hub, unit_id: str | None, landings: Sequence[Landing]) -> None:
    """The unit has learnt of these states in another way."""
    for landing in landings:
        if unit_id and landing.state in _EVENTS:
            notices.unsend(hub, unit_id, _topic(landing, landing.state))


def log_end(log: str, chars: int, lines: int | None = None) -> str:
    """The end of a log, where the verdict is. If it was cut, it starts with how long it really is."""
    whole = log.rstrip()
    end = whole[-chars:]
    if lines:
        end = "\n".join(end.split("\n")[-lines:])
    return log if end == whole else f"({len(log)} chars) …{end}"


def advice(landing: Landing) -> str | None:
    """What has to happen before it can land."""
    if landing.state is State.CONFLICT and landing.cause is Cause.PROTECTED:
        return "undo the changes to the protected paths, and commit"
    if landing.state is State.CONFLICT and not landing.paths:
        # It was reverted, or shares no history. Merging the target into it would drop the work, or fail.
        return f"commit the changes anew on top of {landing.onto}"
    if landing.state is State.CONFLICT:
        return f"merge {landing.onto} into the work, resolve the conflicts, and commit"
    if landing.state is State.FAILED:
        return f"merge {landing.onto} into the work, make the check pass, and commit"
    if landing.state is not State.HELD:
        return None
    if landing.cause is Cause.TARGET_RED:
        return f"mend {landing.onto} or the check; it is tried again when {landing.onto} moves"
    if landing.cause is Cause.OVERLAP:
        return (
            f"whoever works in the checkout of {landing.onto} must commit, move or finish what is in the way"
        )
    return "remove the cause, and submit it again"


def _tell(hub: Hub, landing: Landing, unit: Unit) -> None:
    hold_topic, hold = _topic(landing, State.HELD), _hold(landing)
    if hold and notices.is_told(hub, unit.id, hold):
        return
    notices.withdraw(hub, unit, hold_topic)
    must_act = landing.state in (State.CONFLICT, State.FAILED)
    wakes = (must_act or unit.id == landing.submitter) and not _is_waiting(hub, unit, landing)
    subject = _line(f"{landing.source} {_EVENTS[landing.state]} {landing.onto}")
    about = notices.About(unit.id, _topic(landing, landing.state), hold, landing.repo)
    notices.store(hub, unit, subject, _body(hub, landing, unit), landing.id, about, quiet=not wakes)
    if wakes:
        hub.after_commit(partial(ringing.ring_mailbox, hub, unit.id))


def _topic(landing: Landing, state: State) -> str:
    return f"{state} {landing.id}"


def _hold(landing: Landing) -> str | None:
    """What makes two holds the same one."""
    if landing.state is not State.HELD:
        return None
    paths = hashlib.sha256(json.dumps(sorted(landing.paths)).encode()).hexdigest()[:16]
    return f"{landing.id} {landing.cause} {paths}"


def _is_waiting(hub: Hub, unit: Unit, landing: Landing) -> bool:
    notes = (bells.note(hub, unit.id, name) or "" for name in bells.listeners(hub, unit.id, _WAITING))
    return any(landing.commit in note.split() for note in notes)


def _body(hub: Hub, landing: Landing, reader: Unit) -> str:
    """Our own words come first, and each line of the log is marked, so that it can't pass for them."""
    first = f"Landing {landing.id} of commit {landing.commit[:12]}: {landing.state}"
    if landing.state is State.LANDED and landing.landed_as:
        first += f" as {landing.landed_as[:12]}"
    lines = [f"{first}; {landing.why}" if landing.why else first]
    if landing.flaky:
        lines.append("Its check failed once, and passed when it was run again.")
    lines += _what_to_do(hub, landing, reader)
    if landing.paths:
        more = len(landing.paths) - _PATHS
        lines.append(f"Paths ({more} more are left out):" if more > 0 else "Paths:")
        lines += [f"| {path}" for path in landing.paths[:_PATHS]]
    if landing.log and landing.state is not State.LANDED:
        lines.append(f"The end of the log ({command_line('cyberlegion land show', landing.id)} has more):")
        lines += [f"| {line}" for line in log_end(landing.log, _LOG_CHARS, _LOG_LINES).splitlines()]
    return "\n".join(map(_line, lines))


def _what_to_do(hub: Hub, landing: Landing, reader: Unit) -> list[str]:
    todo = advice(landing)
    if todo is None:
        return []
    if landing.state is State.HELD:
        return [f"The work is not at fault. For it to land, {todo}."]
    if reader.id != landing.submitter:
        submitter = queries.get(hub, landing.submitter)
        return [f"To do: {todo}. Then tell {submitter.handle if submitter else 'whoever gave you the task'}."]
    author = queries.get(hub, landing.author)
    if author and author.id != reader.id and not liveness.has_ended(author):
        return [f"{author.handle} has been told to {todo}. Submit it again when that is done."]
    return [f"To do: {todo}. Then submit it again."]


def _line(text: str) -> str:
    shown = visible(text.expandtabs())
    return shown if len(shown) <= _LINE_CHARS else f"{shown[: _LINE_CHARS // 2]}…{shown[-_LINE_CHARS // 2 :]}"
