"""`worktree open`."""

from __future__ import annotations

import os

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.mux import opening
from cyberlegion.contract.shape import Payload
from cyberlegion.mux.worktrees.survey import Survey


def run(call: Call) -> Payload:
    cwd = opening.folder(call)
    path = os.path.join(cwd, call["path"])
    survey = Survey.around(path, cwd)
    worktree = survey.at(path)
    opened = opening.in_worktree(
        call, opening.prepare(call, "workspace", worktree.path), survey.main, worktree.path
    )
    return {"root": worktree.path, "branch": worktree.branch or None, **opened}


COMMAND = Command(
    "Open a worktree that exists",
    run,
    args=[
        Arg("PATH", "The worktree", "path", required=True),
        *opening.args("workspace", "Where PATH starts from"),
    ],
    exclusive=opening.EXCLUSIVE,
    shape=opening.shape("root branch"),
    effect="write",
    examples=["cyber-mux worktree open ../shop.worktrees/docs --at tab"],
)
