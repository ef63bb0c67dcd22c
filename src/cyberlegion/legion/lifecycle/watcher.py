"""A unit's watcher: the root process of its pane, which runs its program and ends with it.

Being the parent, it alone can learn the exit status. It is outside the harness's sandbox.
"""

from __future__ import annotations

import os
import select
import signal

from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.text import reason
from cyberlegion.legion.hub import bells
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.lifecycle import exits, recipe, terminal
from cyberlegion.legion.units import liveness, registry
from cyberlegion.mux import processes

ROLE = "watcher"


def run(hub: Hub, unit_id: str) -> None:
    with hub.transaction(durable=False):
        unit = registry.get(hub, unit_id)
        if unit is None or unit.pending != "spawn":
            return  # The spawn has been undone.
        registry.update(hub, unit, shell=liveness.own_stamp(), pending=None, pending_by=None)
    with bells.Listener(hub, unit_id, ROLE) as bell:
        wakeups = _hear_signals()
        try:
            launch = recipe.take_launch(hub, unit_id)
            stale = recipe.identity_variables()
            env = {name: value for name, value in os.environ.items() if name not in stale}
            pid = terminal.start(launch.argv, env | launch.env)
        except OSError as error:
            exits.record(hub, unit_id, None, 127, f"can't run the program: {reason(error)}")
            return
        process = liveness.stamp(processes.inspect(pid))
        registry.update(hub, unit, process=process, status="active")
        bells.ring(hub, unit_id, "spawner")
        while (status := terminal.poll(pid)) is None:
            if wakeups in select.select([wakeups, bell.fileno()], [], [])[0]:
                for number in set(os.read(wakeups, 256)) - {signal.SIGCHLD}:
                    terminal.signal_job(pid, number)
            bell.wait(0)
        exits.record(hub, unit_id, process, status, _last_output(hub, unit_id))


def _hear_signals() -> int:
    """A descriptor from which the number of each signal can be read."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGHUP, signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: None)
    return reader


def _last_output(hub: Hub, unit_id: str) -> str:
    from cyberlegion.mux.backends import backend_here
    from cyberlegion.mux.detect import surroundings

    unit = registry.get(hub, unit_id)
    if unit is None or unit.pending:
        return ""
    terminal.settle()
    here = surroundings(
        {name: value for name, value in os.environ.items() if not name.startswith("CYBER_MUX")}
    )
    try:
        backend = backend_here(here)
        ref = unit.pane_ref or next(pane.ref for pane in backend.panes() if pane.key == here.key)
        return backend.read(ref, exits.LAST_LINES)[0]
    except (CodedError, StopIteration):
        return ""
