"""`mail delete`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.legion import actor_of
from cyberlegion.contract.shape import Payload, record
from cyberlegion.legion.operations import reading


def run(call: Call) -> Payload:
    deleted = reading.delete(actor_of(call), call["id"])
    return {"count": len(deleted), "deleted": [message.id for message in deleted]}


COMMAND = Command(
    "Delete messages from your mailbox for good",
    run,
    args=[Arg("ID", "The messages", required=True, repeats=True)],
    shape=record("count deleted"),
    effect="destroy",
    examples=["cyberlegion mail delete ID"],
)
