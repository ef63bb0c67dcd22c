"""Units as they are shown to callers."""

from __future__ import annotations

import json

from cyberlegion.contract.shape import Payload
from cyberlegion.contract.times import duration, instant, now
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.units import exits, liveness, queries
from cyberlegion.legion.units.record import Unit

FIELDS = (
    "id handle harness status statusAt pane agent repo cwd worktree branch "
    "deadline secondsLeft exitCause "
    "spawnedBy reportTo brief thread host access trouble"
)


def listed(hub: Hub, *, pruned: bool, limit: int | None) -> tuple[list[Unit], int]:
    """The units that are not closed, running ones first, and how many there are. With `pruned`, those too,
    and those of other machines."""
    return queries.listed(hub, everyone=pruned, limit=limit)


def usage(unit: Unit) -> Payload:
    """Its `tokens` and `cost`, as last counted."""
    *counts, cost = json.loads(unit.usage) if unit.usage else [None]
    is_known = any(count is not None for count in counts)
    tokens = dict(zip(("input", "cached", "output"), counts, strict=True)) if is_known else None
    return {"tokens": tokens, "cost": cost}


def _seconds_left(unit: Unit) -> int | None:
    if not (unit.deadline and unit.spawned):
        return None
    uncounted = now() - unit.counted_at if unit.counted_at and not liveness.has_ended(unit) else 0
    return max(round((unit.deadline - unit.time_used - uncounted) / 1000), 0)


def describe(unit: Unit) -> Payload:
    ref = unit.pane_ref
    return {
        "id": unit.id,
        "handle": unit.handle,
        "harness": unit.harness,
        "status": liveness.status(unit).value,
        "statusAt": instant(unit.status_at),
        "pane": ref and ref.id,
        "agent": unit.agent,
        "repo": unit.repo,
        "cwd": unit.cwd,
        "worktree": unit.worktree_path,
        "branch": unit.branch,
        "deadline": duration(unit.deadline / 1000) if unit.deadline and unit.spawned else None,
        "secondsLeft": _seconds_left(unit),
        "exitCause": exits.cause(unit),
        "spawnedBy": unit.spawned_by,
        "reportTo": unit.report_to,
        "brief": unit.brief,
        "thread": unit.thread,
        "host": unit.host,
        "access": (unit.access or {"level": "ask"})["level"] if unit.spawned and unit.is_agent else None,
        "trouble": trouble(unit),
    }


def trouble(unit: Unit) -> Payload | None:
    """`message` is the API's own text. Nothing is tried again for a unit that has ended, so it has none."""
    facts = unit.trouble_facts
    if facts is None or liveness.has_ended(unit):
        return None
    retry_at = None if facts["retryAt"] is None else instant(facts["retryAt"])
    return {"cause": facts["cause"], "message": facts["message"], "retryAt": retry_at}


def trouble_columns(row: Payload) -> Payload:
    """A described unit's trouble, for a table."""
    found = row["trouble"]
    return {"trouble": found["cause"] or "unknown", "retryAt": found["retryAt"]} if found else {}
