"""`mail ack`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.legion import context
from cyberlegion.contract.shape import Payload, record
from cyberlegion.legion.mail import mailbox, messages


def run(call: Call) -> Payload:
    actor = context.actor(call)
    hub, me = actor.hub, actor.me()
    found = mailbox.all_unread(hub, me) if call["all"] else mailbox.received(hub, me, call["id"])
    mailbox.prepare_ack(hub, found)
    if found:
        call.after_output(lambda: messages.mark_acked(hub, found))
    return {"count": len(found), "acked": [message.id for message in found]}


COMMAND = Command(
    "Mark messages as dealt with; they stay readable",
    run,
    args=[Arg("ID", "The messages", repeats=True), Arg("--all", "Everything unread")],
    one_of=["ID --all"],
    shape=record("count acked"),
    effect="write",
    confined=True,
    examples=["cyberlegion mail ack ID", "cyberlegion mail ack --all"],
)
