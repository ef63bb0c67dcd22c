"""Looking at a unit's pane, and acting on it."""

from __future__ import annotations

import os

from cyberlegion.contract.shape import Payload
from cyberlegion.contract.text import check_count
from cyberlegion.legion.actor import Actor
from cyberlegion.legion.harnesses.screens import rows_of
from cyberlegion.legion.lifecycle import confinement, trouble
from cyberlegion.legion.units import panes
from cyberlegion.legion.units.record import Status, Unit
from cyberlegion.legion.wake import clearing, delivery
from cyberlegion.mux.backends.tmux.backend import Tmux
from cyberlegion.mux.views import showing

_LAST_LINES = 100


def read(actor: Actor, ref: str, lines: int | None) -> Payload:
    """The end of its output; for an exited unit, what it showed last."""
    unit = confinement.require_descendant(actor, actor.unit(ref), "read the screen of")
    text, truncated = panes.read(unit, check_count(lines, "lines"))
    return {"pane": _pane_id(unit), "text": text, "truncated": truncated}


def picture(actor: Actor, ref: str) -> str:
    """Row for row as its pane shows it; for an exited unit, what it showed last."""
    unit = actor.unit(ref)
    if unit.status is Status.EXITED:
        return panes.read(unit, _LAST_LINES)[0]
    backend, pane = panes.reach(unit)
    return "\n".join(row.text.rstrip() for row in rows_of(backend.screen(pane)))


def focus(actor: Actor, ref: str, lend: showing.Lender | None = None) -> Payload:
    """Show the unit's pane. `lend` comes from a front end that may have a person at its terminal.

    `view` says where a view opened. Whoever is shown nothing gets `attach`, the command that shows it.
    """
    unit = actor.unit(ref)
    backend, pane = panes.reach(unit)
    caller, why = actor.caller, {}
    here = caller.here
    # A key binding and a popup run on the server, but in no pane.
    inside = here.mux == pane.mux and _same_file(here.socket, pane.socket)
    # Some harnesses run their agent's commands on a terminal of their own, which nobody sees.
    can_view = isinstance(backend, Tmux) and showing.at_terminal() and not caller.agent
    if inside:
        own_pane = here.pane if caller.pane_key else None
        if backend.bring(pane, own_pane) if isinstance(backend, Tmux) else backend.focus(pane):
            return {"pane": pane.id}
        # An editor that was started from a pane passes its variables on to its own terminals.
        can_view = can_view and here.via == "environment"
    if lend and can_view:
        try:
            return {"pane": pane.id, "view": showing.show(pane, unit.handle, here, lend)}
        except showing.NotShown as failure:
            why = {"why": str(failure)}
    elif not inside:
        # This moves whoever is attached, who may not be the one that asks.
        backend.focus(pane)
    return {"pane": pane.id, "attach": backend.attach_command(backend.pane(pane)), **why}


def _same_file(path: str | None, other: str) -> bool:
    return path is not None and os.path.realpath(path) == os.path.realpath(other)


def nudge(actor: Actor, ref: str) -> Payload:
    wake, why = delivery.nudge(actor.hub, actor.unit(ref))
    return {"wake": wake, "why": why}


def clear(actor: Actor, ref: str) -> Payload:
    unit = actor.unit(ref)
    clearing.clear(actor.hub, unit)
    trouble.end(actor.hub, unit)
    return {"id": unit.id, "pane": _pane_id(unit)}


def _pane_id(unit: Unit) -> str | None:
    return unit.pane_ref.id if unit.pane_ref else None
