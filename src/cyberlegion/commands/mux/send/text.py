"""`send text`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.mux.pane_arguments import PANE, text_argument, verbs
from cyberlegion.contract.shape import Payload, record


def run(call: Call) -> Payload:
    return {"pane": verbs(call).send_text(call["pane"], text_argument(call)).id}


COMMAND = Command(
    "Type text exactly as given, with no Enter",
    run,
    args=[PANE, Arg("TEXT", "The text, or - for stdin", "text", required=True)],
    shape=record("pane"),
    effect="destroy",
    examples=["cyber-mux send text editor 'hello'"],
)
