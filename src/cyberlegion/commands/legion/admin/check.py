"""`admin check`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Command
from cyberlegion.commands.legion import actor_of
from cyberlegion.contract.errors import Step
from cyberlegion.contract.shape import Payload, Shape, Table
from cyberlegion.legion.operations import upkeep


def run(call: Call) -> Payload:
    report = upkeep.check(actor_of(call))
    for row in report["problems"]:
        # Another program's command, such as chmod, stays in its row: `help` holds only ours.
        if Step.of(row["fix"]).words[0] == call.program.name:
            call.suggest(row["fix"])
    return report


COMMAND = Command(
    "Check the hub's integrity, and list units in trouble, stale locks, missing helpers and leftovers",
    run,
    shape=Shape(
        problems=Table(upkeep.FINDING_FIELDS),
        leftovers=Table(upkeep.FINDING_FIELDS),
        trouble=Table(upkeep.TROUBLE_FIELDS, prose="message", width=200),
    ),
    effect="read",
    examples=["cyberlegion admin check"],
)
