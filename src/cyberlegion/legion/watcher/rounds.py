"""The watcher's rounds: it attends to its unit whenever its bell rings or its time has come.

Only the watcher that holds the unit's lock does so. One that keeps failing steps down, so that it is
seen to be missing, and is replaced.

Importing this module loads all of our code that a watcher will need. The package may be upgraded or
removed under it, and a module imported then would be of another version.
"""

from __future__ import annotations

import copy
import os
import select
import time
from importlib import import_module

from cyberlegion.contract.errors import CodedError
from cyberlegion.legion import harnesses
from cyberlegion.legion.hub import bells
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.hub.locks import Lock
from cyberlegion.legion.lifecycle import handles, states
from cyberlegion.legion.units import changes, exits, liveness, queries, usage
from cyberlegion.legion.units.caller import session_alias
from cyberlegion.legion.units.record import ExitCause, Status, Unit
from cyberlegion.legion.wake import attachment, lander_start, notifier_start, watcher_start
from cyberlegion.legion.watcher import faults, terminal
from cyberlegion.legion.watcher.clock import Clock
from cyberlegion.legion.watcher.tracking import Tracker
from cyberlegion.mux import processes
from cyberlegion.mux.backends import backend_here, backend_of
from cyberlegion.mux.detect import surroundings

# What the modules above import late, for the sake of the commands that share them.
_IMPORTED_LATE = (
    "legion.harnesses.claude_failures",
    "legion.harnesses.codex_failures",
    "legion.harnesses.copilot_failures",
    "legion.harnesses.gemini_failures",
    "legion.harnesses.codex_subagents",
    "legion.harnesses.gemini_screen",
    "legion.hub.additions",
    "legion.mail.notices",
    "legion.units.copies",
    "mux.backends.herdr",
    "mux.backends.tmux",
    *(f"legion.harnesses.{name}" for name in harnesses.AGENTS),
)
for _name in _IMPORTED_LATE:
    import_module(f"cyberlegion.{_name}")

AFTER_A_FAULT = 5.0
_FAULTS_BORNE = 3
# Nobody rings for a notifier that was killed, or for the mail of a 0.1.0 sender.
_FOR_A_SCRIPT = 60.0
# Nobody can ring to say that the hub was replaced.
_LOOK_AT_HUB_EVERY = 2.0
_HUB_BACK_WITHIN = 120.0
_LAST_LINES = 20
_COUNT_IN_A_TURN_EVERY = 10.0


