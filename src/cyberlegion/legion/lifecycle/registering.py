"""Registering: a caller becomes a unit, or brings an existing one up to date with where it now runs."""

from __future__ import annotations

from cyberlegion.contract.errors import CodedError
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.hub.ids import mint
from cyberlegion.legion.lifecycle import handles, states
from cyberlegion.legion.units import changes, liveness, queries
from cyberlegion.legion.units.caller import Caller, id_alias
from cyberlegion.legion.units.identity import identify
from cyberlegion.legion.units.record import Status, Unit, check_name
from cyberlegion.mux import repository
from cyberlegion.mux.panes import Pane


def register(
    hub: Hub,
    caller: Caller,
    cwd: str,
    *,
    handle: str | None = None,
    harness: str | None = None,
    new_context: bool = False,
    may_run_git: bool = True,
) -> Unit:
    """The caller's unit, made if need be. Registering again changes only what has changed."""
    if handle:
        check_name(handle, "handle")
    pane = own_pane(caller)
    harness = harness or (caller.agent.harness if caller.agent else None)
    with hub.transaction():
        unit = identify(hub, caller, new_context=new_context)
        if unit:
            settle(hub, unit, caller, cwd, pane, handle, harness)
        else:
            unit = _enrol(hub, caller, cwd, pane, handle, harness)
    if may_run_git:
        complete_branch(hub, unit)
    return unit


def complete_branch(hub: Hub, unit: Unit) -> None:
    """Outside any transaction, ask git for a branch that the repository's files don't show."""
    if unit.branch or unit.is_standing or not unit.cwd:
        return
    checkout = repository.locate(unit.cwd)
    if checkout and checkout.in_reftable:
        from cyberlegion.mux.git import of_repository
        from cyberlegion.mux.worktrees.history import current_branch

        try:
            branch = current_branch(of_repository(checkout))
        except CodedError:
            return  # A unit needs no git.
        if branch:
            with hub.transaction():
                changes.set_folder(hub, unit, unit.cwd, unit.repo, branch)


def register_standing(hub: Hub, handle: str, cwd: str) -> Unit:
    """A mailbox with no process, for a person or a headless job."""
    # Only now, since a session's first hook comes through this module.
    from cyberlegion.legion.hub import person

    check_name(handle, "handle")
    with hub.transaction():
        holder = queries.by_handle(hub, handle)
        if holder and holder.is_standing:
            return holder
        handles.release(hub, handle)
        unit = states.register(hub, mint(), handle, standing=True)
        person.note_if_first(hub)
        checkout = repository.locate(cwd)
        changes.set_folder(hub, unit, cwd, checkout.main if checkout else None, None)
    return unit


def settle(
    hub: Hub, unit: Unit, caller: Caller, cwd: str, pane: Pane | None, handle: str | None, harness: str | None
) -> None:
    """Within a transaction, make a unit's record say that the caller is that unit."""
    states.note_if_dead(hub, unit)
    if unit.status is Status.EXITED:
        _end_predecessor(hub, caller)
        handle = handle or handles.on_return(hub, unit)
        handles.release(hub, handle)
        states.revive(hub, unit, handle)
        _note_place(hub, unit, cwd, pane)
        _note_program(hub, unit, caller, harness)
        return
    if handle and handle != unit.handle:
        handles.release(hub, handle)
        changes.rename(hub, unit, handle)
    if unit.is_standing:
        return
    # A first registration from inside a sandbox could not reach the pane.
    if pane and caller.agent and not (unit.pane or unit.spawned or _is_occupied(hub, pane, unit)):
        _note_place(hub, unit, cwd, pane)
    if not unit.is_script:
        _note_program(hub, unit, caller, None if unit.spawned else harness)


def has_pane(caller: Caller) -> bool:
    """Whether it could be known again by its pane, which one in screen or zellij could not."""
    return own_pane(caller) is not None


def own_pane(caller: Caller) -> Pane | None:
    """The caller's pane, if it can be trusted and its multiplexer reached."""
    if not caller.pane_key:
        return None
    # A session outside any pane registers through its hook, which need not pay for the backends.
    from cyberlegion.mux.backends import backend_here

    try:
        return next((pane for pane in backend_here(caller.here).panes() if pane.key == caller.pane_key), None)
    except CodedError:
        return None


def _enrol(
    hub: Hub, caller: Caller, cwd: str, pane: Pane | None, handle: str | None, harness: str | None
) -> Unit:
    unit_id = mint()
    handle = handle or handles.free(hub, harness or "unit", unit_id)
    handles.release(hub, handle)
    _end_predecessor(hub, caller)
    unit = states.register(hub, unit_id, handle)
    if caller.claimed_id and not caller.claim_is_inherited and not queries.get(hub, caller.claimed_id):
        changes.add_alias(hub, id_alias(caller.claimed_id), unit.id)
    _note_place(hub, unit, cwd, pane)
    _note_program(hub, unit, caller, harness)
    return unit


def _end_predecessor(hub: Hub, caller: Caller) -> None:
    """A harness that switches to another unit's conversation stops being the unit that it was."""
    agent = caller.agent
    if agent and agent.stamp and not agent.shared:
        for unit in queries.running_in(hub, agent.stamp):
            if not unit.spawned:
                states.exit_(hub, unit, unit.process)


def _is_occupied(hub: Hub, pane: Pane, unit: Unit) -> bool:
    """A nested agent shares its parent's pane, and must not be rung or read through it."""
    others = [other for other in queries.in_pane(hub, pane.key) if other.id != unit.id]
    return any(other.harness and other.harness_process and not liveness.has_ended(other) for other in others)


def _note_place(hub: Hub, unit: Unit, cwd: str, pane: Pane | None) -> None:
    if pane and _is_occupied(hub, pane, unit):
        pane = None
    if not unit.worktree:
        checkout = repository.locate(cwd)
        repo, branch = (checkout.main, checkout.branch) if checkout else (None, None)
        changes.set_folder(hub, unit, cwd, repo, branch)
    changes.set_pane(hub, unit, pane)
    shell = liveness.stamp_of(pane.pid if pane else None)
    changes.set_shell(hub, unit, shell, shell or liveness.stamp(None))


def _note_program(hub: Hub, unit: Unit, caller: Caller, harness: str | None) -> None:
    if harness:
        changes.set_harness(hub, unit, harness)
    agent = caller.agent
    if agent and agent.alias:
        changes.add_alias(hub, agent.alias, unit.id)
        changes.set_session(hub, unit, agent.session)
    if agent and agent.stamp and not unit.harness_process:
        changes.set_harness_process(hub, unit, agent.stamp, shared=agent.shared)
