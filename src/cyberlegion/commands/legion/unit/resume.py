"""`unit resume`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.legion import actor_of
from cyberlegion.commands.legion.unit import FIELDS, REF
from cyberlegion.commands.options import placement
from cyberlegion.contract.shape import Payload, Shape, Table
from cyberlegion.legion.operations import resuming


def run(call: Call) -> Payload:
    actor, refs = actor_of(call), call["ref"] or []
    rows = resuming.resume(actor, refs, everyone=call["all"], at=call["at"])
    attach = {"attach": rows[0]["attach"]} if rows and rows[0]["attach"] else {}
    if attach and not actor.confined:
        call.suggest("cyberlegion unit focus", rows[0]["id"])
    if len(refs) == 1:
        return {key: value for key, value in rows[0].items() if key != "attach"} | attach
    if absent := resuming.absent_spawners(actor, rows):
        call.suggest("cyberlegion unit resume", *absent)
    warnings = list(dict.fromkeys(warning for row in rows for warning in row.pop("warnings", ())))
    return {"count": len(rows), "resumed": rows, **attach, **({"warnings": warnings} if warnings else {})}


COMMAND = Command(
    "Bring back exited units, to finish what they owe",
    run,
    args=[
        Arg("REF", REF.help, repeats=True),
        Arg("--all", "All that exited unexpectedly or owe a reply"),
        placement("tab"),
    ],
    exclusive=["REF --all"],
    shape=Shape(
        Table(
            f"{FIELDS} why attach warnings count resumed",
            "id handle status pane unread count resumed attach warnings",
        ),
        several="resumed",
        resumed=Table(f"{FIELDS} why attach", "id handle status pane why"),
    ),
    effect="write",
    confined=True,
    examples=["cyberlegion unit resume reviewer", "cyberlegion unit resume --all"],
)
