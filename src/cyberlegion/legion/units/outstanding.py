"""Whether an idle unit has reason to wait, or will do nothing more until someone prompts it."""

from __future__ import annotations

from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.units import liveness, queries
from cyberlegion.legion.units.record import Status, Unit


def is_at_rest(hub: Hub, unit: Unit) -> bool:
    """Its turn has ended, and nothing is outstanding: no retry, no background work, no child's reply, no
    landing that it submitted.

    Work that no hook lists is known once the unit has been idle for `watcher.rules.SETTLE`.
    """
    if unit.status is not Status.IDLE or not unit.conversed:
        return False
    if unit.trouble or unit.background:
        return False
    landing = """SELECT 1 FROM landings WHERE state IN ('queued', 'checking', 'held') AND state != 'held'
                 AND submitter = ? AND NOT quiet"""
    if hub.value(landing, unit.id):
        return False
    helpers = [child for child in queries.children(hub, unit.id) if child.report_to == unit.id]
    return not any(child.owed_thread and not liveness.has_ended(child) for child in helpers)


def is_stuck(unit: Unit) -> bool:
    """Its last turn ended in an API failure, and nothing will try again."""
    facts = unit.trouble_facts
    return facts is not None and facts["retryAt"] is None and unit.status is not Status.WORKING
