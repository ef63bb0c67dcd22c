"""`admin check`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Command
from cyberlegion.commands.legion import context
from cyberlegion.contract.shape import Payload, Shape, Table
from cyberlegion.legion.admin import checking
from cyberlegion.legion.link import state as link_state


def run(call: Call) -> Payload:
    hub = context.actor(call).hub
    problems, leftovers = checking.problems(hub), checking.leftovers(hub)
    for row in problems:
        if row["fix"].startswith("cyberlegion "):
            call.suggest(row["fix"])
    found = {"ok": not problems, "count": len(problems), "problems": problems, "leftovers": leftovers}
    return found | ({"link": link} if (link := link_state.describe(hub)) else {})


COMMAND = Command(
    "Check the hub's integrity, and list stale locks, missing helpers and leftover worktrees",
    run,
    shape=Shape(problems=Table(checking.FIELDS), leftovers=Table(checking.FIELDS)),
    effect="read",
    examples=["cyberlegion admin check"],
)
