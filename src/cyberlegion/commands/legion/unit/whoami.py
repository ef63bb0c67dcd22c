"""`unit whoami`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Command
from cyberlegion.commands.legion import context
from cyberlegion.commands.legion.unit import shared
from cyberlegion.contract.shape import Payload, record


def run(call: Call) -> Payload:
    session = context.session(call)
    return shared.describe(session.hub, session.me())


COMMAND = Command(
    "Show which unit you are",
    run,
    shape=record(shared.FIELDS, "id handle harness status spawnedBy brief"),
    effect="read",
    examples=["cyberlegion unit whoami"],
)
