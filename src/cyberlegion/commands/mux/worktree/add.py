"""`worktree add`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.mux import opening
from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.shape import Payload
from cyberlegion.mux import worktrees


def run(call: Call) -> Payload:
    cwd = opening.folder(call)
    planned = opening.prepare(call, "workspace", cwd) if opening.is_asked(call) else None
    name = call["branch"].replace("/", "-")
    worktree = worktrees.plan(cwd, name, branch=call["branch"], base=call["base"], path=call["path"])
    worktrees.create(worktree)
    made = {"root": worktree.path, "branch": worktree.branch}
    if planned is None:
        call.suggest("cyber-mux worktree open", worktree.path)
        return made | {"pane": None, "workspace": None}
    try:
        return made | opening.in_worktree(call, planned, worktree.main, worktree.path)
    except CodedError as error:
        if worktrees.untouched(worktree):
            worktrees.remove(worktree, force=False)
        else:
            error.details |= made
        raise


COMMAND = Command(
    "Make a git worktree; with --at, --launch or the like, open it too",
    run,
    args=[
        Arg("--branch NAME", "Its branch, made if need be", required=True),
        Arg("--base REV", "Where a new branch starts (default: HEAD)"),
        Arg("--path DIR", "Where it goes (default: <repo>.worktrees/<branch>)", "path"),
        *opening.args("workspace", "The checkout to start from (default: yours)"),
    ],
    exclusive=opening.EXCLUSIVE,
    shape=opening.shape("root branch"),
    effect="write",
    examples=[
        "cyber-mux worktree add --branch fix-total --at workspace",
        "cyber-mux worktree add --branch docs",
    ],
)
