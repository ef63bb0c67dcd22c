"""Reading the `approvals` table. "Open" is as last recorded; `is_awaited` knows whose hook has died since."""

from __future__ import annotations

from dataclasses import fields
from typing import Any

from cyberlegion.legion.approvals.record import Approval, State, ToolCall
from cyberlegion.legion.hub import bells
from cyberlegion.legion.hub.database import Hub


def get(hub: Hub, approval_id: str) -> Approval | None:
    return next(iter(_select(hub, "id = ?", approval_id)), None)


def open_ones(hub: Hub, unit_id: str | None = None) -> list[Approval]:
    """Oldest first."""
    return _select(hub, "ended_at ISNULL AND coalesce(unit = ?, TRUE) ORDER BY asked_at, rowid", unit_id)


def ended(hub: Hub, limit: int | None) -> tuple[list[Approval], int]:
    """The latest first, and how many there are."""
    found = _select(hub, "ended_at NOTNULL ORDER BY ended_at DESC, rowid DESC LIMIT ?", limit or -1)
    return found, hub.value("SELECT count(*) FROM approvals WHERE ended_at NOTNULL") if found else 0


def ended_before(hub: Hub, cutoff: int) -> list[str]:
    sql = "SELECT id FROM approvals WHERE ended_at <= ?"
    return [each for (each,) in hub.rows(sql, cutoff)] if _has_table(hub) else []


def allowed_since(hub: Hub, unit_id: str, since: int) -> list[Approval]:
    return _select(hub, "unit = ? AND state = 'allowed' AND ended_at >= ?", unit_id, since)


def is_awaited(hub: Hub, approval: Approval) -> bool:
    """Whether its hook is there to take an answer."""
    return approval.is_open and bells.is_listening(hub, approval.unit, approval.listener or "-")


def _has_table(hub: Hub) -> bool:
    """An older hub that we may only read has none."""
    return bool(hub.value("SELECT 1 FROM sqlite_master WHERE name = 'approvals'"))


def _select(hub: Hub, where: str, *parameters: object) -> list[Approval]:
    found = []
    for row in hub.rows(f"SELECT * FROM approvals WHERE {where}", *parameters) if _has_table(hub) else []:
        columns: dict[str, Any] = dict(row) | {"state": State(row["state"])}
        columns["call"] = ToolCall(*(columns[field.name] for field in fields(ToolCall)))
        found.append(Approval(*(columns[field.name] for field in fields(Approval))))
    return found
