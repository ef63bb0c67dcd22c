"""Where a unit's pane opens, and seeing its program start there."""

from __future__ import annotations

import os
import time

from cyberlegion.contract.errors import CodedError
from cyberlegion.legion.actor import Actor
from cyberlegion.legion.hub import bells
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.lifecycle.launch_files import identity_variables
from cyberlegion.legion.units import changes, liveness, queries
from cyberlegion.legion.units.record import Status, Unit
from cyberlegion.legion.wake import watcher_start
from cyberlegion.mux.backends import backend_here, default_backend, supported

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from cyberlegion.mux.backends.base import Backend
    from cyberlegion.mux.detect import Surroundings
    from cyberlegion.mux.panes import Pane

_START_WITHIN = 30.0
_CHECK_PANE_EVERY = 1.0
_CALLERS_PANE_GONE = ("no-mux", "pane-not-found")

# A placement that works from any terminal: a tab beside the caller, or else hosted.
ANYWHERE = "anywhere"


class Place:
    """A placement that has been checked. `detached` means that the pane is in no multiplexer of the caller's.

    A *hosted* pane is on the default tmux server, in the one session that its repository has there.
    """

    def __init__(self, actor: Actor, at: str) -> None:
        here = actor.caller.here
        self._at = at
        self._beside = here.pane
        self._is_hosted = at == ANYWHERE and not _is_still_in_pane(here)
        self.detached = self._is_hosted or (here.mux == "none" and at == "workspace")
        try:
            self.backend: Backend = (
                default_backend(identity_variables()) if self.detached else backend_here(here)
            )
        except CodedError as error:
            if here.mux == "none" and not self.detached:
                error.message = "you are not in a multiplexer; start tmux, or add --at workspace"
            error.help = ["cyberlegion mux doctor"]
            raise

    def open(self, repo: str, cwd: str, label: str, argv: Sequence[str]) -> Pane:
        if not self._is_hosted:
            at = "tab" if self._at == ANYWHERE else self._at
            try:
                return self.backend.open(at, beside=self._beside, cwd=cwd, label=label, argv=argv)
            except CodedError as error:
                if self._at != ANYWHERE or error.code not in _CALLERS_PANE_GONE:
                    raise
        host = default_backend(identity_variables())
        self.backend, self._is_hosted, self.detached = host, True, True
        return host.open_hosted(host_session(repo), cwd=cwd, label=label, argv=argv)

    def start(self, hub: Hub, unit: Unit, grace: float) -> tuple[Unit, Pane]:
        """Open the pane, and return once the program has come up or ended, or `grace` has passed.

        A set-up is waited for, however long it takes. Its watcher keeps the limit.
        """
        watcher = watcher_start.command("run", hub, unit.id)
        assert unit.cwd
        with bells.Listener(hub, unit.id, bells.SPAWNER) as bell:
            pane = self.open(unit.repo or unit.cwd, unit.cwd, unit.handle, watcher)
            changes.set_pane(hub, unit, pane)

            def until(seconds: float, done: Callable[[Unit], object]) -> Unit:
                deadline = time.monotonic() + seconds
                while True:
                    now = queries.get(hub, unit.id) or unit
                    left = deadline - time.monotonic()
                    if done(now) or now.status.has_ended or left <= 0:
                        return now
                    if not bell.wait(min(left, _CHECK_PANE_EVERY)) and left > _CHECK_PANE_EVERY:
                        deadline = deadline if self.is_open(pane) else 0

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
        return not liveness.has_ended(unit) and (not liveness.is_hidden(unit.shell) or self.is_open(pane))

    def is_open(self, pane: Pane) -> bool:
        try:
            return not self.backend.pane(pane.ref).dead
        except CodedError:
            return False


def host_session(repo: str) -> str:
    """The name of the session for the repository whose main checkout that is."""
    from zlib import crc32

    return f"legion-{os.path.basename(repo)[:40]}-{crc32(os.fsencode(repo)):08x}"


def _is_still_in_pane(here: Surroundings) -> bool:
    """A caller may outlive its server, and the next one on that socket gives the pane's id to a stranger."""
    if not (supported(here.mux) and here.pane and here.socket):
        return False
    if here.server:
        return not liveness.is_gone(liveness.stamp(here.server))
    try:
        return any(pane.key == here.key for pane in backend_here(here).panes())
    except CodedError as error:
        if error.code in _CALLERS_PANE_GONE:
            return False
        raise
