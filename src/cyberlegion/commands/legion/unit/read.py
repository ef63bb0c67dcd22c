"""`unit read`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Command
from cyberlegion.commands.legion import actor_of
from cyberlegion.commands.legion.unit import REF
from cyberlegion.commands.options import LINES, SCREEN, screen
from cyberlegion.contract.shape import Payload
from cyberlegion.legion.operations import screens


def run(call: Call) -> Payload:
    return screen(call, lambda lines: screens.read(actor_of(call), call["ref"], lines))


COMMAND = Command(
    "Show the end of a unit's screen",
    run,
    args=[REF, LINES],
    shape=SCREEN,
    effect="read",
    confined=True,
    examples=["cyberlegion unit read reviewer --lines 20"],
)
