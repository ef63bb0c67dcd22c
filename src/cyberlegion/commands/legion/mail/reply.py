"""`mail reply`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.legion import context
from cyberlegion.commands.legion.mail import shared
from cyberlegion.contract.shape import Payload
from cyberlegion.legion.mail.sending import Draft
from cyberlegion.legion.wake import delivery


def run(call: Call) -> Payload:
    actor = context.actor(call)
    draft = Draft(
        shared.body(call, actor), subject=call["subject"], reply_to=call["id"], quiet=call["no_nudge"]
    )
    return {"count": 1, "sent": delivery.send(actor, draft)}


COMMAND = Command(
    "Answer a message, on its thread",
    run,
    args=[Arg("ID", "The message to answer", required=True), *shared.WRITING],
    one_of=["--body --body-file"],
    shape=shared.SENT,
    effect="write",
    confined=True,
    examples=["cyberlegion mail reply ID --body 'Fixed; the tests pass'"],
)
