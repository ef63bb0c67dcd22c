"""`unit who`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.legion import actor_of
from cyberlegion.commands.legion.unit import ROWS
from cyberlegion.contract.shape import Payload, Shape, Table
from cyberlegion.legion.operations import team


def run(call: Call) -> Payload:
    actor = actor_of(call)
    if call["closed"]:
        return call.listing("units", *team.closed(actor, limit=call.limit))
    payload = call.listing("units", *team.who(actor, everyone=call["all"], limit=call.limit))
    if call["all"] and (hosts := team.hosts(actor)):
        payload["hosts"] = hosts
    if team.has_requests_to_see(actor):
        call.suggest("cyberlegion approval list")
    return payload


COMMAND = Command(
    "List the units",
    run,
    args=[
        Arg("--all", "Also those that were pruned, and other machines'"),
        Arg("--closed", "Only those that were closed, the latest first"),
    ],
    exclusive=["--all --closed"],
    limited=True,
    shape=Shape(units=ROWS, hosts=Table("name units seenAt")),
    effect="read",
    confined=True,
    examples=["cyberlegion unit who", "cyberlegion unit who --fields handle,status,branch"],
)
