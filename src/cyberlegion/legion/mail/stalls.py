"""Units that live but won't answer a wait: why, in words, and what would get them going.

Mail or a nudge may start a turn that changes everything, so each is given time to do that.
"""

from __future__ import annotations

from cyberlegion.contract.errors import command_line, quoted
from cyberlegion.contract.times import now, span
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.mail import queries as mail_queries
from cyberlegion.legion.units import outstanding
from cyberlegion.legion.units.record import Unit

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

IDLE = "idle"
IDLE_FOR_MS = 60_000
_WAKES_WITHIN_MS = 20_000
_FAULTS = {
    IDLE: "ended its turn without replying, and has been idle for a minute",
    "login": "is not logged in (login), and a person must log it in",
    "billing": "is out of credit (billing), and a person must see to the account",
    "context-full": "has filled its context (context-full), and must be cleared",
}


def cause(hub: Hub, unit: Unit, waiter: str, threads: Sequence[str]) -> str | None:
    """That of its trouble, or `IDLE`. None if it may yet answer."""
    if outstanding.is_stuck(unit):
        facts = unit.trouble_facts or {}
        # Mail does not wake a unit in trouble.
        nudged_at = unit.nudged_at or 0
        if nudged_at >= facts.get("failedAt", facts["since"]) and now() - nudged_at < _WAKES_WITHIN_MS:
            return None
        return facts["cause"] or "unknown"
    # A person may be at the pane of any other unit, and prompt it.
    if (unit.access or {}).get("level") not in ("read", "edit") or not outstanding.is_at_rest(hub, unit):
        return None
    if now() - max(unit.status_at, _prompted_at(hub, unit)) < IDLE_FOR_MS:
        return None
    return IDLE if _owes(hub, unit, waiter, threads) else None


def in_words(unit: Unit, cause: str) -> str:
    fault = _FAULTS.get(cause, f"had a model API failure ({cause}), and nothing will try again")
    if obstacle := (unit.trouble_facts or {}).get("obstacle"):
        fault = f"had a model API failure ({cause}), and could not be woken to try again, since {obstacle}"
    return f"{quoted(unit.handle)} {fault}"


def trouble_in_words(unit: Unit) -> str:
    """For trouble of either kind. The API's own words are not ours to repeat in a sentence."""
    facts = unit.trouble_facts or {}
    cause = facts["cause"] or "unknown"
    if facts["retryAt"] is None:
        return in_words(unit, cause)
    if facts.get("triedAt"):
        outlook = "is trying again now"
    elif facts["retryAt"] <= now():
        outlook = "its next try is due, but has not begun"
    else:
        outlook = f"tries again in {span((facts['retryAt'] - now()) / 1000)}"
    return f"{quoted(unit.handle)} had a model API failure ({cause}), and {outlook}"


def remedies(unit: Unit, cause: str) -> list[str]:
    """Commands to run in this order."""
    if cause == "context-full":
        reread = (
            f"Read your task again with `mail thread {unit.owed_thread or unit.thread} --full`, and go on."
        )
        return [command_line("cyberlegion unit clear", unit.id), _prompt(unit, reread)]
    if cause == IDLE:
        ask = "Your turn ended with no reply. Finish, or say what stops you, by mail."
        return [command_line("cyberlegion unit read", unit.id), _prompt(unit, ask)]
    look = "cyberlegion unit focus" if cause in ("login", "billing") else "cyberlegion unit read"
    steps: list[str] = [command_line(look, unit.id)] if unit.pane else []
    return [*steps, command_line("cyberlegion unit nudge", unit.id)]


def _prompt(unit: Unit, text: str) -> str:
    if not unit.brief:
        return command_line("cyberlegion unit nudge", unit.id)
    thread = unit.owed_thread or unit.thread
    return command_line("cyberlegion mail send --to", unit.id, f"--thread={thread}", "--body", text)


def _prompted_at(hub: Hub, unit: Unit) -> int:
    unseen = mail_queries.to_wake_for(hub, [unit.id], 0)
    return max(unit.nudged_at or 0, unseen[0].sent_at if unseen else 0)


def _owes(hub: Hub, unit: Unit, waiter: str, threads: Sequence[str]) -> bool:
    if unit.owed_thread and unit.report_to == waiter:
        return True
    return any(mail_queries.had_last_word(hub, thread, waiter, unit.id) for thread in threads)
