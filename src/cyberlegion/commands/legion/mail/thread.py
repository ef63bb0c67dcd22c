"""`mail thread`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.legion import actor_of
from cyberlegion.commands.legion.mail import body_chars, listing
from cyberlegion.contract.shape import Payload, Shape, Table
from cyberlegion.legion.mail.messages import FIELDS
from cyberlegion.legion.operations import reading


def run(call: Call) -> Payload:
    return listing(call, *reading.thread(actor_of(call), call["token"], call.limit, body_chars(call)))


COMMAND = Command(
    "Show a conversation, in order",
    run,
    args=[Arg("TOKEN", "The thread", required=True)],
    limited=True,
    shape=Shape(messages=Table(FIELDS, "id sender toHandle subject body", prose="subject body", width=400)),
    effect="read",
    confined=True,
    examples=["cyberlegion mail thread TOKEN"],
)
