"""Seeing and answering the requests that units put to their owners."""

from __future__ import annotations

from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.shape import Payload
from cyberlegion.contract.text import check_count, check_filled, check_text
from cyberlegion.contract.times import instant
from cyberlegion.legion.actor import Actor, forbidden
from cyberlegion.legion.approvals import answering, queries, states
from cyberlegion.legion.approvals.record import Approval, State
from cyberlegion.legion.approvals.record import visible as visible
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.units import queries as unit_queries

FIELDS = "id unit handle tool kind input cwd state reason askedAt expiresAt endedAt"
REASON_LIMIT = 10_000


def listed(actor: Actor, *, everything: bool = False, limit: int | None = None) -> tuple[list[Payload], int]:
    """Those that wait, oldest first, and their count. With `everything`, then the rest, latest first."""
    hub, limit = _hub(actor), check_count(limit, "limit")
    found = [each for each in queries.open_ones(hub) if everything or queries.is_awaited(hub, each)]
    ended, count = queries.ended(hub, limit) if everything else ([], 0)
    return [_describe(hub, each) for each in [*found, *ended][:limit]], len(found) + count


def show(actor: Actor, approval_id: str) -> Payload:
    hub = _hub(actor)
    return _describe(hub, answering.find(hub, _checked(approval_id)))


def allow(actor: Actor, approval_id: str) -> Payload:
    return _describe(actor.hub, answering.answer(actor, _checked(approval_id), allows=True))


def deny(actor: Actor, approval_id: str, reason: str | None = None) -> Payload:
    check_filled(reason=reason)
    if reason and len(reason) > REASON_LIMIT:
        raise CodedError("too-large", f"a reason has at most {REASON_LIMIT} characters, not {len(reason)}")
    return _describe(actor.hub, answering.answer(actor, _checked(approval_id), allows=False, reason=reason))


def _hub(actor: Actor) -> Hub:
    if actor.confined:
        raise forbidden("see the requests of units")
    return actor.hub


def _checked(approval_id: str) -> str:
    check_filled(id=check_text(approval_id, "id"))
    return approval_id


def _describe(hub: Hub, approval: Approval) -> Payload:
    unit, call = unit_queries.get(hub, approval.unit), approval.call
    is_orphan = approval.is_open and not queries.is_awaited(hub, approval)
    return {
        "id": approval.id,
        "unit": approval.unit,
        "handle": unit and unit.handle,
        "tool": call.tool,
        "kind": call.kind,
        "input": call.input,
        "cwd": call.cwd,
        "state": (State.CLOSED if is_orphan else approval.state).value,
        "reason": states.HOOK_ENDED if is_orphan else approval.reason,
        "askedAt": instant(approval.asked_at),
        "expiresAt": approval.expires_at and instant(approval.expires_at),
        "endedAt": approval.ended_at and instant(approval.ended_at),
    }
