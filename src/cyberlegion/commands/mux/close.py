"""`close`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Command
from cyberlegion.commands.mux import context
from cyberlegion.contract.shape import Payload, record


def run(call: Call) -> Payload:
    backend, pane = context.pane(call, call["pane"])
    backend.close(pane.ref)
    return {"pane": pane.ref.id}


COMMAND = Command(
    "Close a pane",
    run,
    args=[context.PANE],
    shape=record("pane"),
    effect="destroy",
    examples=["cyber-mux close tests"],
)
