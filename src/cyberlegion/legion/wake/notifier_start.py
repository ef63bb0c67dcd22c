"""Starting the hub's notifier when there is work for it. This is on the path of a send to a standing unit.

A sender reads no settings and waits for nothing: it rings the notifier, or starts one.
"""

from __future__ import annotations

from cyberlegion.contract.errors import CodedError
from cyberlegion.legion.hub import bells
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.units import queries
from cyberlegion.legion.wake import detaching

# Its folder among the bells, and its role there.
NOTIFIER = "notifier"
ENTRY = "cyberlegion.frontends.notifier"


def has_work(hub: Hub) -> bool:
    sql = """SELECT EXISTS (SELECT 1 FROM to_notify WHERE retry_at NOTNULL)
             OR EXISTS (SELECT 1 FROM notices WHERE escalates)"""
    return bool(hub.value(sql))


def is_running(hub: Hub) -> bool:
    return bool(bells.listeners(hub, NOTIFIER, NOTIFIER))


def ring(hub: Hub, sender: str | None = None) -> None:
    """Never fails. A sandbox would hold the notifier too, so from inside one a watcher is asked."""
    try:
        if not has_work(hub):
            return
        if is_running(hub):
            bells.ring(hub, NOTIFIER)
        elif not detaching.is_sandboxed(hub):
            start(hub)
        elif sender and bells.listeners(hub, sender, bells.WATCHER):
            bells.ring(hub, sender, bells.WATCHER)
        else:
            for unit in queries.not_closed(hub):
                bells.ring(hub, unit.id, bells.WATCHER)
    except (CodedError, OSError):
        pass  # The work stays in the hub, for the next who can.


def ensure(hub: Hub) -> None:
    """For a watcher, which is outside any sandbox."""
    if not is_running(hub) and has_work(hub):
        start(hub)


def start(hub: Hub) -> None:
    detaching.start(bells.Listener(hub, NOTIFIER, NOTIFIER), ENTRY, hub.root)
