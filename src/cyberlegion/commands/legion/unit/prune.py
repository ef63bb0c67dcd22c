"""`unit prune`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Command
from cyberlegion.commands.legion import actor_of
from cyberlegion.contract.shape import Payload, Shape, Table
from cyberlegion.legion.operations import ending


def run(call: Call) -> Payload:
    pruned = ending.prune(actor_of(call))
    for row in pruned:
        if row["outcome"] == "stuck":
            call.suggest("cyberlegion unit close", row["id"], "--keep-worktree")
    return {"count": len(pruned), "pruned": pruned}


COMMAND = Command(
    "Mark dead units as exited and drop them from `who`; settle interrupted spawns and closes",
    run,
    shape=Shape(pruned=Table("id handle outcome why")),
    effect="write",
    examples=["cyberlegion unit prune"],
)
