"""Registering: a caller becomes a unit, or brings an existing one up to date with where it now runs."""

from __future__ import annotations

import json

from cyberlegion.contract.errors import CodedError, command_line, quoted
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.hub.ids import mint
from cyberlegion.legion.units import liveness, registry
from cyberlegion.legion.units.caller import Caller, id_alias
from cyberlegion.legion.units.identity import identify
from cyberlegion.legion.units.record import Unit
from cyberlegion.legion.units.registry import ENDED
from cyberlegion.mux import repository

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cyberlegion.mux.panes import Pane


def register(
    hub: Hub,
    caller: Caller,
    cwd: str,
    *,
    handle: str | None = None,
    harness: str | None = None,
    new_context: bool = False,
) -> Unit:
    """The caller's unit, made if need be. Registering again changes only what has changed."""
    if handle:
        registry.check_name(handle, "handle")
    seat = _seat(caller)
    with hub.transaction():
        unit = identify(hub, caller, new_context=new_context)
        harness = harness or (caller.agent.harness if caller.agent else None)
        if unit is None:
            unit_id = mint()
            handle = handle or free_handle(hub, harness or "unit", unit_id)
            release(hub, handle)
            unit = registry.insert(hub, id=unit_id, handle=handle, status="exited")
            if (
                caller.claimed_id
                and not caller.claim_is_inherited
                and not registry.get(hub, caller.claimed_id)
            ):
                registry.add_alias(hub, id_alias(caller.claimed_id), unit.id)
        _settle(hub, unit, caller, cwd, seat, handle, harness)
    return unit


def register_standing(hub: Hub, handle: str, cwd: str) -> Unit:
    """A mailbox with no process, for a person or a headless job."""
    registry.check_name(handle, "handle")
    with hub.transaction():
        holder = registry.by_handle(hub, handle)
        if holder and holder.status == "standing":
            return holder
        release(hub, handle)
        checkout = repository.locate(cwd)
        return registry.insert(
            hub, id=mint(), handle=handle, status="standing", cwd=cwd, repo=checkout and checkout.main
        )


def adopt(hub: Hub, caller: Caller, cwd: str, unit: Unit, handle: str | None) -> tuple[Unit, Unit | None]:
    """The caller takes over an exited unit. Also returns the unit that the caller was until now, if any,
    which the same transaction must dissolve."""
    if handle:
        registry.check_name(handle, "handle")
    former = identify(hub, caller)
    if former and former.id == unit.id:
        former = None
    elif liveness.status(registry.require_open(unit)) != "exited":
        raise CodedError(
            "unit-running",
            f"{quoted(unit.handle)} is {unit.status}; only an exited unit can be adopted",
            [
                "cyberlegion unit who",
                command_line("cyberlegion unit register --handle", f"{unit.handle[:60]}-2"),
            ],
        )
    if former and (former.spawned or former.status == "standing"):
        message = f"you are already {quoted(former.handle)}; adopt from a session that was not spawned"
        raise CodedError("usage-error", message, ["cyberlegion unit whoami"])
    if former:
        registry.update(hub, former, status="closed")
        registry.drop_aliases(hub, former.id)
    if liveness.status(unit) == "exited":
        registry.drop_aliases(hub, unit.id)
        registry.update(
            hub, unit, status="exited", session=None, harness=None, hooked=0, recipe=None, conversed=0
        )
    if caller.claimed_id and not caller.claim_is_inherited and caller.claimed_id != unit.id:
        registry.add_alias(hub, id_alias(caller.claimed_id), unit.id)
    _settle(hub, unit, caller, cwd, _seat(caller), handle, caller.agent.harness if caller.agent else None)
    return unit, former


def release(hub: Hub, handle: str) -> None:
    """Make sure that `handle` is free, taking it from a holder that turns out to be dead."""
    check_free(hub, handle)
    holder = registry.by_handle(hub, handle)
    if holder and holder.status not in ENDED:
        registry.update(hub, holder, status="exited")


def check_free(hub: Hub, handle: str) -> None:
    holder = registry.get(hub, handle) or registry.by_handle(hub, handle)
    if holder and (holder.id == handle or liveness.status(holder) not in ENDED):
        raise registry.taken(holder)


