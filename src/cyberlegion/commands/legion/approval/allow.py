"""`approval allow`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Command
from cyberlegion.commands.legion import actor_of
from cyberlegion.commands.legion.approval import ANSWERED, ID
from cyberlegion.contract.shape import Payload
from cyberlegion.legion.operations import approving


def run(call: Call) -> Payload:
    return approving.allow(actor_of(call), call["id"])


COMMAND = Command(
    "Let a unit make the one call that it asked about. Only a person may",
    run,
    args=[ID],
    shape=ANSWERED,
    effect="destroy",
    examples=["cyberlegion approval allow ID"],
)
