"""`approval deny`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.legion import actor_of
from cyberlegion.commands.legion.approval import ANSWERED, ID
from cyberlegion.contract.shape import Payload
from cyberlegion.legion.operations import approving


def run(call: Call) -> Payload:
    return approving.deny(actor_of(call), call["id"], call["reason"])


COMMAND = Command(
    "Deny a request, or answer a question. Only a person may",
    run,
    args=[ID, Arg("--reason TEXT", "What the unit is told: why not, or the answer to its question", "text")],
    shape=ANSWERED,
    effect="write",
    examples=["cyberlegion approval deny ID --reason 'use the copy in vendor/'"],
)
