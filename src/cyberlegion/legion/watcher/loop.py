"""A unit's watcher: one small process outside the harness's sandbox, which ends when the unit does.

For a spawned unit it is the pane's root process and the program's parent, so it alone learns the
exit status. No fault may end it early, since the pane would close and take the agent with it.
"""

from __future__ import annotations

import os
import select
import signal
import time

from cyberlegion.contract.text import reason
from cyberlegion.legion.hub import bells
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.lifecycle import launch_files, states
from cyberlegion.legion.units import liveness, queries
from cyberlegion.legion.units.record import Unit
from cyberlegion.legion.wake import watcher_start
from cyberlegion.legion.watcher import terminal
from cyberlegion.legion.watcher.faults import guard
from cyberlegion.mux import processes
from cyberlegion.mux.repository import REDIRECTING

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cyberlegion.legion.watcher.rounds import Rounds

# Where the system can't tell us of a stranger's exit, we have to look.
_PROBE_EVERY = 2.0
_PARENT_TELLS_WITHIN = 5.0
_GIVES_WAY_FOR = 1.0


def main(verb: str, root: str, unit_id: str) -> int:
    hub = Hub(root, creates=False)
    unit = queries.get(hub, unit_id)
    if unit is None:
        return 1
    if verb == "ensure":
        return 0 if watcher_start.ensure(hub, unit) else 1
    if verb == "run":
        _run(hub, unit)
    else:
        _watch(hub, unit)
    return 0


def _run(hub: Hub, unit: Unit) -> None:
    """Start a spawned unit's program in this terminal, and watch it."""
    with hub.transaction(durable=False):
        if not states.take_over(hub, unit):
            return
        bell = bells.Listener(hub, unit.id, bells.WATCHER)
    with bell:
        signals = _hear_signals()
        try:
            argv, own, setup = launch_files.take(hub, unit.id)
            stale = launch_files.stale_variables(own)
            if unit.worktree:
                stale = [*stale, *REDIRECTING]
            env = {name: value for name, value in os.environ.items() if name not in stale} | own
            if setup and not _set_up(hub, unit, setup, env, signals):
                return
            pid = terminal.start(argv, env)
        except OSError as error:
            states.exit_(hub, unit, None, 127, f"can't run the program: {reason(error)}")
            return
        began, process = time.monotonic(), liveness.stamp_of(pid)
        guard(hub, lambda: states.run(hub, unit, process))
        if unit.plan and unit.is_script:
            # A runner starts several at once, and loading the rounds would slow the others' starts.
            left = max(unit.deadline - unit.time_used, 0) / 1000 if unit.deadline else _GIVES_WAY_FOR
            select.select([signals], [], [], min(left, _GIVES_WAY_FOR))
        rounds = _rounds(hub, unit, bell)
        rounds.count_from(began)
        while (status := terminal.poll(pid)) is None:
            if rounds.wait(signals):
                for number in set(os.read(signals, 4096)) - {signal.SIGCHLD}:
                    terminal.signal_job(pid, number)
        rounds.record_exit(process, status)
        bells.ring(hub, unit.id, bells.WAITING_HOOK)


def _watch(hub: Hub, unit: Unit) -> None:
    """Watch an agent that is not our child, unless another watcher does."""
    with bells.Listener(hub, unit.id, bells.WATCHER) as bell:
        rounds = _rounds(hub, unit, bell)
        # A resumed session is another process for the same unit, and gets the same watcher if it is quick.
        while queries.refresh(hub, unit) and not unit.status.has_ended:
            if not rounds.take_charge():
                return
            if _follow(unit, rounds) and queries.refresh(hub, unit) and liveness.has_ended(unit):
                break
        bells.ring(hub, unit.id, bells.WAITING_HOOK)


def _follow(unit: Unit, rounds: Rounds) -> bool:
    """True if the unit's process has ended; False if there is no more reason to follow it."""
    process = unit.process
    ending = processes.exit_descriptor(liveness.pid_in(process) or 0)
    try:
        while not liveness.is_gone(process):
            if rounds.wait(ending, _PROBE_EVERY if ending is None else None):
                break
            if not rounds.in_charge or unit.status.has_ended or unit.process != process:
                return False
    finally:
        if ending is not None:
            os.close(ending)
    # The watcher that is the program's parent knows its exit status, so it goes first.
    deadline = time.monotonic() + _PARENT_TELLS_WITHIN
    while unit.spawned and liveness.probe(unit.shell)[1] and time.monotonic() < deadline:
        time.sleep(0.05)
    rounds.record_exit(process)
    return True


def _set_up(hub: Hub, unit: Unit, setup: launch_files.Setup, env: dict[str, str], signals: int) -> bool:
    # Only now, since most units have none.
    from cyberlegion.legion.watcher.setup import run

    return run(hub, unit, setup, env, signals)


def _rounds(hub: Hub, unit: Unit, bell: bells.Listener) -> Rounds:
    # Only now, since the spawner is waiting for all that comes before.
    from cyberlegion.legion.watcher.rounds import Rounds

    return Rounds(hub, unit, bell)


def _hear_signals() -> int:
    """A descriptor from which the number of each signal can be read."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGHUP, signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: None)
    return reader
