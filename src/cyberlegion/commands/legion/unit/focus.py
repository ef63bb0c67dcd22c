"""`unit focus`."""

from __future__ import annotations

from contextlib import nullcontext

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Command
from cyberlegion.commands.legion import actor_of
from cyberlegion.commands.legion.unit import REF
from cyberlegion.contract.shape import Payload, record
from cyberlegion.legion.operations import screens


def run(call: Call) -> Payload:
    # A front end that outlives its calls is using its streams, even if they are a terminal.
    return screens.focus(actor_of(call), call["ref"], None if call.lent_actor else nullcontext)


COMMAND = Command(
    "Bring a unit's pane to the front, or open a view of it in your terminal",
    run,
    args=[REF],
    shape=record("pane view attach why"),
    effect="write",
    examples=["cyberlegion unit focus reviewer"],
)