def handle_on_return(hub: Hub, unit: Unit) -> str:
    """An exited unit's own handle, or another if that has been taken since."""
    holder = registry.by_handle(hub, unit.handle)
    taken = holder and holder.id != unit.id and liveness.status(holder) not in ENDED
    return free_handle(hub, unit.handle, unit.id) if taken else unit.handle


def free_handle(hub: Hub, stem: str, unit_id: str) -> str:
    stem = "".join(c for c in stem if c.isprintable() and c != "@").lstrip("- ")[:48] or "unit"
    short = f"{stem}-{unit_id[:4]}"
    return f"{stem}-{unit_id}" if registry.by_handle(hub, short) else short


def _settle(
    hub: Hub, unit: Unit, caller: Caller, cwd: str, seat: Pane | None, handle: str | None, harness: str | None
) -> None:
    revived = liveness.status(unit) == "exited"
    if revived and unit.status != "exited":
        registry.update(hub, unit, status="exited")
    if revived:
        _end_predecessor(hub, caller)
        handle = handle or handle_on_return(hub, unit)
    if seat and _is_occupied(hub, seat, unit):
        seat = None
    if revived or (handle and handle != unit.handle):
        release(hub, handle or unit.handle)
    changes: dict[str, object] = {"handle": handle or unit.handle}
    # A first registration from inside a sandbox could not reach the pane.
    if revived or (
        seat and not unit.pane and not unit.spawned and caller.agent and unit.status != "standing"
    ):
        changes |= _whereabouts(unit, cwd, seat)
        unit.harness_process = None
    if revived:
        changes |= {"status": "active", "pruned": 0, "exit_status": None, "last_output": None, "recipe": None}
    if unit.status != "standing" and (revived or unit.harness != "command"):
        changes |= {"harness": unit.harness if unit.spawned and not revived else harness or unit.harness}
        changes |= _session(hub, unit, caller, revived)
    registry.update(hub, unit, **changes)


def _end_predecessor(hub: Hub, caller: Caller) -> None:
    """A harness that switches to another unit's conversation stops being the unit that it was."""
    agent = caller.agent
    if agent and agent.stamp and not agent.shared:
        for unit in registry.select(hub, "harness_process = ? AND status NOT IN (?, ?)", agent.stamp, *ENDED):
            if not unit.spawned:
                registry.update(hub, unit, status="exited")


def _is_occupied(hub: Hub, seat: Pane, unit: Unit) -> bool:
    """A nested agent shares its parent's pane, and must not be rung or read through it."""
    others = registry.select(hub, "pane_key = ? AND id != ? AND harness NOTNULL", seat.key, unit.id)
    return any(other.harness_process and liveness.status(other) not in ENDED for other in others)


def _whereabouts(unit: Unit, cwd: str, seat: Pane | None) -> dict[str, object]:
    checkout = repository.locate(cwd)
    shell = liveness.stamp_of(seat.pid if seat else None)
    place = {"cwd": cwd, "repo": checkout and checkout.main, "branch": checkout and checkout.branch}
    return {
        **({} if unit.worktree else place),
        "pane": seat and json.dumps(seat.ref.as_list()),
        "pane_key": seat and seat.key,
        "shell": shell,
        "process": shell or liveness.stamp(None),
        "harness_process": None,
        "shared_process": 0,
    }


def _session(hub: Hub, unit: Unit, caller: Caller, revived: bool) -> dict[str, object]:
    agent = caller.agent
    changes: dict[str, object] = {}
    if agent and agent.alias:
        registry.add_alias(hub, agent.alias, unit.id)
        changes["session"] = agent.session
    if agent and agent.stamp and not unit.harness_process:
        changes |= {"harness_process": agent.stamp, "shared_process": agent.shared}
        if revived or not unit.spawned:
            changes["process"] = agent.stamp
    return changes


def _seat(caller: Caller) -> Pane | None:
    """The caller's pane, if it can be trusted and its multiplexer reached."""
    if not caller.pane_key:
        return None
    from cyberlegion.mux.backends import backend_here

    try:
        return next((pane for pane in backend_here(caller.here).panes() if pane.key == caller.pane_key), None)
    except CodedError:
        return None
