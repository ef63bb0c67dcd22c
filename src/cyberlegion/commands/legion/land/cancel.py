"""`land cancel`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Command
from cyberlegion.commands.legion import actor_of
from cyberlegion.commands.legion.land import ID, LANDINGS, brief
from cyberlegion.contract.shape import Payload
from cyberlegion.legion.operations import landing


def run(call: Call) -> Payload:
    return {"count": 1, "landings": [brief(landing.cancel(actor_of(call), call["id"]))]}


COMMAND = Command(
    "Take a landing out of the queue. The work stays on its branch",
    run,
    args=[ID],
    shape=LANDINGS,
    effect="write",
    confined=True,
    examples=["cyberlegion land cancel ID"],
)
