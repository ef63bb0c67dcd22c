"""`task stuck`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.legion import actor_of
from cyberlegion.commands.legion.task import OWN_KEY, PLAN
from cyberlegion.contract.shape import Payload, record
from cyberlegion.legion.operations import tasks


def run(call: Call) -> Payload:
    return tasks.stuck(actor_of(call), call["key"], plan=call["plan"], why=call["why"])


COMMAND = Command(
    "Give up your task: it is parked, its work is kept, and the owner is told why",
    run,
    args=[OWN_KEY, PLAN, Arg("--why TEXT", "What is in the way", "text", required=True)],
    shape=record(tasks.ENDED),
    effect="write",
    confined=True,
    examples=["cyberlegion task stuck --why 'The tax rates are in no file'"],
)
