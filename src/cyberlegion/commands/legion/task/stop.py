"""`task stop`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.legion import actor_of
from cyberlegion.commands.legion.task import PLAN
from cyberlegion.contract.shape import Payload, Shape, Table
from cyberlegion.legion.operations import running


def run(call: Call) -> Payload:
    stopped = running.stop(actor_of(call), plan=call["plan"], note=call["note"])
    call.suggest("cyberlegion run --plan", stopped["plan"])
    return stopped


COMMAND = Command(
    "End a plan's runner and its units. Their work is kept, and no attempt is used",
    run,
    args=[PLAN, Arg("--note TEXT", "What to tell whoever takes up the tasks that were running", "text")],
    shape=Shape(tasks=Table("key state branch")),
    effect="write",
    confined=True,
    examples=["cyberlegion task stop", "cyberlegion task stop --plan cart --note 'The API has changed'"],
)
