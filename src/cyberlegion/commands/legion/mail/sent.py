"""`mail sent`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Command
from cyberlegion.commands.legion import actor_of
from cyberlegion.commands.legion.mail import body_chars, listing
from cyberlegion.contract.shape import Payload, Shape, Table
from cyberlegion.legion.mail.messages import FIELDS
from cyberlegion.legion.operations import reading


def run(call: Call) -> Payload:
    return listing(call, *reading.sent(actor_of(call), call.limit, body_chars(call)))


COMMAND = Command(
    "List what you sent, newest first: stored, surfaced or acked",
    run,
    limited=True,
    shape=Shape(messages=Table(FIELDS, "id toHandle thread body state", prose="subject body")),
    effect="read",
    confined=True,
    examples=["cyberlegion mail sent --limit 10"],
)
