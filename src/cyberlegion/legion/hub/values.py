"""Single values that belong to the hub as a whole."""

from __future__ import annotations

from cyberlegion.legion.hub.database import Hub

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def get(hub: Hub, name: str) -> Any:
    return hub.value("SELECT value FROM settings WHERE name = ?", name)


def under(hub: Hub, prefix: str) -> dict[str, Any]:
    """The values whose names start so, by the rest of their names."""
    rows = hub.rows("SELECT name, value FROM settings WHERE name GLOB ? ORDER BY name", f"{prefix}*")
    return {name.removeprefix(prefix): value for name, value in rows}


def put(hub: Hub, name: str, value: str | int | None) -> None:
    hub.change("INSERT OR REPLACE INTO settings VALUES (?, ?)", name, value)
