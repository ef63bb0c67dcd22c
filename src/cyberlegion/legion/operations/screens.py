"""Looking at a unit's pane, and acting on it."""

from __future__ import annotations

from cyberlegion.contract.shape import Payload
from cyberlegion.contract.text import check_count
from cyberlegion.legion.actor import Actor
from cyberlegion.legion.harnesses.screens import rows_of
from cyberlegion.legion.lifecycle import confinement, trouble
from cyberlegion.legion.units import panes
from cyberlegion.legion.units.record import Status, Unit
from cyberlegion.legion.wake import clearing, delivery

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


def focus(actor: Actor, ref: str) -> Payload:
    """Someone outside the multiplexer sees nothing of it, so gets `attach`, the command that shows it."""
    backend, pane = panes.reach(actor.unit(ref))
    backend.focus(pane)
    if actor.caller.pane_key:
        return {"pane": pane.id}
    return {"pane": pane.id, "attach": backend.attach_command(backend.pane(pane))}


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
