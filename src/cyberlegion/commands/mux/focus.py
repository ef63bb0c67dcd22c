"""`focus`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Command
from cyberlegion.commands.mux import context
from cyberlegion.contract.shape import Payload, record


def run(call: Call) -> Payload:
    backend, pane = context.pane(call, call["pane"])
    backend.focus(pane.ref)
    return {"pane": pane.ref.id}


COMMAND = Command(
    "Bring a pane to the front",
    run,
    args=[context.PANE],
    shape=record("pane"),
    effect="write",
    examples=["cyber-mux focus tests"],
)
