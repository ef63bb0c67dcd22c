"""`unit close`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.legion import context
from cyberlegion.commands.legion.unit import shared
from cyberlegion.contract.shape import Payload, Shape, Table
from cyberlegion.legion.lifecycle import closing


def run(call: Call) -> Payload:
    actor = context.actor(call)
    terms = closing.Terms(commit=call["commit"], force=call["force"], keep=call["keep_worktree"])
    closed = closing.close(actor.hub, [actor.unit(ref) for ref in call["ref"]], terms, call.finally_)
    survivors = [{"id": row["id"], "process": process} for row in closed for process in row["survivors"]]
    return {"count": len(closed), "closed": closed} | ({"survivors": survivors} if survivors else {})


COMMAND = Command(
    "End units, close their mailboxes and remove their worktrees; unmerged branches are kept",
    run,
    args=[
        Arg("REF", shared.REF.help, required=True, repeats=True),
        Arg("--commit", "First commit leftover edits to the unit's branch"),
        Arg("--force", "Save leftover edits under a git ref, and remove the worktree"),
        Arg("--keep-worktree", "Leave the worktree as it is"),
    ],
    shape=Shape(closed=Table("id handle kept commit survivors", "id handle kept")),
    effect="destroy",
    examples=["cyberlegion unit close reviewer", "cyberlegion unit close fixer tester --commit"],
)
