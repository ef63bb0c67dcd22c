"""`mode`."""

from __future__ import annotations

import os

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Command
from cyberlegion.contract.shape import Payload, record
from cyberlegion.mux import diagnosis, reaching
from cyberlegion.mux.detect import surroundings


def run(call: Call) -> Payload:
    here = surroundings(os.environ)
    mode = diagnosis.mode(here)
    # CYBER_MUX=none switches `cyber-mux` off. To `cyberlegion` it says only that the caller is in no pane.
    is_off = call.program.name == "cyber-mux" and reaching.is_switched_off(here)
    return {"mode": mode, "canSpawn": diagnosis.can_spawn(mode) and not is_off}


COMMAND = Command(
    "Name the multiplexer that is driven here, or none, and say whether a pane can open at all",
    run,
    shape=record("mode canSpawn", raw="mode"),
    effect="read",
    examples=["cyber-mux mode"],
)
