"""Which exited units `resume --all` brings back, and why."""

from __future__ import annotations

import time
from collections.abc import Sequence

from cyberlegion.legion.hub import bells
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.lifecycle import states
from cyberlegion.legion.mail import reminders
from cyberlegion.legion.units import copies, exits, liveness, queries
from cyberlegion.legion.units.record import ExitCause, Status, Unit

_ENDS_WITHIN = 10.0


def among(hub: Hub, units: Sequence[Unit]) -> list[Unit]:
    """Those that still owe a reply, or that we started and that exited unexpectedly.

    A plan's units are left to its runner.
    """
    units = [unit for unit in units if not unit.plan]
    units = [unit for unit in units if unit.spawned or (unit.is_agent and unit.report_to)]
    deadline = time.monotonic() + _ENDS_WITHIN
    while any(_is_ending(hub, unit) for unit in units) and time.monotonic() < deadline:
        time.sleep(0.05)
        units = [unit for unit in units if queries.refresh(hub, unit)]
    ended = [unit for unit in units if _is_free(unit) and not copies.original_of(hub, unit)]
    for unit in ended:
        states.note_if_dead(hub, unit)
    return [unit for unit in ended if reminders.is_owed(hub, unit) or _was_unexpected(unit)]


def why(hub: Hub, unit: Unit) -> str:
    """How it ended, and what it owes."""
    how = exits.in_words(unit) or f"it {exits.plainly(unit)}"
    return f"{how}; it owes a reply" if reminders.is_owed(hub, unit) else how


def _is_ending(hub: Hub, unit: Unit) -> bool:
    """Just after the multiplexer went, a program may be winding up, or its watcher recording that."""
    if not unit.status.is_running:
        return False
    if liveness.has_ended(unit):
        return bool(bells.listeners(hub, unit.id, bells.WATCHER))
    return unit.spawned and liveness.is_gone(unit.mux_process)


def _is_free(unit: Unit) -> bool:
    """A close that was killed is for `prune` to finish."""
    if unit.pending and (unit.pending != states.RESUME or not liveness.is_gone(unit.pending_by)):
        return False
    return liveness.status(unit) is Status.EXITED


def _was_unexpected(unit: Unit) -> bool:
    """A deadline, a closed pane and a prune are somebody's decision."""
    if not unit.spawned or unit.pruned or unit.exit_cause in (ExitCause.DEADLINE, ExitCause.PANE_CLOSED):
        return False
    return unit.exit_cause is not None or unit.exit_status != 0
