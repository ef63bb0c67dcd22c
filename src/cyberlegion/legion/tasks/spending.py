"""What a plan's attempts took: time, tokens and denied tool calls. Each unit is counted once."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from cyberlegion.contract.shape import Payload
from cyberlegion.contract.times import now
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.tasks.record import Attempt
from cyberlegion.legion.units import queries, roster, usage
from cyberlegion.legion.units.record import Unit


def workers(hub: Hub, attempts: Iterable[Attempt]) -> dict[str, Unit]:
    """The units that were started for these attempts, with their tokens counted up to now.

    A session that was there before it claimed a task is left out: its counts are of other work too.
    """
    first_claims: dict[str, int] = {}
    for attempt in attempts:
        if attempt.unit:
            first_claims.setdefault(attempt.unit, attempt.started_at)
    units = queries.among(hub, first_claims)
    found = {unit.id: unit for unit in units if unit.created_at >= first_claims[unit.id]}
    for unit in found.values():
        if unit.is_agent and not unit.is_closed and hub.is_writable():
            usage.count(hub, unit.id)
            queries.refresh(hub, unit)
    return found


def spent(attempts: Sequence[Attempt], units: dict[str, Unit]) -> Payload:
    """`tokens` is input and output together. It and `cost` are None if no harness gave any."""
    own = [units[each] for each in {attempt.unit for attempt in attempts} if each in units]
    used = [roster.usage(unit) for unit in own]
    tokens = [(it["tokens"]["input"] or 0) + (it["tokens"]["output"] or 0) for it in used if it["tokens"]]
    costs = [it["cost"] for it in used if it["cost"] is not None]
    return {
        "denials": sum(unit.denials for unit in own),
        "seconds": seconds(attempts),
        "tokens": sum(tokens) if tokens else None,
        "cost": round(sum(costs), 6) if costs else None,
    }


def period(attempt: Attempt) -> tuple[int, int]:
    return attempt.started_at, max(attempt.ended_at or now(), attempt.started_at)


def seconds(attempts: Iterable[Attempt]) -> int:
    """For how long at least one of them was under way."""
    total = reached = 0
    for start, end in sorted(map(period, attempts)):
        total += max(end - max(start, reached), 0)
        reached = max(reached, end)
    return round(total / 1000)
