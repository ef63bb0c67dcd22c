"""`unit who`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.legion import context
from cyberlegion.commands.legion.unit import shared
from cyberlegion.contract.shape import Payload, Shape
from cyberlegion.legion.units import roster


def run(call: Call) -> Payload:
    hub = context.session(call).hub
    units, count = roster.listed(hub, pruned=call["all"], limit=call.limit)
    return call.listing("units", [shared.describe(hub, unit) for unit in units], count)


COMMAND = Command(
    "List the units",
    run,
    args=[Arg("--all", "Also the exited ones that were pruned")],
    limited=True,
    shape=Shape(units=shared.ROWS),
    effect="read",
    examples=["cyberlegion unit who", "cyberlegion unit who --fields handle,status,branch"],
)
