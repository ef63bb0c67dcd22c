"""`list`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Command
from cyberlegion.commands.mux.pane_arguments import ROWS, verbs
from cyberlegion.contract.shape import Payload, Shape
from cyberlegion.mux import locators


def run(call: Call) -> Payload:
    return call.listing("panes", [locators.describe(pane) for pane in verbs(call).backend.panes()])


COMMAND = Command(
    "List the panes",
    run,
    limited=True,
    shape=Shape(panes=ROWS),
    effect="read",
    examples=["cyber-mux list", "cyber-mux list --fields id,tab,workspace"],
)
