"""Reaching a unit's pane, through that pane's own server."""

from __future__ import annotations

from cyberlegion.contract.errors import CodedError, quoted
from cyberlegion.legion.units import liveness, queries
from cyberlegion.legion.units.record import Status, Unit
from cyberlegion.mux.backends import backend_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cyberlegion.mux.backends.base import Backend
    from cyberlegion.mux.panes import PaneRef


def reach(unit: Unit) -> tuple[Backend, PaneRef]:
    ref = queries.require_open(unit).pane_ref
    if ref is None:
        raise CodedError("pane-not-found", f"{quoted(unit.handle)} has no pane", ["cyberlegion unit who"])
    if liveness.is_gone(unit.shell):
        message = f"{quoted(unit.handle)} has exited, and its pane is gone"
        raise CodedError("pane-not-found", message, ["cyberlegion unit who"])
    return backend_of(ref), ref


def read(unit: Unit, lines: int | None) -> tuple[str, bool]:
    """The end of its screen and whether there is more; for an exited unit, what it showed last."""
    if unit.status is Status.EXITED and unit.last_output and unit.spawned:
        kept = unit.last_output.split("\n")
        return "\n".join(kept[-(lines or 0) :]), len(kept) > (lines or len(kept))
    backend, ref = reach(unit)
    return backend.read(ref, lines)
