"""`register --adopt`: a restarted session takes over an exited unit's id, inbox and children."""

from __future__ import annotations

from cyberlegion.contract.errors import CodedError, command_line, quoted
from cyberlegion.legion.actor import Actor
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.lifecycle import registering, states
from cyberlegion.legion.mail import bulk
from cyberlegion.legion.units import changes, copies, liveness, queries
from cyberlegion.legion.units.caller import id_alias
from cyberlegion.legion.units.identity import identify
from cyberlegion.legion.units.record import Status, Unit, check_name


def adopt(actor: Actor, ref: str, handle: str | None) -> Unit:
    """If the session had become a unit already, that unit's mail and children come along."""
    if handle:
        check_name(handle, "handle")
    hub, caller = actor.hub, actor.caller
    unit = copies.require_control(hub, actor.unit(ref))
    pane = registering.own_pane(caller)
    with hub.transaction():
        queries.refresh(hub, unit)
        former = identify(hub, caller)
        if former is None or former.id != unit.id:
            _require_exited(unit)
            if former:
                _dissolve(hub, former, unit)
        states.note_if_dead(hub, unit)
        if unit.status is Status.EXITED:
            changes.forget_program(hub, unit)
        if caller.claimed_id and not caller.claim_is_inherited and caller.claimed_id != unit.id:
            changes.add_alias(hub, id_alias(caller.claimed_id), unit.id)
        harness = caller.agent.harness if caller.agent else None
        registering.settle(hub, unit, caller, actor.cwd, pane, handle, harness)
    registering.complete_branch(hub, unit)
    bulk.finish_handovers(hub)
    return unit


def _require_exited(unit: Unit) -> None:
    if liveness.status(queries.require_open(unit)) is not Status.EXITED:
        raise CodedError(
            "unit-running",
            f"{quoted(unit.handle)} is {unit.status}; only an exited unit can be adopted",
            [
                "cyberlegion unit who",
                command_line("cyberlegion unit register --handle", f"{unit.handle[:60]}-2"),
            ],
        )


def _dissolve(hub: Hub, former: Unit, heir: Unit) -> None:
    if former.spawned or former.is_standing:
        message = f"you are already {quoted(former.handle)}; adopt from a session that was not spawned"
        raise CodedError("usage-error", message, ["cyberlegion unit whoami"])
    states.close(hub, former)
    changes.drop_aliases(hub, former.id)
    bulk.hand_over(hub, former.id, heir.id)
    changes.reassign_children(hub, former.id, heir.id)
    queries.refresh(hub, heir)
