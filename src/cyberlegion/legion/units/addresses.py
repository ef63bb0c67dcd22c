"""Units on other machines. Each has a row here, whose id and handle end in `@host`.

No local handle holds an `@`, so another machine can never pass for one of our units.
"""

from __future__ import annotations

from cyberlegion.legion.hub import values
from cyberlegion.legion.hub.database import Hub

NAME_SETTING = "link.name"
# The link listens in place of every remote unit. No unit's id is this short.
LINK = "link"


def own_name(hub: Hub) -> str | None:
    name: str | None = values.get(hub, NAME_SETTING)
    return name


def as_known_here(address: str, own: str | None) -> str:
    """Hosts are in lower case, and our own is left off."""
    name, at, host = address.rpartition("@")
    if not (name and at):
        return address
    return name if host.lower() == own else f"{name}@{host.lower()}"
