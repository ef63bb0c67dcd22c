"""`mail inbox`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.legion import context
from cyberlegion.commands.legion.mail import shared
from cyberlegion.contract.shape import Payload
from cyberlegion.legion.mail import filters, mailbox


def run(call: Call) -> Payload:
    actor = context.actor(call)
    me = actor.me()
    wanted = filters.asked(actor, call["thread"], call["from"])
    found, count = mailbox.inbox(actor.hub, me, wanted, unread_only=call["unread"], limit=call.limit)
    if found and found[0].acked_at is None:
        call.suggest("cyberlegion mail read", found[0].id, "--ack")
    return {"unread": mailbox.unread_count(actor.hub, me.id), **shared.listing(call, found, count)}


COMMAND = Command(
    "List your mail, unread first",
    run,
    args=[
        Arg("--unread", "Only what is not acked"),
        shared.FROM,
        Arg("--thread TOKEN", "Only on this thread", repeats=True),
    ],
    limited=True,
    shape=shared.LISTED,
    effect="read",
    confined=True,
    examples=["cyberlegion mail inbox --unread", "cyberlegion mail inbox --from reviewer"],
)
