"""`prune`: record the exits that nobody saw, and settle spawns and closes that were killed halfway.

It acts only on evidence, and deletes no mail and no worktree that a unit has worked in.
"""

from __future__ import annotations

from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.shape import Payload
from cyberlegion.legion.approvals import states as approvals
from cyberlegion.legion.hub import bells
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.hub.turns import Turns
from cyberlegion.legion.lifecycle import closing, stale_files, states
from cyberlegion.legion.mail import bulk
from cyberlegion.legion.units import copies, liveness, queries
from cyberlegion.legion.units.record import Status, Unit
from cyberlegion.legion.wake import notifier_start
from cyberlegion.mux.git import in_full


def prune(hub: Hub) -> list[Payload]:
    rows = []
    turns = Turns(hub)
    for unit in queries.to_prune(hub):
        turns.give_way()
        try:
            outcome, why = settle(hub, unit), None
        except CodedError as error:
            if error.code.startswith("hub-"):
                raise
            outcome, why = "stuck", in_full(error)
        if outcome:
            rows.append({"id": unit.id, "handle": unit.handle, "outcome": outcome, "why": why})
    bulk.finish_handovers(hub)
    stale_files.sweep(hub)
    notifier_start.ring(hub)
    return rows


def settle(hub: Hub, unit: Unit) -> str | None:
    """What became of the unit, if there was anything to settle."""
    if unit.pending:
        if not liveness.is_gone(unit.pending_by) or copies.original_of(hub, unit):
            return None
        closing.recover(unit)
        if unit.pending.startswith(states.CLOSE):
            closing.finish(hub, unit)
            return "closed"
        if unit.pending != states.RESUME and closing.undo_spawn(hub, unit.id):
            return "undone"
        states.give_up(hub, unit)
    if unit.after_asking and not copies.original_of(hub, unit):
        approvals.close_orphans(hub, unit.id)
        states.go_on(hub, unit)
    if liveness.status(unit) is not Status.EXITED:
        return None
    # A live watcher is about to record the exit, with its status.
    if not (unit.spawned and bells.listeners(hub, unit.id, bells.WATCHER)):
        states.note_if_dead(hub, unit)
    states.prune(hub, unit)
    return "exited"
