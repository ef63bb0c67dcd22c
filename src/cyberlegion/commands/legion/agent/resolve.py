"""`agent resolve`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Command
from cyberlegion.commands.legion.agent import lookup
from cyberlegion.contract.shape import Payload, record

FIELDS = lookup.RESOLVED


def run(call: Call) -> Payload:
    return lookup.payload(lookup.named(call), FIELDS)


COMMAND = Command(
    "Show what a definition comes to, with its defaults",
    run,
    shape=record(FIELDS, prose="description instructions"),
    effect="read",
    confined=True,
    unless="--file --dir",
    args=lookup.ARGS,
    one_of=lookup.ONE_OF,
    exclusive=lookup.EXCLUSIVE,
    examples=["cyberlegion agent resolve reviewer", "cyberlegion agent resolve --file reviewer.md"],
)
