"""Starting the hub's notifier when there is work for it. This is on the path of a send to a standing unit.

A sender reads no settings and waits for nothing: it rings the notifier, or starts one.
"""

from __future__ import annotations

import os
import sys

from cyberlegion.contract.errors import CodedError
from cyberlegion.legion.hub import bells
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.units import queries
from cyberlegion.legion.units.caller import ID_VARIABLE

# Its folder among the bells, and its role there.
NOTIFIER = "notifier"
ENTRY = "cyberlegion.frontends.notifier"
# The shell makes it an orphan at once, and would give it no stdin unless told to.
_DETACH = 'exec 3<&0; cd / && exec "$@" <&3 3<&- &'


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
        elif not (hub.sandboxed or os.environ.get("SANDBOX_RUNTIME")):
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
    """Its stdin is a bell, so that it counts as running from now, and senders don't each start one."""
    bell = bells.Listener(hub, NOTIFIER, NOTIFIER).fileno()
    argv = ["sh", "-c", _DETACH, "sh", sys.executable, "-P", "-m", ENTRY, hub.root]
    # It serves the whole hub, so it is no part of the unit that happens to start it. Nor may a starter
    # with a bare PATH hide git from it, and so every setting.
    env = {name: value for name, value in os.environ.items() if name != ID_VARIABLE}
    env["PATH"] = os.pathsep.join(filter(None, [env.get("PATH"), os.defpath]))
    # With no stream of ours, since a harness waits for those to close.
    streams = [
        (os.POSIX_SPAWN_DUP2, bell, 0),
        (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0),
        (os.POSIX_SPAWN_DUP2, 1, 2),
    ]
    try:
        try:
            shell = os.posix_spawn("/bin/sh", argv, env, file_actions=streams, setsid=True)
        except NotImplementedError:
            # In conda's builds of Python. The notifier then leaves our session by itself.
            shell = os.posix_spawn("/bin/sh", argv, env, file_actions=streams, setpgroup=0)
    finally:
        os.close(bell)
    os.waitpid(shell, 0)
