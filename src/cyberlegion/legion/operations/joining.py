"""Becoming a unit."""

from __future__ import annotations

from cyberlegion.contract.shape import Payload
from cyberlegion.contract.text import check_choice, check_filled
from cyberlegion.legion import harnesses
from cyberlegion.legion.actor import Actor
from cyberlegion.legion.hub import person
from cyberlegion.legion.lifecycle import adopting, confinement, registering
from cyberlegion.legion.operations.team import describe
from cyberlegion.legion.units.caller import ID_VARIABLE
from cyberlegion.legion.wake import watcher_start

HARNESSES = harnesses.NAMES


def register(
    actor: Actor, handle: str | None = None, *, harness: str | None = None, adopt: str | None = None
) -> Payload:
    """The caller becomes a unit, or takes over the exited unit `adopt`.

    A caller with neither a pane nor a harness can only be recognised by a variable, given as `export`.
    """
    check_filled(handle=handle, adopt=adopt)
    harness = check_choice(harness, "harness", HARNESSES)
    confinement.check_register(actor)
    if adopt:
        unit = adopting.adopt(actor, adopt, handle)
    else:
        unit = registering.register(actor.hub, actor.caller, actor.cwd, handle=handle, harness=harness)
    watcher_start.ensure(actor.hub, unit)
    if actor.find_me():
        return describe(actor, unit)
    return describe(actor, unit) | {"export": f"{ID_VARIABLE}={unit.id}"}


def register_standing(actor: Actor, handle: str | None = None) -> Payload:
    check_filled(handle=handle)
    unit = registering.register_standing(actor.hub, handle or "owner", actor.cwd)
    if not (actor.confined or actor.caller.claimed_id):
        person.note(actor.hub, actor.env)
    return describe(actor, unit)


def acting_as(actor: Actor, unit_id: str, *, standing: bool) -> Actor:
    """The same caller as a unit that it has just registered, on a connection of its own."""
    if standing:
        return Actor(actor.env, actor.cwd, space=actor.hub.root, owner=unit_id)
    return Actor({**actor.env, ID_VARIABLE: unit_id}, actor.cwd, space=actor.hub.root)
