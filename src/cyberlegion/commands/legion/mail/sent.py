"""`mail sent`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Command
from cyberlegion.commands.legion import context
from cyberlegion.commands.legion.mail import shared
from cyberlegion.contract.shape import Payload, Shape, Table
from cyberlegion.legion.mail import mailbox
from cyberlegion.legion.mail.messages import FIELDS


def run(call: Call) -> Payload:
    actor = context.actor(call)
    return shared.listing(call, *mailbox.sent(actor.hub, actor.me(), call.limit))


COMMAND = Command(
    "List what you sent, newest first: stored, surfaced or acked",
    run,
    limited=True,
    shape=Shape(messages=Table(FIELDS, "id toHandle thread body state", prose="subject body")),
    effect="read",
    confined=True,
    examples=["cyberlegion mail sent --limit 10"],
)
