"""`unit nudge`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Command
from cyberlegion.commands.legion import context
from cyberlegion.commands.legion.unit import shared
from cyberlegion.contract.shape import Payload, record
from cyberlegion.legion.wake import delivery


def run(call: Call) -> Payload:
    actor = context.actor(call)
    wake, why = delivery.nudge(actor.hub, actor.unit(call["ref"]))
    return {"wake": wake, "why": why}


COMMAND = Command(
    "Wake an agent, when that is safe, and show it its unread mail again",
    run,
    args=[shared.REF],
    shape=record("wake why"),
    effect="write",
    examples=["cyberlegion unit nudge reviewer"],
)
