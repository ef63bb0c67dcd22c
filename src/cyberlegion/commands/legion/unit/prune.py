"""`unit prune`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Command
from cyberlegion.commands.legion import context
from cyberlegion.contract.shape import Payload, Shape, Table
from cyberlegion.legion.lifecycle.pruning import prune


def run(call: Call) -> Payload:
    pruned = prune(context.actor(call).hub)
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
