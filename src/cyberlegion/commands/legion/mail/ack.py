"""`mail ack`."""

from __future__ import annotations

from itertools import islice

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.legion import actor_of
from cyberlegion.contract.shape import Payload, record
from cyberlegion.legion.operations import reading

_MOST_LISTED = 20


def run(call: Call) -> Payload:
    actor = actor_of(call)
    pending = reading.ack_unread(actor) if call["all"] else reading.ack(actor, call["id"])
    call.after_output(pending.confirm)
    shown = islice(pending.ids, None if call.shows_all else _MOST_LISTED)
    return {"count": len(pending.ids), "acked": list(shown)}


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
