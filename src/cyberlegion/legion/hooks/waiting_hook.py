"""The doorbell that needs no typing: a hook that waits in the background until its unit's watcher rings.

Its ending starts a turn, whose own hook then shows the mail. So nothing counts as shown on its account.
"""

from __future__ import annotations

import fcntl
import os
import time

from cyberlegion.legion.hub import bells
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.units import liveness, registry
from cyberlegion.legion.units.caller import Caller
from cyberlegion.legion.units.record import Unit

ROLE = "rewake"

_CHECK_EVERY = 60.0
_REGISTERED_WITHIN = 3.0


def wait(hub: Hub, caller: Caller) -> bool:
    """True when a turn is wanted. False if another copy is waiting, or the session has ended."""
    unit = _own_unit(hub, caller)
    if unit is None:
        return False
    harness = os.getppid()
    with open(os.path.join(hub.folder("bells", bells.file_name(unit.id)), ".rewake"), "w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        with bells.Listener(hub, unit.id, ROLE) as bell:
            bells.ring(hub, unit.id, "watcher")
            rung = False
            while os.getppid() == harness and _is_running(hub, unit.id):
                if rung:
                    return True
                hub.close()
                rung = bell.wait(_CHECK_EVERY)
    return False


def _is_running(hub: Hub, unit_id: str) -> bool:
    unit = registry.get(hub, unit_id)
    return unit is not None and liveness.status(unit) not in registry.ENDED


def _own_unit(hub: Hub, caller: Caller) -> Unit | None:
    """At a session's start, the hook that registers it runs alongside this one."""
    alias = caller.agent and caller.agent.alias
    deadline = time.monotonic() + _REGISTERED_WITHIN
    while alias and time.monotonic() < deadline:
        unit = registry.by_alias(hub, alias)
        if unit and liveness.status(unit) not in registry.ENDED:
            return unit
        time.sleep(0.1)
    return None
