"""`mail search`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.legion import actor_of
from cyberlegion.commands.legion.mail import LISTED, body_chars, listing
from cyberlegion.contract.shape import Payload
from cyberlegion.legion.operations import reading


def run(call: Call) -> Payload:
    return listing(
        call, *reading.search(actor_of(call), " ".join(call["text"]), call.limit, body_chars(call))
    )


COMMAND = Command(
    "Find your mail, sent or received, that holds every word",
    run,
    args=[Arg("TEXT", "Words or parts of words, in any case", "text", required=True, repeats=True)],
    limited=True,
    shape=LISTED,
    effect="read",
    confined=True,
    examples=["cyberlegion mail search 'flaky test'"],
)
