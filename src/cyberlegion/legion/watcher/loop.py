"""A unit's watcher: one small process outside the harness's sandbox, which ends when the unit does.

For a spawned unit it is the pane's root process and the program's parent, so it alone learns the
exit status. No fault may end it early, since the pane would close and take the agent with it.
"""

from __future__ import annotations

import fcntl
import json
import os
import select
import signal
import time
from collections.abc import Callable

from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.text import reason
from cyberlegion.legion.hub import bells
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.lifecycle import exits, recipe
from cyberlegion.legion.units import liveness, registry
from cyberlegion.legion.units.record import Unit
from cyberlegion.legion.units.registry import ENDED
from cyberlegion.legion.wake import attachment
from cyberlegion.legion.watcher import terminal
from cyberlegion.mux import processes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cyberlegion.legion.watcher.tracking import Tracker

ROLE = "watcher"
_AFTER_A_FAULT = 5.0
_FOR_A_SCRIPT = 3600.0
# Where the system can't tell us of a stranger's exit, we have to look.
_PROBE_EVERY = 2.0


def run(hub: Hub, unit_id: str) -> None:
    """Start a spawned unit's program in this terminal, and watch it."""
    with hub.transaction(durable=False):
        unit = registry.get(hub, unit_id)
        if unit is None or unit.pending not in ("spawn", "resume"):
            return  # It has been undone.
        bell = bells.Listener(hub, unit_id, ROLE)
        registry.update(hub, unit, shell=liveness.own_stamp(), pending=None, pending_by=None)
    with bell:
        signals = _hear_signals()
        try:
            launch = recipe.take_launch(hub, unit_id)
            stale = recipe.identity_variables()
            env = {name: value for name, value in os.environ.items() if name not in stale}
            pid = terminal.start(launch.argv, env | launch.env)
        except OSError as error:
            exits.record(hub, unit_id, None, 127, f"can't run the program: {reason(error)}")
            return
        process = liveness.stamp_of(pid)
        rounds = _Rounds(hub, unit, bell)
        rounds.guard(lambda: _note_start(hub, unit, process))
        while (status := terminal.poll(pid)) is None:
            if rounds.wait(signals):
                for number in set(os.read(signals, 4096)) - {signal.SIGCHLD}:
                    terminal.signal_job(pid, number)
        output = rounds.guard(lambda: _last_output(hub, unit_id))
        rounds.guard(lambda: exits.record(hub, unit_id, process, status, str(output or "")))
        bells.ring(hub, unit_id, "rewake")


def watch(hub: Hub, unit_id: str) -> None:
    """Watch an agent that someone else started."""
    with open(os.path.join(hub.folder("bells", bells.file_name(unit_id)), ".watcher"), "w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return
        with bells.Listener(hub, unit_id, ROLE) as bell:
            # A resumed session is another process for the same unit, and gets the same watcher if
            # it is quick.
            while (
                os.path.exists(hub.path) and (unit := registry.get(hub, unit_id)) and unit.status not in ENDED
            ):
                _follow(hub, unit, bell)
            bells.ring(hub, unit_id, "rewake")


def _follow(hub: Hub, unit: Unit, bell: bells.Listener) -> None:
    mark = unit.process
    rounds = _Rounds(hub, unit, bell)
    ending = processes.exit_descriptor(liveness.pid_in(mark) or 0)
    try:
        while not liveness.is_gone(mark):
            if rounds.wait(ending, _PROBE_EVERY if ending is None else None):
                break
            if rounds.unit is None or rounds.unit.status in ENDED or rounds.unit.process != mark:
                return
        exits.record(hub, unit.id, mark)
    finally:
        if ending is not None:
            os.close(ending)


class _Rounds:
    """Attends to the unit whenever the bell rings or its time has come. `unit` is None once the hub
    is gone."""

    def __init__(self, hub: Hub, unit: Unit, bell: bells.Listener) -> None:
        self._hub = hub
        self._unit_id = unit.id
        self._bell = bell
        self._due = 0.0
        self._tracker: Tracker | None = None
        self.unit: Unit | None = unit

    def wait(self, descriptor: int | None, at_most: float | None = None) -> bool:
        """One turn of the loop. True if `descriptor` can be read."""
        seconds = min(max(self._due - time.monotonic(), 0), at_most or _FOR_A_SCRIPT)
        watched = [self._bell.fileno(), *([] if descriptor is None else [descriptor])]
        if descriptor in select.select(watched, [], [], seconds)[0]:
            return True
        if self._bell.wait(0) or time.monotonic() >= self._due:
            pause = self.guard(self._attend)
            self._due = time.monotonic() + (pause if isinstance(pause, float) else _AFTER_A_FAULT)
        return False

    def guard(self, step: Callable[[], object]) -> object:
        try:
            return step()
        except Exception:
            self._hub.close()
            if os.environ.get("CYBERLEGION_DEBUG") and os.path.isdir(self._hub.root):
                import traceback

                with open(os.path.join(self._hub.root, "watcher.log"), "a") as log:
                    traceback.print_exc(file=log)
            return None

    def _attend(self) -> float:
        hub = self._hub
        unit = self.unit = registry.get(hub, self._unit_id) if os.path.exists(hub.path) else None
        if unit is None or unit.status in ENDED or unit.pending:
            return _AFTER_A_FAULT
        # For a sender whose sandbox keeps it from the multiplexer.
        if attachment.has_news(hub) and not attachment.agent(hub):
            attachment.notify(hub)
        if unit.spawned:
            _find_own_pane(hub, unit)
        if unit.harness == "command":
            return _FOR_A_SCRIPT
        if self._tracker is None:
            from cyberlegion.legion.watcher.tracking import Tracker

            self._tracker = Tracker(hub)
        return self._tracker.attend(unit)


def _note_start(hub: Hub, unit: Unit, process: str | None) -> None:
    with hub.transaction(durable=False):
        registry.update(
            hub, unit, process=process, **({"status": "active"} if unit.harness == "command" else {})
        )
    bells.ring(hub, unit.id, "spawner")


def _hear_signals() -> int:
    """A descriptor from which the number of each signal can be read."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGHUP, signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: None)
    return reader


def _find_own_pane(hub: Hub, unit: Unit) -> None:
    """The spawner records the pane, unless it was killed first."""
    if unit.pane is None:
        from cyberlegion.mux.backends import backend_here
        from cyberlegion.mux.detect import surroundings

        here = surroundings({name: value for name, value in os.environ.items() if "CYBER_MUX" not in name})
        for pane in backend_here(here).panes():
            if pane.key == here.key:
                registry.update(hub, unit, pane=json.dumps(pane.ref.as_list()), pane_key=pane.key)


def _last_output(hub: Hub, unit_id: str) -> str:
    from cyberlegion.mux.backends import backend_of

    unit = registry.get(hub, unit_id)
    if unit is None or unit.pending:
        return ""
    terminal.settle()
    try:
        _find_own_pane(hub, unit)
        ref = unit.pane_ref
        return backend_of(ref).read(ref, exits.LAST_LINES)[0] if ref else ""
    except CodedError:
        return ""
