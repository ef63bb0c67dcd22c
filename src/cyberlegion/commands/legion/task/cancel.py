"""`task cancel`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.legion import actor_of
from cyberlegion.commands.legion.task import KEYS, PLAN, TASKS
from cyberlegion.contract.shape import Payload
from cyberlegion.legion.operations import tasks


def run(call: Call) -> Payload:
    return tasks.cancel(actor_of(call), call["key"], plan=call["plan"], note=call["note"])


COMMAND = Command(
    "Give tasks up: their workers end, and their work is kept but does not land",
    run,
    args=[KEYS, PLAN, Arg("--note TEXT", "Why, for the report", "text")],
    shape=TASKS,
    effect="write",
    confined=True,
    examples=["cyberlegion task cancel audit", "cyberlegion task cancel tax coupons --note 'Not this week'"],
)
