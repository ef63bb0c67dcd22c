"""`mail search`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.legion import context
from cyberlegion.commands.legion.mail import shared
from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.shape import Payload
from cyberlegion.legion.mail.search import search


def run(call: Call) -> Payload:
    text = " ".join(call["text"])
    if not text.strip():
        raise CodedError("usage-error", "TEXT can't be empty")
    actor = context.actor(call)
    return shared.listing(call, *search(actor.hub, actor.me(), text, call.limit))


COMMAND = Command(
    "Find your mail, sent or received, that holds every word",
    run,
    args=[Arg("TEXT", "Words or parts of words, in any case", "text", required=True, repeats=True)],
    limited=True,
    shape=shared.LISTED,
    effect="read",
    confined=True,
    examples=["cyberlegion mail search 'flaky test'"],
)
