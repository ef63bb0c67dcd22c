"""`read`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Command
from cyberlegion.commands.mux.pane_arguments import PANE, verbs
from cyberlegion.commands.options import LINES, SCREEN, screen
from cyberlegion.contract.shape import Payload


def run(call: Call) -> Payload:
    return screen(call, lambda lines: verbs(call).read(call["pane"], lines))


COMMAND = Command(
    "Show the end of a pane's output",
    run,
    args=[PANE, LINES],
    shape=SCREEN,
    effect="read",
    examples=["cyber-mux read tests --lines 20"],
)
