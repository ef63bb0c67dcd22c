"""`exists`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Command
from cyberlegion.commands.mux.pane_arguments import PANE, verbs
from cyberlegion.contract.shape import Payload, record


def run(call: Call) -> Payload:
    pane, live = verbs(call).live(call["pane"])
    call.exit_status = 0 if live else 1
    return {"pane": pane.ref.id if pane else call["pane"], "live": live, "answer": "live" if live else "gone"}


_SHAPE = record("pane live answer", raw="answer")
_SHAPE.bare = True

COMMAND = Command(
    "Print `live` and exit 0, or `gone` and exit 1",
    run,
    args=[PANE],
    shape=_SHAPE,
    effect="read",
    examples=["cyber-mux exists tests"],
)
