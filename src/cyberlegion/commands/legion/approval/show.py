"""`approval show`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Command
from cyberlegion.commands.legion import actor_of
from cyberlegion.commands.legion.approval import ID
from cyberlegion.contract.shape import Payload, record
from cyberlegion.legion.operations import approving


def run(call: Call) -> Payload:
    return approving.show(actor_of(call), call["id"])


COMMAND = Command(
    "Show one request, with nothing cut while it waits",
    run,
    args=[ID],
    shape=record(approving.FIELDS),
    effect="read",
    examples=["cyberlegion approval show ID"],
)
