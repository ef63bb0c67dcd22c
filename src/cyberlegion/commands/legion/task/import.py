"""`task import`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.legion import actor_of
from cyberlegion.contract.shape import Payload, Table, record
from cyberlegion.legion.operations import plans


def run(call: Call) -> Payload:
    payload = plans.import_plan(actor_of(call), call["file"], dry_run=call["dry_run"])
    if call["dry_run"]:
        call.suggest("cyberlegion run", call["file"])
    else:
        call.suggest("cyberlegion run --plan", payload["plan"])
    return payload


COMMAND = Command(
    "Read a plan of tasks from a YAML or JSON file, or take up its changes",
    run,
    args=[
        Arg("FILE", "The plan", "path", required=True),
        Arg("--dry-run", "Change nothing: show the order, and what would stop a run"),
    ],
    shape=record(
        "plan onto added changed dryRun tasks warnings", tasks=Table(plans.TASK_FIELDS, "key after launch")
    ),
    effect="write",
    confined=True,
    examples=["cyberlegion task import plan.yaml --dry-run", "cyberlegion task import plan.yaml"],
)
