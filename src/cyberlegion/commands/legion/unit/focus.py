"""`unit focus`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Command
from cyberlegion.commands.legion import actor_of
from cyberlegion.commands.legion.unit import REF
from cyberlegion.contract.shape import Payload, record
from cyberlegion.legion.operations import screens


def run(call: Call) -> Payload:
    return screens.focus(actor_of(call), call["ref"])


COMMAND = Command(
    "Bring a unit's pane to the front",
    run,
    args=[REF],
    shape=record("pane attach"),
    effect="write",
    examples=["cyberlegion unit focus reviewer"],
)
