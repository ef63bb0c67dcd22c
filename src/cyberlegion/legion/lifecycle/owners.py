"""A unit's owner: the standing unit at the top of its spawn tree, else the standing unit `owner`."""

from __future__ import annotations

from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.hub.ids import mint
from cyberlegion.legion.lifecycle import handles, registering
from cyberlegion.legion.units import liveness, queries
from cyberlegion.legion.units.record import Unit

_DEFAULT = "owner"


def owner_of(hub: Hub, unit: Unit) -> Unit:
    """Made if there is none."""
    top, seen = unit, {unit.id}
    while (parent := queries.get(hub, top.spawned_by)) and parent.id not in seen:
        top = parent
        seen.add(parent.id)
    if top.is_standing and not top.host:
        return top
    handle = _DEFAULT
    holder = queries.by_name(hub, handle)
    if holder and not (holder.is_standing or liveness.has_ended(holder)):
        # A running unit has the name, and must not get a person's mail for that.
        taken = (each.handle for each in queries.standing(hub) if each.handle.startswith(f"{_DEFAULT}-"))
        handle = next(taken, None) or handles.free(hub, _DEFAULT, mint())
    return registering.register_standing(hub, handle, unit.repo or unit.cwd or hub.root)
