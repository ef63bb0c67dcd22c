"""`task claim`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.legion import actor_of
from cyberlegion.commands.legion.task import PLAN
from cyberlegion.contract.shape import Payload, record
from cyberlegion.legion.operations import tasks


def run(call: Call) -> Payload:
    return tasks.claim(actor_of(call), call["key"], plan=call["plan"])


COMMAND = Command(
    "Take a task that is ready, and get its brief and the commit to start from",
    run,
    args=[Arg("KEY", "The task (default: the first that is ready)", offers="tasks"), PLAN],
    shape=record("plan key brief base onto"),
    effect="write",
    confined=True,
    examples=["cyberlegion task claim", "cyberlegion task claim tax --plan cart"],
)
