"""`register --adopt`: a restarted session takes over an exited unit's id, inbox and children."""

from __future__ import annotations

from cyberlegion.legion.actor import Actor
from cyberlegion.legion.lifecycle import registering
from cyberlegion.legion.mail import messages, sending
from cyberlegion.legion.units import registry
from cyberlegion.legion.units.record import Unit


def adopt(actor: Actor, ref: str, handle: str | None) -> Unit:
    """If the session had become a unit already, that unit's mail and children come along."""
    hub = actor.hub
    found = actor.unit(ref)
    with hub.transaction():
        unit, former = registering.adopt(
            hub, actor.caller, actor.cwd, registry.get(hub, found.id) or found, handle
        )
        if former:
            messages.reassign(hub, former.id, unit.id)
            registry.reassign_children(hub, former.id, unit.id)
    if former:
        sending.announce(hub, former.id)
    return unit
