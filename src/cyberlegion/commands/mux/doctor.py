"""`doctor`."""

from __future__ import annotations

import os

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Command
from cyberlegion.contract.shape import Payload, record
from cyberlegion.mux import diagnosis
from cyberlegion.mux.detect import surroundings


def run(call: Call) -> Payload:
    return diagnosis.diagnose(surroundings(os.environ))


COMMAND = Command(
    "Show which multiplexer was detected, how, and whether it answers",
    run,
    shape=record(diagnosis.FIELDS),
    effect="read",
    examples=["cyber-mux doctor"],
)
