"""The gate: the hook that a harness asks before each tool call of a unit whose access is limited.

Unlike our other hooks it fails closed. Whatever goes wrong, the call is denied, with the cause.
"""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Mapping

from cyberlegion.contract.errors import CodedError
from cyberlegion.legion.access.judging import Judge
from cyberlegion.legion.access.model import Access, Request, Verdict
from cyberlegion.legion.harnesses.allowance import FOR_UNITS, LANDING
from cyberlegion.legion.harnesses.base import Harness
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.units import queries
from cyberlegion.legion.units.caller import ID_VARIABLE
from cyberlegion.legion.units.record import Unit
from cyberlegion.mux.repository import locate

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def answer(hub: Hub, harness: Harness, event: str, env: Mapping[str, str]) -> str | None:
    """What the hook prints. The payload is on stdin, and is read whole, since any part may matter."""
    request = None
    payload: Mapping[str, Any] = {}
    try:
        payload = json.load(sys.stdin.buffer)
        request = harness.request(event, payload)
        unit = _unit(hub, env)
        access = _access(unit)
        verdict = _decide(unit, access, request)
        if verdict.outcome == "ask" and request.can_wait:
            from cyberlegion.legion.hooks import relay

            call, in_pane = (
                relay.tool_call(request, payload),
                request.is_dialog and harness.dialog_outruns_gate,
            )
            return harness.answer(
                event, request, relay.ask(hub, unit, call, access.ask_timeout, in_pane=in_pane)
            )
    except Exception as fault:
        _debug(env, fault)
        cause = fault.message if isinstance(fault, CodedError) else f"a fault ({type(fault).__name__})"
        verdict = Verdict("deny", f"Denied, since cyberlegion could not judge this call: {cause}.")
    if verdict.outcome == "deny":
        _record(hub, env, request, payload, verdict)
    return harness.answer(event, request, verdict)


def _record(
    hub: Hub, env: Mapping[str, str], request: Request | None, payload: Mapping[str, Any], verdict: Verdict
) -> None:
    """The denial stands, whether or not it can be recorded."""
    try:
        from cyberlegion.legion.approvals import states
        from cyberlegion.legion.hooks import relay

        states.refuse(hub, _unit(hub, env), relay.tool_call(request, payload), verdict.reason)
    except Exception as fault:
        _debug(env, fault)


def _debug(env: Mapping[str, str], fault: Exception) -> None:
    if env.get("CYBERLEGION_DEBUG"):
        sys.excepthook(type(fault), fault, fault.__traceback__)


def _unit(hub: Hub, env: Mapping[str, str]) -> Unit:
    """The launch that has this hook also set the variable, and the agent can't change its harness's."""
    if unit := queries.get(hub, env.get(ID_VARIABLE)):
        return unit
    raise CodedError("unit-not-found", f"the hub at {hub.root} has no record of this unit")


def _access(unit: Unit) -> Access:
    stored = unit.access
    if stored is None:
        raise CodedError("unit-not-found", "the unit's record gives it no access")
    return Access(**stored)


def _decide(unit: Unit, access: Access, request: Request) -> Verdict:
    folder = unit.cwd or os.devnull
    judge = Judge(
        access,
        folder,
        may_commit=_is_on_own_branch(unit),
        ours=FOR_UNITS.prefixes(),
        landing=LANDING.prefixes(),
    )
    return judge.verdict(request)


def _is_on_own_branch(unit: Unit) -> bool:
    """In the middle of a rebase no branch is checked out."""
    checkout = locate(unit.cwd) if unit.cwd and unit.worktree else None
    return checkout is not None and checkout.branch in (None, unit.branch)
