"""`exists`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Command
from cyberlegion.commands.mux import context
from cyberlegion.contract.shape import Payload, record
from cyberlegion.mux import locators


def run(call: Call) -> Payload:
    pane = locators.find(context.backend(call).panes(), call["pane"])
    live = pane is not None and not pane.dead
    call.exit_status = 0 if live else 1
    return {"pane": pane.ref.id if pane else call["pane"], "live": live, "answer": "live" if live else "gone"}


_SHAPE = record("pane live answer", raw="answer")
_SHAPE.bare = True

COMMAND = Command(
    "Print `live` and exit 0, or `gone` and exit 1",
    run,
    args=[context.PANE],
    shape=_SHAPE,
    effect="read",
    examples=["cyber-mux exists tests"],
)
