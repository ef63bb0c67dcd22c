"""Ringing for what we stored or changed ourselves, where there is no sender to report the outcome to."""

from __future__ import annotations

from cyberlegion.contract.errors import CodedError
from cyberlegion.legion.hub import bells
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.mail import queries as mail_queries
from cyberlegion.legion.units import queries
from cyberlegion.legion.units.addresses import LINK
from cyberlegion.legion.units.record import Unit
from cyberlegion.legion.wake import attachment, notifier_start, watcher_start

# What every way of waking says. It holds nothing of any sender's.
SENTENCE = "You have cyberlegion mail. Check your inbox."
RETRY_SENTENCE = "An API failure cut your last turn short. Carry on, and check your cyberlegion mail."


def sentence_for(unit: Unit | None) -> str:
    return RETRY_SENTENCE if unit and unit.trouble else SENTENCE


def ring_about(hub: Hub, unit: Unit) -> None:
    """Ring everyone who may be waiting for this unit."""
    if unit.plan:
        bells.ring(hub, bells.TASKS, bells.RUNNER)
    for listener in {unit.id, unit.report_to or unit.id, *mail_queries.correspondents(hub, unit.id)}:
        ring_mailbox(hub, listener)


def ring_mailbox(hub: Hub, unit_id: str) -> None:
    """Ring whoever would bring this unit's mail to its reader, or else to its owner."""
    bells.ring(hub, unit_id)
    notifier_start.ring(hub)
    unit = queries.get(hub, unit_id)
    try:
        if unit and unit.host:
            bells.ring(hub, LINK)
        elif unit and unit.is_standing:
            if agent := attachment.agent(hub):
                bells.ring(hub, agent.id)
            elif attachment.has_news(hub):
                attachment.notify(hub)
        elif unit and not unit.pending:
            watcher_start.ensure(hub, unit)
    except (CodedError, OSError):
        pass  # The mail is stored, and its reader finds it at their next look.
