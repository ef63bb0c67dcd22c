"""`mail send`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.legion import actor_of
from cyberlegion.commands.legion.mail import SENT, WRITING
from cyberlegion.contract.shape import Payload
from cyberlegion.legion.operations import sending


def run(call: Call) -> Payload:
    sent = sending.send(
        actor_of(call),
        call["to"],
        call["body"],
        body_file=call["body_file"],
        subject=call["subject"],
        thread=call["thread"],
        reply_to=call["reply_to"],
        label=call["from"],
        nudge=not call["no_nudge"],
    )
    return {"count": len(sent), "sent": sent}


COMMAND = Command(
    "Send a message",
    run,
    args=[
        Arg("--to REF", "A unit, @children or @all", repeats=True, offers="recipients"),
        *WRITING,
        Arg("--thread TOKEN", "The thread (default: a fresh one for each recipient)"),
        Arg("--reply-to ID", "Take the address and thread from this message"),
        Arg("--from LABEL", "Send under a label, with no identity or mailbox"),
    ],
    one_of=["--body --body-file"],
    shape=SENT,
    effect="write",
    confined=True,
    examples=[
        "cyberlegion mail send --to reviewer --body 'Ready for a look'",
        "cyberlegion mail send --to @children --subject 'New plan' --body-file plan.md",
    ],
)
