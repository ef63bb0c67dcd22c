"""`worktree list`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Command
from cyberlegion.contract.shape import Payload, Shape, Table
from cyberlegion.mux.worktrees.survey import FIELDS, Survey

ROWS = Table(FIELDS, "root branch merged dirty inUse")


def run(call: Call) -> Payload:
    return call.listing("worktrees", Survey(call.cwd).rows())


COMMAND = Command(
    "List this repository's worktrees",
    run,
    limited=True,
    shape=Shape(worktrees=ROWS),
    effect="read",
    examples=["cyber-mux worktree list"],
)
