"""`admin migrate`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.legion import context
from cyberlegion.contract.shape import Payload, Table, record
from cyberlegion.legion.admin.migrating import migrate
from cyberlegion.legion.admin.migrating.records import RESOLVED_FIELDS, SKIPPED_FIELDS
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.hub.location import hub_root


def run(call: Call) -> Payload:
    actor = context.actor(call)
    target = Hub(hub_root(call["to"], actor.env, actor.cwd)) if call["to"] else actor.hub
    call.finally_(target.close)
    report = migrate(hub_root(call["from"], actor.env, actor.cwd), target, dry_run=call["dry_run"])
    if call["dry_run"]:
        call.suggest(call.again(dry_run=False))
    elif report["units"]:
        call.suggest("cyberlegion unit who --all", *(["--space", target.root] if call["to"] else []))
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
        "units messages acked dryRun from to resolved skipped",
        resolved=Table(RESOLVED_FIELDS),
        skipped=Table(SKIPPED_FIELDS),
    ),
    effect="write",
    examples=[
        "cyberlegion admin migrate --from ~/old-hub --dry-run",
        "cyberlegion admin migrate --from ~/old-hub --to ~/new-hub",
    ],
)
