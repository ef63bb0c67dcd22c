"""`unit read`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Command
from cyberlegion.commands.legion import context
from cyberlegion.commands.legion.unit import shared
from cyberlegion.commands.options import LINES, SCREEN, screen
from cyberlegion.contract.shape import Payload
from cyberlegion.legion.units import panes


def run(call: Call) -> Payload:
    unit = context.actor(call).unit(call["ref"])
    ref = unit.pane_ref
    return screen(call, ref.id if ref else None, lambda lines: panes.read(unit, lines))


COMMAND = Command(
    "Show the end of a unit's screen",
    run,
    args=[shared.REF, LINES],
    shape=SCREEN,
    effect="read",
    examples=["cyberlegion unit read reviewer --lines 20"],
)
