"""`task list`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.legion import actor_of
from cyberlegion.commands.legion.task import PLAN, TASKS
from cyberlegion.contract.shape import Payload
from cyberlegion.legion.operations import tasks


def run(call: Call) -> Payload:
    plan, rows, count = tasks.listed(actor_of(call), plan=call["plan"], state=call["state"], limit=call.limit)
    if parked := next((row for row in rows if row["state"] == "parked"), None):
        call.suggest("cyberlegion task show", parked["key"], "--plan", plan)
    return {"plan": plan, **call.listing("tasks", rows, count)}


COMMAND = Command(
    "List a plan's tasks, with their states",
    run,
    args=[PLAN, Arg("--state STATE", "Only those in this state", repeats=True, choices=tasks.STATES)],
    limited=True,
    shape=TASKS,
    effect="read",
    confined=True,
    examples=["cyberlegion task list", "cyberlegion task list --plan cart --state ready"],
)