class Rounds:
    """Keeps `unit` up to date."""

    def __init__(self, hub: Hub, unit: Unit, bell: bells.Listener) -> None:
        self._hub = hub
        self._unit = unit
        self._bell: bells.Listener | None = bell
        self._lock = Lock(hub, unit.id, bells.WATCHER)
        self._tracker = Tracker(hub)
        self._clock = Clock(hub)
        self._generation = hub.generation
        # For the watcher that is the program's parent: the record as it last stood.
        self._known = copy.copy(unit) if self._is_parent() else None
        self._due = 0.0
        self._count_due = 0.0
        self._faults = 0
        self._has_worked = False
        self.in_charge = False

    def count_from(self, began: float) -> None:
        """The program was started then, by `time.monotonic`."""
        self._clock.start(self._unit, began)

    def take_charge(self) -> bool:
        self.in_charge = self._bell is not None and self._lock.hold()
        if not self.in_charge:
            # The time is another watcher's to count.
            self._clock = Clock(self._hub)
        return self.in_charge

    def wait(self, descriptor: int | None, at_most: float | None = None) -> bool:
        """One turn of the loop. True if `descriptor` can be read."""
        bell = self._bell
        watched = [] if descriptor is None else [descriptor]
        if bell is None:
            return bool(select.select(watched, [], [], at_most)[0])
        seconds = min(max(self._due - time.monotonic(), 0), at_most or _LOOK_AT_HUB_EVERY)
        if descriptor in select.select([bell.fileno(), *watched], [], [], seconds)[0]:
            return True
        try:
            if bell.wait(0) or time.monotonic() >= self._due or self._hub.was_replaced():
                self._due = time.monotonic() + self._attend(bell)
                self._faults, self._has_worked = 0, True
        except Exception as fault:
            faults.recover(self._hub)
            self._due = time.monotonic() + AFTER_A_FAULT
            # A full disk or a multiplexer that is down would stop a successor just the same.
            if not isinstance(fault, CodedError) or fault.code == "hub-too-new":
                self._faults += 1
            if self._faults == _FAULTS_BORNE:
                self._step_down(bell)
        return False

    def record_exit(self, process: str | None, status: int | None = None) -> None:
        """Only we know of it, so a hub that is away or being copied is waited for."""
        output = faults.guard(self._hub, self._last_output) if self._known else ""
        cause = faults.guard(self._hub, self._outside_cause)
        faults.guard(self._hub, lambda: self._clock.stop(self._unit))
        self._count_tokens()
        deadline = time.monotonic() + _HUB_BACK_WITHIN
        while True:
            try:
                self._refresh()
                states.exit_(self._hub, self._unit, process, status, output or "", cause)
                return
            except Exception as fault:
                faults.recover(self._hub)
                is_passing = isinstance(fault, CodedError) and fault.code in ("hub-replaced", "hub-corrupt")
                if not (is_passing and self._known) or time.monotonic() > deadline:
                    return
            time.sleep(0.5)

    def _is_parent(self) -> bool:
        return self._unit.spawned and liveness.pid_in(self._unit.shell) == os.getpid()

    def _refresh(self) -> bool:
        """False if the hub, or the unit's record, is not there."""
        hub, unit, known = self._hub, self._unit, self._known
        is_there = queries.refresh(hub, unit)
        if self._generation != hub.generation and hub.exists():
            if known and not (is_there and unit.process == known.process):
                _reclaim(hub, known)
                is_there = queries.refresh(hub, unit)
            self._generation, self._tracker = hub.generation, Tracker(hub)
        if is_there and self._is_parent() and unit.status.is_running:
            self._known = copy.copy(unit)
        return is_there

    def _outside_cause(self) -> ExitCause | None:
        """A program whose terminal is taken away exits with any status, even 0."""
        unit = self._unit
        if not self._known:
            return exits.unseen_cause(unit)
        if unit.pending or not processes.has_hung_up(1):
            return None
        try:
            is_serving = bool((ref := unit.pane_ref) and backend_of(ref).panes())
        except CodedError:
            is_serving = False
        # One that answers may be a new server on the same socket.
        return exits.unseen_cause(unit) or (ExitCause.PANE_CLOSED if is_serving else ExitCause.MUX_GONE)

    def _last_output(self) -> str:
        """What the program left on our own terminal."""
        unit = self._unit
        if self._refresh() and unit.pending:
            return ""
        terminal.settle()
        try:
            self._find_own_pane()
            ref = unit.pane_ref
            return backend_of(ref).read(ref, _LAST_LINES)[0] if ref else ""
        except CodedError:
            return ""

    def _attend(self, bell: bells.Listener) -> float:
        """Returns the seconds until the next round."""
        hub, unit = self._hub, self._unit
        if not self._refresh():
            self.in_charge = False
            return AFTER_A_FAULT
        if unit.status is Status.EXITED:
            self._count_tokens()
        # For a sender in a sandbox, and in place of one that was killed.
        faults.guard(hub, lambda: notifier_start.ensure(hub))
        faults.guard(hub, lambda: lander_start.start_if_asked(hub))
        if unit.status.has_ended or unit.pending:
            return AFTER_A_FAULT
        bell.follow_hub()
        if not self.take_charge():
            return AFTER_A_FAULT
        # First, so that no fault in the rest keeps a program past its deadline.
        self._clock.attend(unit)
        if unit.exit_cause == ExitCause.DEADLINE:
            return AFTER_A_FAULT
        # For a sender whose sandbox keeps it from the multiplexer.
        if attachment.has_news(hub) and not attachment.agent(hub):
            attachment.notify(hub)
        if unit.spawned:
            self._find_own_pane()
        seconds = self._tracker.attend(unit) if unit.is_agent else _FOR_A_SCRIPT
        # In every round of an idle unit, since a transcript lags behind the hooks, and subagents work on.
        if unit.status is not Status.WORKING or time.monotonic() >= self._count_due:
            self._count_tokens()
        # Again, since the round may have begun or ended trouble.
        return min(seconds, self._clock.attend(unit))

    def _count_tokens(self) -> None:
        self._count_due = time.monotonic() + _COUNT_IN_A_TURN_EVERY
        if self._unit.is_agent:
            faults.guard(self._hub, lambda: usage.count(self._hub, self._unit.id))

    def _step_down(self, bell: bells.Listener) -> None:
        faults.guard(self._hub, lambda: self._clock.stop(self._unit))
        bell.close()
        self._lock.release()
        self._bell, self.in_charge = None, False
        # One that never worked starts no successor, or a lasting fault would start them for ever.
        if self._has_worked and (self._unit.is_agent or self._unit.deadline):
            faults.guard(self._hub, lambda: watcher_start.start(self._hub, self._unit.id))

    def _find_own_pane(self) -> None:
        """The spawner records the pane, unless it was killed first."""
        unit = self._unit
        if unit.pane is None and self._is_parent():
            here = surroundings(
                {name: value for name, value in os.environ.items() if "CYBER_MUX" not in name}
            )
            for pane in backend_here(here).panes():
                if pane.key == here.key:
                    changes.set_pane(self._hub, unit, pane)


def _reclaim(hub: Hub, known: Unit) -> None:
    with hub.transaction():
        handle = handles.on_return(hub, known)
        holder = queries.by_handle(hub, handle)
        if holder and holder.id != known.id:
            handles.release(hub, handle)
        states.reclaim(hub, known, handle)
        if known.harness and known.session:
            changes.add_alias(hub, session_alias(known.harness, known.session), known.id)
