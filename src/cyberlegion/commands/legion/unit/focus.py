"""`unit focus`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Command
from cyberlegion.commands.legion import context
from cyberlegion.commands.legion.unit import shared
from cyberlegion.contract.shape import Payload, record
from cyberlegion.legion.units import panes


def run(call: Call) -> Payload:
    backend, ref = panes.reach(context.actor(call).unit(call["ref"]))
    backend.focus(ref)
    return {"pane": ref.id}


COMMAND = Command(
    "Bring a unit's pane to the front",
    run,
    args=[shared.REF],
    shape=record("pane"),
    effect="write",
    examples=["cyberlegion unit focus reviewer"],
)
