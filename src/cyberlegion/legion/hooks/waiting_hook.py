"""The waiting hook: it sleeps in the background until its unit's watcher rings, and so wakes with no typing.

Its ending starts a turn, whose own hook then shows the mail. So nothing counts as shown on its account.

The harness starts a copy at each turn, and kills each one silently after a day. One copy waits, and a
new one takes its place once it is an hour old.
"""

from __future__ import annotations

import os
import time

from cyberlegion.contract.times import now
from cyberlegion.legion.hub import bells
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.hub.locks import Lock
from cyberlegion.legion.units import liveness, queries
from cyberlegion.legion.units.caller import Caller
from cyberlegion.legion.units.record import Unit
from cyberlegion.legion.wake.ringing import sentence_for

_CHECK_EVERY = 60.0
_REGISTERED_WITHIN = 3.0
_RENEW_AFTER_MS = 3_600_000
_GIVES_WAY_WITHIN = 10.0


def wait(hub: Hub, caller: Caller) -> str | None:
    """What to say, when a turn is wanted. None if another copy is waiting, or the session has ended."""
    unit = _own_unit(hub, caller)
    if unit is None:
        return None
    harness = os.getppid()
    with Lock(hub, unit.id, bells.WAITING_HOOK) as lock:
        if not (lock.hold() or _take_over(hub, unit, lock)):
            return None
        with bells.Listener(hub, unit.id, bells.WAITING_HOOK, note=str(now())) as bell:
            bells.ring(hub, unit.id, bells.WATCHER)
            rung = False
            while os.getppid() == harness:
                if hub.exists():
                    if not (_is_running(hub, unit.id) and lock.hold()):
                        break
                    if rung:
                        return sentence_for(queries.get(hub, unit.id))
                    if bell.dismissed:
                        break
                    if bell.follow_hub():
                        bells.ring(hub, unit.id, bells.WATCHER)
                hub.close()
                rung = bell.wait(_CHECK_EVERY)
    return None


def _take_over(hub: Hub, unit: Unit, lock: Lock) -> bool:
    for name in bells.listeners(hub, unit.id, bells.WAITING_HOOK):
        # A copy of 0.1.0 leaves no note, and would take a dismissal for a ring.
        since = bells.note(hub, unit.id, name)
        if since and now() - int(since) >= _RENEW_AFTER_MS:
            bells.dismiss(hub, unit.id, name)
            deadline = time.monotonic() + _GIVES_WAY_WITHIN
            while not (is_ours := lock.hold()) and time.monotonic() < deadline:
                time.sleep(0.01)
            return is_ours
    return False


def _is_running(hub: Hub, unit_id: str) -> bool:
    unit = queries.get(hub, unit_id)
    return unit is not None and not liveness.has_ended(unit)


def _own_unit(hub: Hub, caller: Caller) -> Unit | None:
    """At a session's start, the hook that registers it runs alongside this one."""
    alias = caller.agent and caller.agent.alias
    deadline = time.monotonic() + _REGISTERED_WITHIN
    while alias and time.monotonic() < deadline:
        unit = queries.by_alias(hub, alias)
        if unit and not liveness.has_ended(unit):
            return unit
        time.sleep(0.1)
    return None
