"""`unit whoami`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Command
from cyberlegion.commands.legion import context
from cyberlegion.commands.legion.unit import shared
from cyberlegion.contract.shape import Payload, record


def run(call: Call) -> Payload:
    actor = context.actor(call)
    return shared.describe(actor.hub, actor.me())


COMMAND = Command(
    "Show which unit you are",
    run,
    shape=record(shared.FIELDS, "id handle harness status spawnedBy brief"),
    effect="read",
    confined=True,
    examples=["cyberlegion unit whoami"],
)
