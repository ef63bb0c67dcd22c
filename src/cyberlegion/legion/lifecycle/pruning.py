"""`prune`: record the exits that nobody saw, and settle spawns and closes that were killed halfway.

It acts only on evidence, and deletes no mail and no worktree that a unit has worked in.
"""

from __future__ import annotations

from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.shape import Payload
from cyberlegion.legion.hub import bells
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.lifecycle import closing, exits, resuming, stale_files
from cyberlegion.legion.units import liveness, registry
from cyberlegion.legion.units.record import Unit


def prune(hub: Hub) -> list[Payload]:
    rows = []
    for unit in registry.select(
        hub, "host ISNULL AND status != 'closed' AND (pending NOTNULL OR NOT pruned) ORDER BY rowid"
    ):
        try:
            outcome, why = _settle(hub, unit), None
        except CodedError as error:
            if error.code.startswith("hub-"):
                raise
            outcome, why = "stuck", error.message
        if outcome:
            rows.append({"id": unit.id, "handle": unit.handle, "outcome": outcome, "why": why})
    stale_files.sweep(hub)
    return rows


def _settle(hub: Hub, unit: Unit) -> str | None:
    if unit.pending:
        if not liveness.is_gone(unit.pending_by):
            return None
        closing.recover(unit)
        if unit.pending.startswith("close"):
            closing.finish(hub, unit)
            return "closed"
        if unit.pending == "resume":
            resuming.give_up(hub, unit.id)
        elif closing.undo_spawn(hub, unit.id):
            return "undone"
        registry.update(hub, unit, pending=None, pending_by=None)
        unit = registry.get(hub, unit.id) or unit
    if liveness.status(unit) != "exited":
        return None
    # A live watcher is about to record the exit, with its status.
    if not (unit.spawned and bells.listeners(hub, unit.id, "watcher")):
        exits.record(hub, unit.id, unit.process)
    registry.update(hub, unit, pruned=1)
    return "exited"
