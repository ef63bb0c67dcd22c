"""`submit`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.mux.pane_arguments import PANE, text_argument, verbs
from cyberlegion.contract.shape import Payload, record


def run(call: Call) -> Payload:
    return {"pane": verbs(call).submit(call["pane"], text_argument(call)).id}


COMMAND = Command(
    "Paste text, if any, and press Enter",
    run,
    args=[PANE, Arg("TEXT", "The text, or - for stdin", "text")],
    shape=record("pane"),
    effect="destroy",
    examples=["cyber-mux submit tests 'make test'"],
)
