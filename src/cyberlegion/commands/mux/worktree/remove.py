"""`worktree remove`."""

from __future__ import annotations

import os

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.contract.shape import Payload, record
from cyberlegion.mux.worktrees.survey import Survey


def run(call: Call) -> Payload:
    path = os.path.join(call.cwd, call["path"])
    survey = Survey.around(path, call.cwd)
    worktree = survey.at(path)
    kept = survey.remove(worktree, force=call["force"])
    return {"root": worktree.path, "branch": worktree.branch or None, "kept": kept}


COMMAND = Command(
    "Remove a worktree; its branch stays",
    run,
    args=[
        Arg("PATH", "The worktree", "path", required=True),
        Arg("--force", "Even if it is in use or has edits, which are saved under a git ref"),
    ],
    shape=record("root branch kept"),
    effect="destroy",
    examples=["cyber-mux worktree remove ../shop.worktrees/docs"],
)
