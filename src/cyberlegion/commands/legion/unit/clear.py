"""`unit clear`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Command
from cyberlegion.commands.legion import actor_of
from cyberlegion.commands.legion.unit import REF
from cyberlegion.contract.shape import Payload, record
from cyberlegion.legion.operations import screens


def run(call: Call) -> Payload:
    return screens.clear(actor_of(call), call["ref"])


COMMAND = Command(
    "Give an idle agent a fresh context; it keeps its id, inbox and worktree",
    run,
    args=[REF],
    shape=record("id pane"),
    effect="destroy",
    examples=["cyberlegion unit clear reviewer"],
)
