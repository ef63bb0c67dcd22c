"""`send keys`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.mux import context
from cyberlegion.contract.shape import Payload, record
from cyberlegion.mux import keys


def run(call: Call) -> Payload:
    keys.parse(call["key"])  # A wrong name is a usage error, whatever the pane.
    backend, pane = context.pane(call, call["pane"])
    backend.send_keys(pane.ref, call["key"])
    return {"pane": pane.ref.id}


COMMAND = Command(
    "Press keys",
    run,
    args=[
        context.PANE,
        Arg(
            "KEY",
            "enter, escape, tab, up, pageup, f1, ctrl+c, alt+x, a character, and so on",
            "text",
            required=True,
            repeats=True,
        ),
    ],
    shape=record("pane"),
    effect="destroy",
    examples=["cyber-mux send keys tests ctrl+c", "cyber-mux send keys tests up enter"],
)
