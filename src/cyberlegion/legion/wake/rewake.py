"""The doorbell that needs no typing: a hook that waits in the background until its unit's watcher rings.

Its ending starts a turn, whose own hook then shows the mail. So nothing counts as shown on its account.
"""

from __future__ import annotations

import os
import time

from cyberlegion.legion.hub import bells
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.units import liveness, registry
from cyberlegion.legion.units.caller import Caller
from cyberlegion.legion.units.registry import Unit

ROLE = "rewake"
# What every kind of doorbell says. It holds nothing of any sender's.
SENTENCE = "You have cyberlegion mail. Check your inbox."

_CHECK_EVERY = 60.0
_REGISTERED_WITHIN = 3.0


def wait(hub: Hub, caller: Caller) -> bool:
    """True when a turn is wanted. False if another copy is waiting, or the session has ended."""
    unit = _own_unit(hub, caller)
    if unit is None or bells.listeners(hub, unit.id, ROLE):
        return False
    harness = os.getppid()
    with bells.Listener(hub, unit.id, ROLE) as bell:
        # Of two copies that started together, both see both, and the later name gives way.
        if bell.name != min(bells.listeners(hub, unit.id, ROLE), default=bell.name):
            return False
        bells.ring(hub, unit.id, "watcher")
        while os.getppid() == harness and os.path.exists(hub.path):
            hub.close()
            rung = bell.wait(_CHECK_EVERY)
            latest = registry.get(hub, unit.id)
            if latest is None or liveness.status(latest) in registry.ENDED:
                break
            if rung:
                return True
    return False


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
