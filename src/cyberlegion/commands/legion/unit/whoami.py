"""`unit whoami`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Command
from cyberlegion.commands.legion import actor_of
from cyberlegion.commands.legion.unit import FIELDS
from cyberlegion.contract.shape import Payload, record
from cyberlegion.legion.operations import team


def run(call: Call) -> Payload:
    return team.whoami(actor_of(call))


COMMAND = Command(
    "Show which unit you are",
    run,
    shape=record(FIELDS, "id handle harness status trouble spawnedBy brief"),
    effect="read",
    confined=True,
    examples=["cyberlegion unit whoami"],
)
