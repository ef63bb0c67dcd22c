"""`unit clear`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Command
from cyberlegion.commands.legion import context
from cyberlegion.commands.legion.unit import shared
from cyberlegion.contract.shape import Payload, record
from cyberlegion.legion.wake.clearing import clear


def run(call: Call) -> Payload:
    actor = context.actor(call)
    unit = actor.unit(call["ref"])
    clear(actor.hub, unit)
    return {"id": unit.id, "pane": unit.pane_ref and unit.pane_ref.id}


COMMAND = Command(
    "Give an idle agent a fresh context; it keeps its id, inbox and worktree",
    run,
    args=[shared.REF],
    shape=record("id pane"),
    effect="destroy",
    examples=["cyberlegion unit clear reviewer"],
)
