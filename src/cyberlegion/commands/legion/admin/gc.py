"""`admin gc`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.legion import actor_of
from cyberlegion.contract.shape import Payload, record
from cyberlegion.legion.operations import upkeep


def run(call: Call) -> Payload:
    counts = upkeep.collect(actor_of(call), call["older_than"], apply=call["apply"])
    if any(counts.values()) and not call["apply"]:
        call.suggest(call.again(apply=True))
    return {"applied": call["apply"], **counts}


COMMAND = Command(
    "Count finished threads and plans, ended approvals and landings, and closed units; --apply deletes them",
    run,
    args=[
        Arg("--older-than TIME", "Only those that ended this long ago", "duration", required=True),
        Arg("--apply", "Delete them; unread mail and unlanded work always stay"),
    ],
    shape=record("applied messages units approvals landings pins benches plans"),
    effect="destroy",
    examples=["cyberlegion admin gc --older-than 30d", "cyberlegion admin gc --older-than 30d --apply"],
)
