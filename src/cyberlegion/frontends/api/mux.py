"""Panes, from Python."""

from __future__ import annotations

import os
from collections.abc import Mapping

from cyberlegion.contract.spelling import respelled
from cyberlegion.frontends.api.arguments import absolute_path, seconds, switch
from cyberlegion.frontends.api.records import Pane
from cyberlegion.mux import driving, locators, panes, reaching
from cyberlegion.mux.detect import surroundings
from cyberlegion.mux.opening import Opening
from cyberlegion.mux.panes import PaneRef
from cyberlegion.mux.verbs import PaneVerbs


class Mux:
    """The multiplexer that `cyber-mux` would find here. Every failure is a `CodedError`.

    A pane is named by a `Pane`, an id or a label. Like `cyber-mux`, this types whatever it is told to.
    """

    def __init__(self) -> None:
        self._verbs = PaneVerbs(surroundings(os.environ))
        reaching.require_any(self._verbs.here)

    def panes(self) -> list[Pane]:
        return [_record(pane) for pane in self._verbs.backend.panes()]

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
        opening = Opening(self._verbs.here, at, label=label, env=env, launch=launch)
        return _record(opening.in_folder(respelled(absolute_path(cwd, "cwd")))[0])

    def exists(self, pane: str | Pane) -> bool:
        return self._verbs.live(_named(pane))[1]

    def read(self, pane: str | Pane, lines: int | None = 50) -> str:
        """The last `lines` lines, or with None or 0 all of them."""
        return str(self._verbs.read(_named(pane), lines)["text"])

    def send_text(self, pane: str | Pane, text: str) -> None:
        """Deliver `text` byte for byte, with no Enter."""
        self._verbs.send_text(_named(pane), text)

    def send_keys(self, pane: str | Pane, *keys: str) -> None:
        self._verbs.send_keys(_named(pane), keys)

    def submit(self, pane: str | Pane, text: str | None = None) -> None:
        """Paste `text`, if any, and press Enter."""
        self._verbs.submit(_named(pane), text)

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
        found = self._verbs.wait(
            _named(pane),
            match,
            regex=switch(regex, "regex"),
            new=switch(new, "new"),
            timeout=seconds(timeout),
        )
        return str(found["matchedLine"])

    def focus(self, pane: str | Pane) -> None:
        self._verbs.focus(_named(pane))

    def close(self, pane: str | Pane) -> None:
        self._verbs.close(_named(pane))


def _named(pane: str | Pane) -> str | PaneRef:
    return pane._ref if isinstance(pane, Pane) else pane


def _record(pane: panes.Pane) -> Pane:
    return Pane(**locators.describe(pane), _ref=pane.ref)
