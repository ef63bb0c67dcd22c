"""Who am I: the harness's session id, else CYBERLEGION_AGENT_ID, else the pane.

The last two are inherited by nested agents and can outlive their unit, so each is believed only
while nothing contradicts it. When in doubt the caller is nobody: that costs an error, whereas a
wrong guess gives away someone's mail.
"""

from __future__ import annotations

from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.units import liveness, queries
from cyberlegion.legion.units.caller import Agent, Caller, id_alias
from cyberlegion.legion.units.record import Status, Unit


def identify(hub: Hub, caller: Caller, *, new_context: bool = False) -> Unit | None:
    """The caller's unit. Changes nothing.

    `new_context` is the harness's word that this session id replaces one that it had before.
    """
    agent = caller.agent
    known = queries.by_alias(hub, agent.alias) if agent and agent.alias else None
    if known and not known.is_closed:
        return known
    for unit in (*_claimed(hub, caller), *_in_pane(hub, caller)):
        if agent is None or _is_session_of(unit, agent, new_context):
            return unit
    return _same_process(hub, agent) if agent else None


def _claimed(hub: Hub, caller: Caller) -> list[Unit]:
    claim = caller.claimed_id
    unit = (queries.by_alias(hub, id_alias(claim)) or queries.get(hub, claim)) if claim else None
    if unit is None or unit.is_closed or unit.host:
        return []
    elsewhere = bool(unit.pane_key and caller.pane_key and unit.pane_key != caller.pane_key)
    if (elsewhere or caller.claim_is_inherited) and not caller.descends_from(unit.shell):
        return []
    return [unit]


def _in_pane(hub: Hub, caller: Caller) -> list[Unit]:
    """The units of the caller's pane, latest first. A pane whose root process has gone is another pane."""
    if not caller.pane_key:
        return []
    return [unit for unit in queries.in_pane(hub, caller.pane_key) if not liveness.is_gone(unit.shell)]


def _same_process(hub: Hub, agent: Agent) -> Unit | None:
    """A session outside any pane is still the same unit after `/clear`."""
    if not agent.stamp or agent.shared:
        return None
    return next(iter(queries.running_in(hub, agent.stamp)), None)


def _is_session_of(unit: Unit, agent: Agent, new_context: bool) -> bool:
    """Whether a harness session that the hub does not know is this unit's own."""
    if unit.is_script or unit.is_standing:
        return True
    if unit.harness not in (None, agent.harness) or liveness.status(unit) is Status.EXITED:
        return False
    if agent.stamp and unit.harness_process:
        return liveness.is_same(agent.stamp, unit.harness_process)
    if agent.process and (unit.spawned or not unit.session):
        return liveness.is_same(agent.stamp, unit.process) or not agent.is_nested_below(unit.shell)
    if not unit.session or not agent.session or new_context:
        return True
    # A sandbox hides every process, and without hooks nothing announces a new context.
    return unit.spawned and not unit.hooked and liveness.is_hidden(unit.process)
