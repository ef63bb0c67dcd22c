"""`unit close`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.legion import actor_of
from cyberlegion.commands.legion.unit import REF
from cyberlegion.contract.shape import Payload, Shape, Table
from cyberlegion.legion.operations import ending, team


def run(call: Call) -> Payload:
    actor = actor_of(call)
    closed = ending.close(
        actor,
        call["ref"],
        call.finally_,
        commit=call["commit"],
        force=call["force"],
        keep_worktree=call["keep_worktree"],
        tree=call["tree"],
    )
    payload: Payload = {"count": len(closed), "closed": closed}
    if survivors := [{"id": row["id"], "process": each} for row in closed for each in row["survivors"]]:
        payload["survivors"] = survivors
    if descendants := ending.left_open(actor, closed):
        payload["descendants"] = descendants
        call.suggest("cyberlegion unit close", *(row["id"] for row in closed if row["descendants"]), "--tree")
    return payload


COMMAND = Command(
    "End units, close their mailboxes and remove their worktrees; unmerged branches are kept",
    run,
    args=[
        Arg("REF", REF.help, required=True, repeats=True),
        Arg("--commit", "First commit leftover edits to the unit's branch"),
        Arg("--force", "Save leftover edits under a git ref, and remove the worktree"),
        Arg("--keep-worktree", "Leave the worktree as it is"),
        Arg("--tree", "Also close their descendants"),
    ],
    shape=Shape(
        closed=Table("id handle kept commit survivors descendants tokens cost", "id handle kept"),
        descendants=Table(team.ROSTER_FIELDS, "id handle status"),
    ),
    effect="destroy",
    confined=True,
    examples=["cyberlegion unit close reviewer", "cyberlegion unit close fixer tester --commit"],
)
