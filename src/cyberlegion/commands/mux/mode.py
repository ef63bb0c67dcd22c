"""`mode`."""

from __future__ import annotations

import os

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Command
from cyberlegion.contract.shape import Payload, record
from cyberlegion.mux import diagnosis
from cyberlegion.mux.detect import surroundings


def run(call: Call) -> Payload:
    return {"mode": diagnosis.mode(surroundings(os.environ))}


COMMAND = Command(
    "Name the multiplexer that panes can be opened in, or none",
    run,
    shape=record("mode", raw="mode"),
    effect="read",
    examples=["cyber-mux mode"],
)
