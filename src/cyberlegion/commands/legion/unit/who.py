"""`unit who`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.legion import context
from cyberlegion.commands.legion.unit import shared
from cyberlegion.contract.shape import Payload, Shape, Table
from cyberlegion.legion.units import roster


def run(call: Call) -> Payload:
    hub = context.actor(call).hub
    units, count = roster.listed(hub, pruned=call["all"], limit=call.limit)
    listing = call.listing("units", [shared.describe(hub, unit) for unit in units], count)
    if call["all"]:
        from cyberlegion.legion.link.rosters import hosts

        listing |= {"hosts": found} if (found := hosts(hub)) else {}
    return listing


COMMAND = Command(
    "List the units",
    run,
    args=[Arg("--all", "Also those that were pruned, and other machines'")],
    limited=True,
    shape=Shape(units=shared.ROWS, hosts=Table("name units seenAt")),
    effect="read",
    confined=True,
    examples=["cyberlegion unit who", "cyberlegion unit who --fields handle,status,branch"],
)
