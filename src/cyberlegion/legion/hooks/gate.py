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
from cyberlegion.legion.harnesses.allowance import FOR_UNITS
from cyberlegion.legion.harnesses.base import Harness
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.units import queries
from cyberlegion.legion.units.caller import ID_VARIABLE
from cyberlegion.legion.units.record import Unit
from cyberlegion.mux.repository import locate


def answer(hub: Hub, harness: Harness, event: str, env: Mapping[str, str]) -> str | None:
    """What the hook prints. The payload is on stdin, and is read whole, since any part may matter."""
    request = None
    try:
        request = harness.request(event, json.load(sys.stdin.buffer))
        verdict = _decide(hub, _unit(hub, env), request)
    except Exception as fault:
        if env.get("CYBERLEGION_DEBUG"):
            sys.excepthook(type(fault), fault, fault.__traceback__)
        cause = fault.message if isinstance(fault, CodedError) else f"a fault ({type(fault).__name__})"
        verdict = Verdict("deny", f"Denied, since cyberlegion could not judge this call: {cause}.")
    return harness.answer(event, request, verdict)


def _unit(hub: Hub, env: Mapping[str, str]) -> Unit:
    """The launch that has this hook also set the variable, and the agent can't change its harness's."""
    if unit := queries.get(hub, env.get(ID_VARIABLE)):
        return unit
    raise CodedError("unit-not-found", f"the hub at {hub.root} has no record of this unit")


def _decide(hub: Hub, unit: Unit, request: Request) -> Verdict:
    stored = unit.access
    if stored is None:
        raise CodedError("unit-not-found", "the unit's record gives it no access")
    folder = unit.cwd or os.devnull
    judge = Judge(Access(**stored), folder, may_commit=_is_on_own_branch(unit), ours=FOR_UNITS.prefixes())
    return judge.verdict(request)


def _is_on_own_branch(unit: Unit) -> bool:
    """In the middle of a rebase no branch is checked out."""
    checkout = locate(unit.cwd) if unit.cwd and unit.worktree else None
    return checkout is not None and checkout.branch in (None, unit.branch)
