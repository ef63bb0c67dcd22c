"""Starting a watcher apart from any pane. A spawned unit's first one is its pane's root process instead."""

from __future__ import annotations

import os
import sys

from cyberlegion.legion.hub import bells
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.units import liveness
from cyberlegion.legion.units.caller import ID_VARIABLE
from cyberlegion.legion.units.record import Unit
from cyberlegion.mux import processes
from cyberlegion.mux.processes import Process

_ENTRY = "cyberlegion.frontends.watcher"


def command(verb: str, hub: Hub, unit_id: str) -> list[str]:
    return [sys.executable, "-P", "-m", _ENTRY, verb, hub.root, unit_id]


def is_in_pane_of(process: Process, unit: Unit) -> bool:
    """Whether it is the watcher that started a program for this unit."""
    words = process.argv()[-4:]
    return words[:2] == [_ENTRY, "run"] and words[3:] == [unit.id]


def ensure(hub: Hub, unit: Unit) -> bool:
    """Whether the unit has a watcher now. One is started only where the unit's process can be seen."""
    if bells.listeners(hub, unit.id, bells.WATCHER):
        return True
    if (
        not (unit.is_agent or unit.deadline)
        or unit.status.has_ended
        or liveness.probe(unit.process)[1] is None
        # macOS shows the process even there, but the sandbox would hold the watcher too.
        or processes.is_sandboxed()
    ):
        return False
    from cyberlegion.legion.units import copies

    if copies.original_of(hub, unit):
        return False
    start(hub, unit.id)
    return True


def start(hub: Hub, unit_id: str) -> None:
    # os.posix_spawn would be lighter, but conda's builds of Python can't start a session with it.
    import subprocess

    env = {name: value for name, value in os.environ.items() if name != ID_VARIABLE}
    # With no stream of ours, since a harness waits for those to close. The shell makes it an orphan at once.
    shell = ["/bin/sh", "-c", 'cd / && exec "$@" &', "sh", *command("watch", hub, unit_id)]
    nothing = subprocess.DEVNULL
    subprocess.run(shell, env=env, stdin=nothing, stdout=nothing, stderr=nothing, start_new_session=True)
