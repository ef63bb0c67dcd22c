"""Trouble: a model API failure ended a unit's turn. Only this module decides `units.trouble`.

It lasts from `begin` until `end`, when the model has answered again or the session was replaced, or
until `states` records an exit. A turn that starts meanwhile is only a try, so the back-off survives it.

Beside the facts that `Unit.trouble_facts` names, the record holds:

    failedAt   when the latest try failed
    failingAt  since when it has been failing in this way, and `tries`, how many retries that has had
    resetsAt   when a usage limit lifts, and `continues`, whether the harness goes on by itself then
    woken      when we asked for the next try, and `obstacle`, why it was given up if that never began
    triedAt    when that try began, whoever started it
    told       what was last told of it, so that nothing is told twice
"""

from __future__ import annotations

import json
import os
from typing import Any

from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.times import instant, now
from cyberlegion.legion.harnesses.failures import Cause, Failure
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.lifecycle import backoff, trouble_notices
from cyberlegion.legion.mail import notices
from cyberlegion.legion.settings import RETRY_AFTER, Settings
from cyberlegion.legion.units import changes, queries
from cyberlegion.legion.units.record import Status, Unit
from cyberlegion.legion.wake import ringing

_MOST_CHARACTERS = 500
# How long after the reset a harness that continues by itself is left to do so. Claude Code takes 76 s.
_CONTINUES_WITHIN_MS = 300_000
# Long enough for a person to finish a draft that is in the way.
_BEGINS_WITHIN_MS = 600_000


def begin(hub: Hub, unit: Unit, failure: Failure) -> None:
    """This failure ended the unit's turn, or holds it at a dialog. The caller reports the status.

    One failure may be reported by a hook, the transcript and the screen. Until another try has begun,
    a report counts only if it says more than the last.
    """
    message = " ".join(failure.message.split())[:_MOST_CHARACTERS]
    first = _first_pause(unit) if failure.cause else 0
    with hub.transaction():
        if not (queries.refresh(hub, unit) and unit.status.is_running):
            return
        old = unit.trouble_facts
        if failure.cause is None:
            if message:
                changes.set_odd_failure(hub, unit, message)
        elif old is None or old.get("triedAt") or _says_more(failure, old):
            _store(hub, unit, _facts(failure, message, old, first))
            # A limit's reset and its dialog come a moment later, so the watcher tells of that.
            if failure.cause is not Cause.USAGE_LIMIT:
                tell(hub, unit)
            hub.after_commit(lambda: ringing.ring_about(hub, unit))


def tell(hub: Hub, unit: Unit) -> None:
    """Tell whoever should know, unless they have been told this."""
    with hub.transaction():
        if not (queries.refresh(hub, unit) and (facts := unit.trouble_facts)) or facts.get("triedAt"):
            return
        if (news := trouble_notices.gist(unit)) != facts.get("told"):
            notices.withdraw(hub, unit, notices.TROUBLE)
            trouble_notices.post(hub, unit)
            _store(hub, unit, facts | {"told": news})


def note_try(hub: Hub, unit: Unit) -> None:
    """A turn has begun. Until it fails too, the unit is being tried again, whatever the cause was."""
    with hub.transaction(durable=False):
        if not queries.refresh(hub, unit):
            return
        if unit.odd_failure:
            changes.forget_failure(hub, unit)
        if (facts := unit.trouble_facts) and not facts.get("triedAt"):
            _store(hub, unit, facts | {"triedAt": now(), "retryAt": now()})


def end(hub: Hub, unit: Unit) -> None:
    with hub.transaction(durable=False):
        if queries.refresh(hub, unit) and unit.trouble:
            changes.end_trouble(hub, unit)
            if unit.plan:
                hub.after_commit(lambda: ringing.ring_about(hub, unit))
            notices.withdraw(hub, unit, notices.TROUBLE)


def due_at(unit: Unit) -> int | None:
    """When the unit is to be woken, unless that has been seen to."""
    facts = unit.trouble_facts
    if not facts or facts["retryAt"] is None or facts.get("woken") or facts.get("triedAt"):
        return None
    retry_at: int = facts["retryAt"]
    return retry_at + (_CONTINUES_WITHIN_MS if facts.get("continues") else 0)


