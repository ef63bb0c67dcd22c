"""`focus`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Command
from cyberlegion.commands.mux.pane_arguments import PANE, verbs
from cyberlegion.contract.shape import Payload, record


def run(call: Call) -> Payload:
    return verbs(call).focus(call["pane"])


COMMAND = Command(
    "Bring a pane to the front",
    run,
    args=[PANE],
    shape=record("pane attach"),
    effect="write",
    examples=["cyber-mux focus tests"],
)
