"""Which terminals, or cron jobs, have a standing unit's mailbox.

A terminal is a session of processes. Its id is reused in time, so it is known by the stamps of its leader
and of the caller's line within it. The leader alone won't do: a script under nohup outlives it, and a
container or `hidepid` can hide it. A pid namespace shows every session from outside as 0, so there an
orphan of one terminal can pass for part of another.
"""

from __future__ import annotations

import os

from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.units import changes, liveness, queries
from cyberlegion.legion.units.caller import Caller
from cyberlegion.legion.units.record import Unit

_PREFIX = "terminal:"


def remember(hub: Hub, caller: Caller, owner: Unit) -> None:
    """Give the caller's terminal that mailbox, and forget the processes that are known to have ended."""
    for (alias,) in hub.rows("SELECT name FROM aliases WHERE name GLOB ?", f"{_PREFIX}*"):
        if liveness.is_gone(alias.removeprefix(_PREFIX)):
            hub.change("DELETE FROM aliases WHERE name = ?", alias)
    for alias in _aliases(caller):
        changes.add_alias(hub, alias, owner.id)


def mailbox(hub: Hub, caller: Caller) -> Unit | None:
    for alias in _aliases(caller):
        owner = queries.by_alias(hub, alias)
        if owner and owner.is_standing:
            return owner
    return None


def _aliases(caller: Caller) -> list[str]:
    session = os.getsid(0)
    line = [liveness.stamp(process) for process in caller.lineage if process.session == session]
    stamps = dict.fromkeys([liveness.stamp_of(session), *line, liveness.own_stamp()])
    return [f"{_PREFIX}{stamp}" for stamp in stamps if stamp]
