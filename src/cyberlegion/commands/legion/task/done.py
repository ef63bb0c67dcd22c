"""`task done`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.legion import actor_of
from cyberlegion.commands.legion.task import OWN_KEY, PLAN
from cyberlegion.contract.shape import Payload, record
from cyberlegion.legion.operations import tasks


def run(call: Call) -> Payload:
    actor = actor_of(call)
    return tasks.done(actor, call["key"], plan=call["plan"], summary=call["summary"], branch=call["branch"])


COMMAND = Command(
    "Hand in your task's work. The task is done once that has passed its checks and landed",
    run,
    args=[
        OWN_KEY,
        PLAN,
        Arg("--summary TEXT", "What you did, for the report and the tasks that follow", "text"),
        Arg("--branch BRANCH", "The work (default: your worktree's, else the one here)", offers="branches"),
    ],
    shape=record(tasks.ENDED),
    effect="write",
    confined=True,
    examples=["cyberlegion task done --summary 'Added Cart.tax'", "cyberlegion task done tax --branch tax"],
)
