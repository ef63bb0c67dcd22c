"""`read`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Command
from cyberlegion.commands.mux import context
from cyberlegion.commands.options import LINES, SCREEN, screen
from cyberlegion.contract.shape import Payload


def run(call: Call) -> Payload:
    backend, pane = context.pane(call, call["pane"])
    return screen(call, pane.ref.id, lambda lines: backend.read(pane.ref, lines))


COMMAND = Command(
    "Show the end of a pane's output",
    run,
    args=[context.PANE, LINES],
    shape=SCREEN,
    effect="read",
    examples=["cyber-mux read tests --lines 20"],
)
