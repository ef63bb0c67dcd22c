"""Answering a request: who may, and seeing that the answer arrives."""

from __future__ import annotations

import os
import time

from cyberlegion.contract.errors import CodedError, command_line, quoted
from cyberlegion.legion import harnesses
from cyberlegion.legion.actor import Actor, forbidden
from cyberlegion.legion.approvals import queries, states
from cyberlegion.legion.approvals.record import ANSWERED, Approval, State
from cyberlegion.legion.hub import bells
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.hub.location import hub_root
from cyberlegion.legion.units import copies, liveness
from cyberlegion.legion.units import queries as unit_queries
from cyberlegion.legion.units.identity import identify
from cyberlegion.legion.units.record import Unit
from cyberlegion.mux import processes
from cyberlegion.mux.processes import Process

TAKEN_WITHIN = 10.0
# Nobody rings for a hook that was killed outright.
_BACKSTOP = 0.25
_OUTCOMES = {
    State.ALLOWING: "has just been allowed",
    State.DENYING: "has just been denied",
    State.ALLOWED: "was allowed already",
    State.DENIED: "was denied already",
    State.TIMED_OUT: "was denied, since nobody answered in time",
    State.REFUSED: "was denied at once, and never waited for an answer",
}


def find(hub: Hub, approval_id: str) -> Approval:
    if approval := queries.get(hub, approval_id):
        return approval
    message = f"no request has the id {quoted(approval_id)}"
    raise CodedError("approval-not-found", message, ["cyberlegion approval list --all"])


def answer(actor: Actor, approval_id: str, *, allows: bool, reason: str | None = None) -> Approval:
    """Returns once the hook has taken the answer. One that is not taken in time is withdrawn."""
    hub = actor.hub
    _require_person(actor)
    approval = find(hub, approval_id)
    if unit := unit_queries.get(hub, approval.unit):
        copies.require_control(hub, unit)
        if approval.is_open and (liveness.is_hidden(unit.process) or processes.is_sandboxed()):
            raise _not_a_person("you are in a sandbox, as an agent's commands are")
    states.close_orphans(hub, approval.unit)
    if allows and approval.call.kind == "question" and queries.is_awaited(hub, approval):
        fix = command_line("cyberlegion approval deny", approval.id, "--reason", "ANSWER")
        raise CodedError("usage-error", "this is a question; give your answer as the reason of a deny", [fix])
    with bells.Listener(hub, approval.unit, bells.ANSWERER) as bell:
        if not (states.allow(hub, approval) if allows else states.deny(hub, approval, reason)):
            raise _too_late(approval)
        try:
            _see_taken(hub, approval, bell)
        except KeyboardInterrupt:
            if states.retract(hub, approval):
                raise
    if approval.state is State.PENDING:
        message = "the unit's hook did not take the answer, so it was withdrawn; the request still waits"
        raise CodedError("timed-out", message, [command_line("cyberlegion unit read", approval.unit)])
    if approval.state not in (State.ALLOWED, State.DENIED):
        raise _too_late(approval)
    return approval


def _see_taken(hub: Hub, approval: Approval, bell: bells.Listener) -> None:
    deadline = time.monotonic() + TAKEN_WITHIN
    while approval.state in ANSWERED:
        bell.wait(_BACKSTOP)
        states.close_orphans(hub, approval.unit)
        if time.monotonic() >= deadline:
            states.retract(hub, approval)
        if not states.refresh(hub, approval):
            raise hub.replaced()


def _require_person(actor: Actor) -> None:
    """`--owner` and the environment are the caller's own word, so the processes above it count too."""
    if actor.confined:
        raise forbidden("answer a request")
    hub, caller = actor.hub, actor.caller
    if caller.agent or any(_is_agent_of(hub, process) for process in caller.lineage):
        raise _not_a_person("you are in an agent's session")
    me = identify(hub, caller)
    above = [unit for unit in unit_queries.not_closed(hub) if caller.descends_from(unit.shell)]
    if unit := next((each for each in (me, *above) if each and _is_no_person(each, is_me=each is me)), None):
        raise _not_a_person(f"you are the unit {quoted(unit.handle)}")


def _is_agent_of(hub: Hub, process: Process) -> bool:
    """A harness that works with this hub, whether or not it is a unit."""
    if not harnesses.running_as(process):
        return False
    env = process.environ()
    return not env or os.path.realpath(hub_root(None, env, os.sep)) == copies.home(hub)


def _is_no_person(unit: Unit, *, is_me: bool) -> bool:
    """A person's shell is still a person's once the agent that they ran in it has gone."""
    return unit.spawned or (is_me and unit.is_agent and not liveness.has_ended(unit))


def _not_a_person(why: str) -> CodedError:
    message = f"only a person answers a request, and {why}; ask them to, in a terminal of their own"
    return CodedError("person-only", message, ["cyberlegion approval list"])


def _too_late(approval: Approval) -> CodedError:
    outcome = _OUTCOMES.get(approval.state, f"was closed, since {approval.reason}")
    return CodedError(
        "approval-closed",
        f"request {approval.id} {outcome}; your answer had no effect",
        [command_line("cyberlegion approval show", approval.id), "cyberlegion approval list"],
        details={"state": approval.state.value},
    )
