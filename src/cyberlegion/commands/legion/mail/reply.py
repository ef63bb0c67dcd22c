"""`mail reply`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.legion import actor_of
from cyberlegion.commands.legion.mail import SENT, WRITING
from cyberlegion.contract.shape import Payload
from cyberlegion.legion.operations import sending


def run(call: Call) -> Payload:
    sent = sending.reply(
        actor_of(call),
        call["id"],
        call["body"],
        body_file=call["body_file"],
        subject=call["subject"],
        nudge=not call["no_nudge"],
    )
    return {"count": 1, "sent": [sent]}


COMMAND = Command(
    "Answer a message, on its thread",
    run,
    args=[Arg("ID", "The message to answer", required=True), *WRITING],
    one_of=["--body --body-file"],
    shape=SENT,
    effect="write",
    confined=True,
    examples=["cyberlegion mail reply ID --body 'Fixed; the tests pass'"],
)