def retry(hub: Hub, unit: Unit) -> None:
    """If it is time, nudge the unit. So it gets a turn, and is shown again what it has not acked."""
    with hub.transaction(durable=False):
        if queries.refresh(hub, unit) and (due := due_at(unit)) and due <= now():
            _store(hub, unit, (unit.trouble_facts or {}) | {"woken": now()})
            changes.set_nudge(hub, unit, now())


def give_up_if_unwoken(hub: Hub, unit: Unit) -> None:
    """A try that can't be started is no reason to keep anyone waiting. The nudge stays, in case it can."""
    if not _is_overdue(unit):
        return
    with hub.transaction():
        if queries.refresh(hub, unit) and _is_overdue(unit):
            why = json.loads(unit.wake_report)[-1] if unit.wake_report else None
            given_up = {"retryAt": None, "obstacle": why or "it started no turn when it was woken"}
            _store(hub, unit, (unit.trouble_facts or {}) | given_up)
            tell(hub, unit)
            hub.after_commit(lambda: ringing.ring_about(hub, unit))


def hold(unit: Unit) -> str | None:
    """Why mail does not wake the unit now. A nudge does, whether ours or a person's."""
    facts = unit.trouble_facts
    if not facts or facts.get("triedAt") or (unit.nudged_at or 0) >= facts.get("failedAt", facts["since"]):
        return None
    if facts["retryAt"] is None:
        return f"it is in trouble ({facts['cause']}), and is not tried again until it is nudged"
    return f"it is in trouble ({facts['cause']}), and is tried again at {instant(facts['retryAt'])}"


def _is_overdue(unit: Unit) -> bool:
    """A dialog has a notice of its own."""
    facts = unit.trouble_facts or {}
    if not facts.get("woken") or facts.get("triedAt") or facts["retryAt"] is None:
        return False
    woken: int = facts["woken"]
    return unit.status is not Status.BLOCKED and now() - woken > _BEGINS_WITHIN_MS


def _says_more(failure: Failure, old: dict[str, Any]) -> bool:
    return failure.cause is Cause.USAGE_LIMIT and (
        old["cause"] != failure.cause or bool(failure.resets_at and not old.get("resetsAt"))
    )


def _facts(failure: Failure, message: str, old: dict[str, Any] | None, first: float) -> dict[str, Any]:
    at = now()
    facts: dict[str, Any] = {"cause": failure.cause, "message": message, "since": old["since"] if old else at}
    facts |= {"failedAt": at, "failingAt": at, "tries": 0, "resetsAt": failure.resets_at}
    facts["told"] = old and old.get("told")
    if old and _is_same_spell(failure, old):
        facts |= {"failingAt": old.get("failingAt", at), "tries": old.get("tries", 0)}
        facts["tries"] += bool(old.get("triedAt"))
    facts["continues"] = failure.continues and (failure.resets_at or 0) > at
    facts["retryAt"] = backoff.retry_at(
        failure,
        at=at,
        since=facts["failingAt"],
        tries=facts["tries"],
        first=first,
        chance=os.urandom(1)[0] / 255,
    )
    return facts


def _is_same_spell(failure: Failure, old: dict[str, Any]) -> bool:
    """The wait for a limit's reset is no part of the back-off that may follow it."""
    if (old.get("resetsAt") or 0) > old.get("failedAt", 0):
        return False
    return old["cause"] == failure.cause or {old["cause"], failure.cause} <= set(backoff.PASSING)


def _first_pause(unit: Unit) -> float:
    """A bad setting, which `mux doctor` names, must not stop the retries."""
    folders = [folder for folder in (unit.cwd, unit.repo) if folder and os.path.isdir(folder)]
    try:
        return Settings(folders[0] if folders else os.sep).retry_after
    except (CodedError, OSError):
        return RETRY_AFTER


def _store(hub: Hub, unit: Unit, facts: dict[str, Any]) -> None:
    changes.set_trouble(hub, unit, json.dumps(facts))
