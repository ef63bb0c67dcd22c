"""Where a unit's pane opens, and seeing its program start there."""

from __future__ import annotations

import os
import time

from cyberlegion.contract.errors import CodedError
from cyberlegion.legion.actor import Actor
from cyberlegion.legion.harnesses import variables
from cyberlegion.legion.hub import bells
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.units import changes, liveness, queries
from cyberlegion.legion.units.record import Status, Unit
from cyberlegion.legion.wake import watcher_start
from cyberlegion.mux.backends import backend_here, default_backend, is_in_pane, reachable
from cyberlegion.mux.hosting import GIVEN_VARIABLE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from cyberlegion.mux.backends.base import Backend
    from cyberlegion.mux.panes import Pane

_START_WITHIN = 30.0
_CHECK_PANE_EVERY = 1.0
_CALLERS_PANE_GONE = ("no-mux", "pane-not-found")


class Place:
    """A placement that has been checked.

    For a caller that is in no live pane of tmux or herdr, the new pane is *hosted*: it is a window in the
    one session that its repository has on the default tmux server. A workspace is still a session of its
    own. Panes may open at once, in threads or processes.
    """

    def __init__(self, actor: Actor, at: str | None = None) -> None:
        here = actor.caller.here
        self._env = actor.env
        self._at = at or "tab"
        self._beside = here.pane if is_in_pane(here) else None
        own = None
        if self._beside:
            own = backend_here(here)
        elif at == "workspace":
            own = reachable(here)
        self.backend: Backend = own or _host()

    def variables(self) -> dict[str, str]:
        """What the pane's program gets from the caller for being hosted, or opened beside one that is."""
        is_hosted = not self._beside or GIVEN_VARIABLE in self._env
        return variables.for_hosted(self._env) if is_hosted else {}

    def open(self, repo: str, cwd: str, label: str, argv: Sequence[str]) -> Pane:
        if self._beside:
            try:
                return self.backend.open(self._at, beside=self._beside, cwd=cwd, label=label, argv=argv)
            except CodedError as error:
                if error.code not in _CALLERS_PANE_GONE:
                    raise
            self._beside, self.backend = None, _host()
        if self._at == "workspace":
            return self.backend.open(self._at, beside=None, cwd=cwd, label=label, argv=argv)
        return default_backend().open_hosted(host_session(repo), cwd=cwd, label=label, argv=argv)

    def attach_command(self, pane: Pane) -> str | None:
        """The command that shows a pane that has opened, unless that is in the caller's own multiplexer."""
        return None if self._beside else self.backend.attach_command(pane)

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


def _host() -> Backend:
    host = default_backend()
    host.check_can_host()
    return host


def host_session(repo: str) -> str:
    """The name of the session for the repository whose main checkout that is."""
    from zlib import crc32

    return f"legion-{os.path.basename(repo)[:40]}-{crc32(os.fsencode(repo)):08x}"


def warnings(at: str | None, attach: str | None) -> list[str]:
    """For a unit that was to open `at`, and is hosted if it has a command to `attach` with."""
    if attach and at and at.startswith("pane:"):
        return [f"--at {at} needs a pane of tmux or herdr to split, so the unit has a window of its own"]
    return []
