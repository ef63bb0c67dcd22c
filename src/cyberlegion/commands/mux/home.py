"""`cyber-mux` with no arguments."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Command
from cyberlegion.commands.mux.pane_arguments import ROWS, whereabouts
from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.shape import Payload, Shape
from cyberlegion.mux import locators
from cyberlegion.mux.backends import backend_here

_ROWS = 20


def run(call: Call) -> Payload:
    here = whereabouts(call)
    found = {"mux": here.mux, "pane": here.pane}
    try:
        panes = backend_here(here).panes()
    except CodedError as error:
        call.suggest("cyber-mux doctor")
        return found | {"problem": error.message}
    call.suggest("cyber-mux list --limit 0" if len(panes) > _ROWS else "cyber-mux open --label work")
    return {**found, "count": len(panes), "panes": [locators.describe(pane) for pane in panes[:_ROWS]]}


COMMAND = Command(
    "Show the multiplexer and its panes",
    run,
    shape=Shape(panes=ROWS),
    effect="read",
    examples=[
        "cyber-mux open --label tests --launch 'make test'",
        "cyber-mux wait tests --regex 'passed|failed'",
        "cyber-mux read tests --lines 20",
    ],
)
