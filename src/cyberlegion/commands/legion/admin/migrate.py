"""`admin migrate`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.legion import actor_of
from cyberlegion.contract.shape import Payload, Table, record
from cyberlegion.legion.operations import upkeep


def run(call: Call) -> Payload:
    report = upkeep.migrate(actor_of(call), call["from"], call["to"], dry_run=call["dry_run"])
    if call["dry_run"]:
        call.suggest(call.again(dry_run=False))
    elif report["units"] and call["to"]:
        call.suggest("cyberlegion unit who --all --space", report["to"])
    elif report["units"]:
        call.suggest("cyberlegion unit who --all")
    return report


COMMAND = Command(
    "Merge another hub into this one: one of ours, or the TypeScript cyberlegion's",
    run,
    args=[
        Arg("--from DIR", "The hub to read; it is never changed", "path", required=True),
        Arg("--to DIR", "The hub to merge into (default: yours)", "path"),
        Arg("--dry-run", "Report what would be added, and change nothing"),
    ],
    shape=record(
        "units messages acked landings plans dryRun from to resolved skipped",
        resolved=Table(upkeep.RESOLVED_FIELDS),
        skipped=Table(upkeep.SKIPPED_FIELDS),
    ),
    effect="write",
    examples=[
        "cyberlegion admin migrate --from ~/old-hub --dry-run",
        "cyberlegion admin migrate --from ~/old-hub --to ~/new-hub",
    ],
)
