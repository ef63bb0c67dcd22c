"""`mail inbox`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.legion import actor_of
from cyberlegion.commands.legion.mail import FROM, LISTED, body_chars, listing
from cyberlegion.contract.shape import Payload
from cyberlegion.legion.mail.messages import KINDS
from cyberlegion.legion.operations import reading


def run(call: Call) -> Payload:
    found, count, unread = reading.inbox(
        actor_of(call),
        threads=call["thread"],
        sender=call["from"],
        kind=call["kind"],
        unread_only=call["unread"],
        limit=call.limit,
        chars=body_chars(call),
    )
    if found and found[0].acked_at is None:
        call.suggest("cyberlegion mail read", found[0].id, "--ack")
    return {"unread": unread, **listing(call, found, count)}


COMMAND = Command(
    "List your mail, unread first",
    run,
    args=[
        Arg("--unread", "Only what is not acked"),
        FROM,
        Arg("--kind KIND", "Only this kind", choices=KINDS),
        Arg("--thread TOKEN", "Only on this thread", repeats=True),
    ],
    limited=True,
    shape=LISTED,
    effect="read",
    confined=True,
    examples=["cyberlegion mail inbox --unread", "cyberlegion mail inbox --from reviewer"],
)
