"""`worktree prune`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.mux.worktree.list import ROWS
from cyberlegion.contract.shape import Payload, Shape, Table
from cyberlegion.mux.worktrees.survey import Survey


def run(call: Call) -> Payload:
    spare, staying = Survey(call.cwd).prune(apply=call["apply"])
    if spare and not call["apply"]:
        call.suggest(call.again(apply=True))
    return {"applied": call["apply"], "count": len(spare), "worktrees": spare, "skipped": staying}


COMMAND = Command(
    "List the worktrees that are merged, clean and unused; --apply removes them",
    run,
    args=[Arg("--apply", "Remove them; their branches stay")],
    shape=Shape(worktrees=ROWS, skipped=Table("root why")),
    effect="destroy",
    examples=["cyber-mux worktree prune", "cyber-mux worktree prune --apply"],
)
