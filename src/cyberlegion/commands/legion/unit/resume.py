"""`unit resume`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Command
from cyberlegion.commands.legion import actor_of
from cyberlegion.commands.legion.unit import FIELDS, REF
from cyberlegion.commands.options import placement
from cyberlegion.contract.shape import Payload, record
from cyberlegion.legion.operations import starting


def run(call: Call) -> Payload:
    resumed = starting.resume(actor_of(call), call["ref"], at=call["at"])
    return resumed.unit | {"attach": resumed.attach} if resumed.attach else resumed.unit


COMMAND = Command(
    "Bring back an exited unit, with its conversation, worktree and inbox",
    run,
    args=[REF, placement("tab, or outside a multiplexer workspace")],
    shape=record(f"{FIELDS} attach", "id handle status pane unread attach"),
    effect="write",
    confined=True,
    examples=["cyberlegion unit resume reviewer"],
)
