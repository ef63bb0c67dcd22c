"""`send keys`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.mux.pane_arguments import PANE, verbs
from cyberlegion.contract.shape import Payload, record


def run(call: Call) -> Payload:
    return {"pane": verbs(call).send_keys(call["pane"], call["key"]).id}


COMMAND = Command(
    "Press keys",
    run,
    args=[
        PANE,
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
