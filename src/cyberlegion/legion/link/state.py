"""How the link stands, for `doctor` and `check`. Imports nothing of NATS."""

from __future__ import annotations

import os

from cyberlegion.contract.shape import Payload
from cyberlegion.legion.hub import bells, values
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.hub.ids import mint
from cyberlegion.legion.link import outbox
from cyberlegion.legion.link.arrivals import SET_ASIDE
from cyberlegion.legion.units.addresses import LINK, own_name

FIELDS = "name state backlog setAside"
STATE_SETTING = "link.state"
_ID_SETTING = "link.id"


def describe(hub: Hub) -> Payload | None:
    """None for a hub that has never had a link. `backlog` counts the messages still to be forwarded."""
    if (name := own_name(hub)) is None:
        return None
    folder = os.path.join(hub.root, SET_ASIDE)
    return {
        "name": name,
        "state": values.get(hub, STATE_SETTING) if bells.listeners(hub, LINK, LINK) else "stopped",
        "backlog": outbox.backlog(hub),
        "setAside": len(os.listdir(folder)) if os.path.isdir(folder) else 0,
    }


def forget_identity(hub: Hub) -> None:
    """For a backup, which may one day be written over the original's own file."""
    values.put(hub, _ID_SETTING, None)


def identity(hub: Hub) -> str:
    """What tells this hub from every other. A copy of it is another file, and so another hub."""
    with hub.transaction():
        if values.get(hub, _ID_SETTING) is None:
            values.put(hub, _ID_SETTING, mint())
        return f"{values.get(hub, _ID_SETTING)}-{os.stat(hub.path).st_ino}"
