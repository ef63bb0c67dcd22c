"""Which pane a locator means: an id, else a label, matched whole against the listing. Pure.

Text that matches nothing goes no further, so a backend's own guesses at a target never apply.
"""

from __future__ import annotations

from collections.abc import Sequence

from cyberlegion.contract.errors import CodedError, quoted
from cyberlegion.contract.shape import Payload
from cyberlegion.mux.panes import Pane

FIELDS = "id label cwd command tab workspace dead"
_LIST = ["cyber-mux list"]


def find(panes: Sequence[Pane], locator: str) -> Pane | None:
    """A pane whose program has ended answers to its label only while no live one has it."""
    labelled = [pane for pane in panes if pane.label == locator]
    matches = [pane for pane in panes if pane.ref.id == locator]
    matches = matches or [pane for pane in labelled if not pane.dead] or labelled
    if len(matches) > 1:
        raise CodedError(
            "ambiguous-pane",
            f"{len(matches)} panes have the label {quoted(locator)}; name one by its id",
            _LIST,
            candidates=[{"id": pane.ref.id, "label": pane.label, "cwd": pane.cwd} for pane in matches],
        )
    return next(iter(matches), None)


def require(panes: Sequence[Pane], locator: str) -> Pane:
    if pane := find(panes, locator):
        return pane
    raise CodedError("pane-not-found", f"no pane has the id or label {quoted(locator)}", _LIST)


def describe(pane: Pane) -> Payload:
    return {"id": pane.ref.id} | {name: getattr(pane, name) for name in FIELDS.split()[1:]}
