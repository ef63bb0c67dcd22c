"""`land list`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.legion import actor_of
from cyberlegion.commands.legion.land import LANDINGS
from cyberlegion.contract.shape import Payload
from cyberlegion.legion.operations import landing


def run(call: Call) -> Payload:
    rows, count = landing.listed(actor_of(call), everything=call["all"], limit=call.limit)
    if not rows and not call["all"]:
        call.suggest(call.again(all=True))
    if stuck := next((row for row in rows if row["cause"]), None):
        call.suggest("cyberlegion land show", stuck["id"])
    return call.listing("landings", rows, count)


COMMAND = Command(
    "List this repository's landings that are queued, being checked or held",
    run,
    args=[Arg("--all", "Also those that have ended, latest first")],
    limited=True,
    shape=LANDINGS,
    effect="read",
    confined=True,
    examples=["cyberlegion land list", "cyberlegion land list --all --fields source,state,landedAs"],
)
