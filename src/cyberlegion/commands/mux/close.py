"""`close`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Command
from cyberlegion.commands.mux.pane_arguments import PANE, verbs
from cyberlegion.contract.shape import Payload, record


def run(call: Call) -> Payload:
    return {"pane": verbs(call).close(call["pane"]).id}


COMMAND = Command(
    "Close a pane",
    run,
    args=[PANE],
    shape=record("pane"),
    effect="destroy",
    examples=["cyber-mux close tests"],
)
