"""`submit`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.mux import context
from cyberlegion.contract.shape import Payload, record
from cyberlegion.mux import driving


def run(call: Call) -> Payload:
    backend, pane = context.pane(call, call["pane"])
    driving.submit(backend, pane.ref, context.text(call))
    return {"pane": pane.ref.id}


COMMAND = Command(
    "Paste text, if any, and press Enter",
    run,
    args=[context.PANE, Arg("TEXT", "The text, or - for stdin", "text")],
    shape=record("pane"),
    effect="destroy",
    examples=["cyber-mux submit tests 'make test'"],
)
