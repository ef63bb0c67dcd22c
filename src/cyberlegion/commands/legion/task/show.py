"""`task show`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Command
from cyberlegion.commands.legion import actor_of
from cyberlegion.commands.legion.task import OWN_KEY, PLAN
from cyberlegion.contract.shape import Payload, Table, record
from cyberlegion.legion.operations import tasks


def run(call: Call) -> Payload:
    return tasks.show(actor_of(call), call["key"], plan=call["plan"])


COMMAND = Command(
    "Show one task, with its brief and its history",
    run,
    args=[OWN_KEY, PLAN],
    shape=record(
        tasks.IN_FULL,
        "plan key title state attempts unit why commit branch summary brief history",
        prose="why summary",
        history=Table("at event why", prose="why", width=120),
    ),
    effect="read",
    confined=True,
    examples=["cyberlegion task show tax", "cyberlegion task show tax --plan cart --format text"],
)
