"""Who is told of a unit's trouble, and in what words."""

from __future__ import annotations

from typing import Any

from cyberlegion.contract.errors import command_line
from cyberlegion.contract.times import instant
from cyberlegion.legion.harnesses.failures import Cause
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.lifecycle import backoff, owners
from cyberlegion.legion.mail import notices
from cyberlegion.legion.units.record import Status, Unit
from cyberlegion.legion.wake import ringing

# What only the account's holder can put right.
_FIXES = {Cause.LOGIN: "Log in again", Cause.BILLING: "Add credit"}


def gist(unit: Unit) -> str:
    """Failures with the same gist are no news."""
    facts = unit.trouble_facts or {}
    cause = "api" if facts["cause"] in backoff.PASSING else facts["cause"]
    if facts.get("obstacle"):
        return f"{cause} unwoken"
    if facts["retryAt"] is None:
        # A dialog now is most likely that of a person who is putting it right.
        return f"{cause} stopped"
    return f"{cause} {'dialog' if unit.status is Status.BLOCKED else 'retrying'}"


def post(hub: Hub, unit: Unit) -> None:
    """The spawner hears of what nothing will retry. The owner hears of what concerns the account, and
    of all that befalls a unit with no spawner."""
    facts = unit.trouble_facts or {}
    cause, has_stopped = facts["cause"], facts["retryAt"] is None
    if unit.plan and cause == Cause.CONTEXT_FULL:
        return  # The runner gives the task to a fresh unit.
    event = f"is in trouble: {cause}"
    words = f" The API said: {facts['message']!r}" if facts["message"] else ""
    body = f"A turn of unit {unit.id} ({unit.harness}) failed: {cause}.{words}\n{_outlook(unit, facts)}"
    # A full context is one unit's, as is what keeps it from being woken. The rest strikes a whole harness.
    is_its_own = cause == Cause.CONTEXT_FULL or facts.get("obstacle")
    once = None if is_its_own else f"{gist(unit)} {unit.harness}"
    if once:
        body += f"\nFor other {unit.harness} units in this trouble, see: cyberlegion unit who"
    needs_person = cause in (*_FIXES, Cause.USAGE_LIMIT) or unit.status is Status.BLOCKED
    if needs_person or not unit.report_to:
        owners.tell(hub, unit, event, body, topic=notices.TROUBLE, once=once, spawner_too=has_stopped)
    elif has_stopped:
        notices.post(hub, unit, event, body, topic=notices.TROUBLE, once=once)
        hub.after_commit(lambda: ringing.ring_about(hub, unit))


def _outlook(unit: Unit, facts: dict[str, Any]) -> str:
    nudge, clear, focus = (
        command_line(f"cyberlegion unit {verb}", unit.id) for verb in ("nudge", "clear", "focus")
    )
    reset = f"The limit resets at {instant(facts['resetsAt'])}. " if facts["resetsAt"] else ""
    if unit.status is Status.BLOCKED:
        return f"{reset}It can't go on until a person has answered its dialog: {focus}"
    if facts["retryAt"] is not None:
        return f"{reset}Nothing need be done: it is tried again at {instant(facts['retryAt'])}."
    if unit.plan:
        fix = _FIXES.get(facts["cause"], "Put that right")
        return (
            f"Its task is parked, and the plan starts no more {unit.harness} units. {fix}, then retry the "
            "tasks that this names: cyberlegion task report"
        )
    if obstacle := facts.get("obstacle"):
        look = f": {focus}" if unit.pane else "."
        return f"It could not be woken to try again, since {obstacle}. A person must prompt it{look}"
    if facts["cause"] == Cause.CONTEXT_FULL:
        return (
            f"It is not tried again. Run `{clear}` and send it the task anew, or give that to another unit."
        )
    if facts["cause"] in _FIXES:
        return f"It is not tried again. {_FIXES[facts['cause']]}, then: {nudge}"
    hours = backoff.GIVE_UP_AFTER // 3600
    return f"It has failed for {hours} hours, and is tried no more. To try again: {nudge}"
