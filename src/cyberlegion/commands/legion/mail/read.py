"""`mail read`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.legion import actor_of
from cyberlegion.commands.legion.mail import ONE_MESSAGE, body_chars, consumed
from cyberlegion.contract.shape import Payload
from cyberlegion.legion.operations import reading


def run(call: Call) -> Payload:
    actor = actor_of(call)
    message = reading.read(actor, call["id"], body_chars(call))
    if call["ack"]:
        call.after_output(reading.ack(actor, [message.id]).confirm)
        return consumed(call, [message])[0]
    if message.acked_at is None and message.recipient == actor.me().id:
        call.suggest("cyberlegion mail ack", message.id)
    return message.describe()


COMMAND = Command(
    "Show one message",
    run,
    args=[Arg("ID", "The message", required=True), Arg("--ack", "Mark it as dealt with")],
    shape=ONE_MESSAGE,
    effect="write",
    confined=True,
    examples=["cyberlegion mail read ID --ack"],
)
