"""`unit nudge`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Command
from cyberlegion.commands.legion import actor_of
from cyberlegion.commands.legion.unit import REF
from cyberlegion.contract.shape import Payload, record
from cyberlegion.legion.operations import screens


def run(call: Call) -> Payload:
    return screens.nudge(actor_of(call), call["ref"])


COMMAND = Command(
    "Wake an agent, when that is safe, and show it its unread mail again",
    run,
    args=[REF],
    shape=record("wake why"),
    effect="write",
    examples=["cyberlegion unit nudge reviewer"],
)
