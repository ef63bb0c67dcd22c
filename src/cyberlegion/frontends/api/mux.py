"""Panes, from Python."""

from __future__ import annotations

import os
from collections.abc import Mapping

from cyberlegion.contract.errors import CodedError
from cyberlegion.frontends.api import checks
from cyberlegion.frontends.api.records import Pane
from cyberlegion.mux import driving, locators, panes
from cyberlegion.mux.backends import backend_here
from cyberlegion.mux.detect import surroundings
from cyberlegion.mux.opening import Opening
from cyberlegion.mux.panes import PaneRef


class Mux:
    """The multiplexer that `cyber-mux` would find here. Every failure is a `CodedError`.

    A pane is named by a `Pane`, an id or a label. Like `cyber-mux`, this types whatever it is told to.
    """

    def __init__(self) -> None:
        self._here = surroundings(os.environ)
        self._backend = backend_here(self._here)

    def panes(self) -> list[Pane]:
        return [_record(pane) for pane in self._backend.panes()]

    def open(
        self,
        *,
        at: str = "tab",
        cwd: str | os.PathLike[str] = ".",
        label: str | None = None,
        env: Mapping[str, str] | None = None,
        launch: str | None = None,
    ) -> Pane:
        """Open a pane beside yours, without taking focus. `launch` is a command line for its shell."""
        checks.filled(label=label, launch=launch)
        opening = Opening(self._here, at, label=label, env=env, launch=launch)
        return _record(opening.in_folder(os.path.abspath(cwd))[0])

    def exists(self, pane: str | Pane) -> bool:
        try:
            return not self._backend.pane(self._ref(pane)).dead
        except CodedError as error:
            if error.code != "pane-not-found":
                raise
        return False

    def read(self, pane: str | Pane, lines: int | None = 50) -> str:
        """The last `lines` lines, or with None all of them."""
        return self._backend.read(self._ref(pane), lines)[0]

    def send_text(self, pane: str | Pane, text: str) -> None:
        """Deliver `text` byte for byte, with no Enter."""
        self._backend.send_text(self._ref(pane), text)

    def send_keys(self, pane: str | Pane, *keys: str) -> None:
        self._backend.send_keys(self._ref(pane), keys)

    def submit(self, pane: str | Pane, text: str | None = None) -> None:
        """Paste `text`, if any, and press Enter."""
        driving.submit(self._backend, self._ref(pane), text)

    def wait(
        self,
        pane: str | Pane,
        match: str,
        *,
        regex: bool = False,
        new: bool = False,
        timeout: float | None = driving.DEFAULT_TIMEOUT,
    ) -> str:
        """The line that holds `match`. With `new`, only output from now on counts."""
        checks.filled(match=match)
        wanted = driving.pattern(None, match) if regex else driving.pattern(match, None)
        return driving.wait(self._backend, self._ref(pane), wanted, new=new, timeout=checks.seconds(timeout))

    def focus(self, pane: str | Pane) -> None:
        self._backend.focus(self._ref(pane))

    def close(self, pane: str | Pane) -> None:
        self._backend.close(self._ref(pane))

    def _ref(self, pane: str | Pane) -> PaneRef:
        if isinstance(pane, Pane):
            return pane._ref
        checks.filled(pane=pane)
        return locators.require(self._backend.panes(), pane).ref


def _record(pane: panes.Pane) -> Pane:
    return Pane(**locators.describe(pane), _ref=pane.ref)
