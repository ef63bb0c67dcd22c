"""`agent path`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Command
from cyberlegion.commands.legion.agent import lookup
from cyberlegion.contract.shape import Payload, record

FIELDS = "name path"


def run(call: Call) -> Payload:
    return lookup.payload(lookup.named(call), FIELDS)


COMMAND = Command(
    "Say which file a definition is in",
    run,
    shape=record(FIELDS, raw="path"),
    effect="read",
    confined=True,
    unless="--file --dir",
    args=lookup.ARGS,
    one_of=lookup.ONE_OF,
    exclusive=lookup.EXCLUSIVE,
    examples=["cyberlegion agent path reviewer", "cyberlegion agent path --file reviewer.md"],
)
