"""`register --adopt`: a restarted session takes over an exited unit's id, inbox and children."""

from __future__ import annotations

from cyberlegion.legion.mail import messages, sending
from cyberlegion.legion.session import Session
from cyberlegion.legion.units import enrolment, registry
from cyberlegion.legion.units.registry import Unit


def adopt(session: Session, ref: str, handle: str | None) -> Unit:
    """If the session had become a unit already, that unit's mail and children come along."""
    hub = session.hub
    found = session.unit(ref)
    with hub.transaction():
        unit, former = enrolment.adopt(
            hub, session.caller, session.cwd, registry.get(hub, found.id) or found, handle
        )
        if former:
            messages.reassign(hub, former.id, unit.id)
            registry.reassign_children(hub, former.id, unit.id)
    if former:
        sending.announce(hub, former.id)
    return unit
