"""Where a unit's pane opens, and seeing its program start there."""

from __future__ import annotations

import time

from cyberlegion.contract.errors import CodedError
from cyberlegion.legion.actor import Actor
from cyberlegion.legion.hub import bells
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.lifecycle.launch_files import identity_variables
from cyberlegion.legion.units import changes, liveness, queries
from cyberlegion.legion.units.record import Status, Unit
from cyberlegion.legion.wake import watcher_start
from cyberlegion.mux.backends import backend_here, default_backend

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from cyberlegion.mux.panes import Pane

_START_WITHIN = 30.0
_CHECK_PANE_EVERY = 1.0


class Place:
    """A placement that has been checked. `detached` means that the caller is in no multiplexer."""

    def __init__(self, actor: Actor, at: str) -> None:
        caller = actor.caller
        self._at = at
        self._beside = caller.here.pane
        self.detached = caller.here.mux == "none" and at == "workspace"
        try:
            self.backend = (
                default_backend(identity_variables()) if self.detached else backend_here(caller.here)
            )
        except CodedError as error:
            if caller.here.mux == "none" and not self.detached:
                error.message = "you are not in a multiplexer; start tmux, or add --at workspace"
            error.help = ["cyberlegion mux doctor"]
            raise

    def start(self, hub: Hub, unit: Unit, grace: float) -> tuple[Unit, Pane]:
        """Open the pane, and return once the program has come up or ended, or `grace` has passed.

        A set-up is waited for, however long it takes. Its watcher keeps the limit.
        """
        watcher = watcher_start.command("run", hub, unit.id)
        assert unit.cwd
        with bells.Listener(hub, unit.id, bells.SPAWNER) as bell:
            pane = self.backend.open(
                self._at, beside=self._beside, cwd=unit.cwd, label=unit.handle, argv=watcher
            )
            changes.set_pane(hub, unit, pane)

            def until(seconds: float, done: Callable[[Unit], object]) -> Unit:
                deadline = time.monotonic() + seconds
                while True:
                    now = queries.get(hub, unit.id) or unit
                    left = deadline - time.monotonic()
                    if done(now) or now.status.has_ended or left <= 0:
                        return now
                    if not bell.wait(min(left, _CHECK_PANE_EVERY)) and left > _CHECK_PANE_EVERY:
                        deadline = deadline if self._is_open(pane) else 0

            started = until(_START_WITHIN, lambda now: now.process or now.awaits_setup)
            if started.awaits_setup:
                while started.awaits_setup and self._is_alive(started, pane):
                    bell.wait(_CHECK_PANE_EVERY)
                    if not queries.refresh(hub, started):
                        break
                started = until(_START_WITHIN, lambda now: now.process or now.awaits_setup)
            return (
                until(grace, lambda now: now.is_agent and now.status is not Status.STARTING)
                if started.process
                else started
            ), pane

    def _is_alive(self, unit: Unit, pane: Pane) -> bool:
        return not liveness.has_ended(unit) and (not liveness.is_hidden(unit.shell) or self._is_open(pane))

    def _is_open(self, pane: Pane) -> bool:
        try:
            return not self.backend.pane(pane.ref).dead
        except CodedError:
            return False
