"""`send text`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.mux import context
from cyberlegion.contract.shape import Payload, record


def run(call: Call) -> Payload:
    backend, pane = context.pane(call, call["pane"])
    backend.send_text(pane.ref, context.text(call))
    return {"pane": pane.ref.id}


COMMAND = Command(
    "Type text exactly as given, with no Enter",
    run,
    args=[context.PANE, Arg("TEXT", "The text, or - for stdin", "text", required=True)],
    shape=record("pane"),
    effect="destroy",
    examples=["cyber-mux send text editor 'hello'"],
)
