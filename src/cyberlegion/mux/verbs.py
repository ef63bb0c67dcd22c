"""The pane verbs, for `cyber-mux` and the Python API alike. Arguments are checked before any pane is sought.

A pane is named by an id or a label, or by a `PaneRef`, which stays that very pane.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.shape import Payload
from cyberlegion.contract.text import check_count, check_filled, check_text
from cyberlegion.mux import driving, keys, locators, reaching
from cyberlegion.mux.backends.base import Backend
from cyberlegion.mux.detect import Surroundings
from cyberlegion.mux.panes import Pane, PaneRef


class PaneVerbs:
    def __init__(self, here: Surroundings) -> None:
        self.here = here

    @cached_property
    def backend(self) -> Backend:
        return reaching.for_panes(self.here)

    def live(self, pane: str | PaneRef) -> tuple[Pane | None, bool]:
        """The pane, if it is listed, and whether its program still runs."""
        try:
            found = self.backend.pane(pane) if isinstance(pane, PaneRef) else self._find(pane)
        except CodedError as error:
            if error.code != "pane-not-found":
                raise
            return None, False
        return found, not found.dead

    def read(self, pane: str | PaneRef, lines: int | None) -> Payload:
        """The last `lines` lines, or with None or 0 all of them."""
        lines = check_count(lines, "lines")
        ref = self._ref(pane)
        text, truncated = self.backend.read(ref, lines)
        return {"pane": ref.id, "text": text, "truncated": truncated}

    def send_text(self, pane: str | PaneRef, text: str) -> PaneRef:
        check_text(text, "the text")
        ref = self._ref(pane)
        self.backend.send_text(ref, text)
        return ref

    def send_keys(self, pane: str | PaneRef, names: Sequence[str]) -> PaneRef:
        keys.parse([check_text(name, "a key") for name in names])
        ref = self._ref(pane)
        self.backend.send_keys(ref, names)
        return ref

    def submit(self, pane: str | PaneRef, text: str | None) -> PaneRef:
        if text is not None:
            check_text(text, "the text")
        ref = self._ref(pane)
        driving.submit(self.backend, ref, text)
        return ref

    def wait(
        self, pane: str | PaneRef, text: str, *, regex: bool, new: bool, timeout: float | None
    ) -> Payload:
        """A `timeout` of None is the default, and 0 is never."""
        check_filled(match=check_text(text, "match"))
        wanted = driving.pattern(None, text) if regex else driving.pattern(text, None)
        ref = self._ref(pane)
        line = driving.wait(self.backend, ref, wanted, new=new, timeout=timeout)
        return {"pane": ref.id, "matchedLine": line}

    def focus(self, pane: str | PaneRef) -> Payload:
        """If nobody was there to be shown the pane, `attach` is the command that shows it."""
        ref = self._ref(pane)
        if self.backend.focus(ref):
            return {"pane": ref.id}
        return {"pane": ref.id, "attach": self.backend.attach_command(self.backend.pane(ref))}

    def close(self, pane: str | PaneRef) -> PaneRef:
        ref = self._ref(pane)
        self.backend.close(ref)
        return ref

    def _ref(self, pane: str | PaneRef) -> PaneRef:
        return pane if isinstance(pane, PaneRef) else self._find(pane).ref

    def _find(self, locator: str) -> Pane:
        check_filled(pane=check_text(locator, "pane"))
        return locators.require(self.backend.panes(), locator)
