"""`task retry`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.legion import actor_of
from cyberlegion.commands.legion.task import KEYS, PLAN, TASKS
from cyberlegion.contract.shape import Payload
from cyberlegion.legion.operations import tasks


def run(call: Call) -> Payload:
    return tasks.retry(actor_of(call), call["key"], plan=call["plan"], note=call["note"])


COMMAND = Command(
    "Give parked or cancelled tasks all their attempts again",
    run,
    args=[KEYS, PLAN, Arg("--note TEXT", "Something for the next brief", "text")],
    shape=TASKS,
    effect="write",
    confined=True,
    examples=["cyberlegion task retry tax", "cyberlegion task retry tax --note 'The rates are in rates.csv'"],
)
