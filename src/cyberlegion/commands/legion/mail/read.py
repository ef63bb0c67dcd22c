"""`mail read`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.legion import context
from cyberlegion.commands.legion.mail import shared
from cyberlegion.contract.shape import Payload
from cyberlegion.legion.mail import mailbox, messages


def run(call: Call) -> Payload:
    actor = context.actor(call)
    me = actor.me()
    message = mailbox.read(actor.hub, me, call["id"])
    if call["ack"]:
        mailbox.prepare_ack(actor.hub, mailbox.received(actor.hub, me, [message.id]))
        call.after_output(lambda: messages.mark_acked(actor.hub, [message]))
        return shared.consumed(call, [message])[0]
    if message.recipient == me.id and message.acked_at is None:
        call.suggest("cyberlegion mail ack", message.id)
    return message.describe()


COMMAND = Command(
    "Show one message",
    run,
    args=[Arg("ID", "The message", required=True), Arg("--ack", "Mark it as dealt with")],
    shape=shared.ONE_MESSAGE,
    effect="write",
    confined=True,
    examples=["cyberlegion mail read ID --ack"],
)
