"""`unit diff`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import DEFAULT_LIMIT, Command
from cyberlegion.commands.legion import actor_of
from cyberlegion.commands.legion.unit import REF
from cyberlegion.contract.shape import PAGE, Payload, Table, record
from cyberlegion.legion.operations import reviewing


def run(call: Call) -> Payload:
    # For a person, the patch is all that is printed, so there would be no place for a hint.
    if call.shows_all or call["format"] == "text":
        return reviewing.diff(actor_of(call), call["ref"])
    work = reviewing.diff(actor_of(call), call["ref"], PAGE)
    is_patch_cut = work["truncated"] and not call.omits("patch")
    if is_patch_cut or (work["count"] > DEFAULT_LIMIT and not call.omits("files")):
        call.suggest(call.again(full=True))
    return work | {"files": work["files"][:DEFAULT_LIMIT]}


def _renaming(row: Payload) -> Payload:
    return {"renamedFrom": row["renamedFrom"]} if row["renamedFrom"] else {}


COMMAND = Command(
    "Show a unit's own work, committed and not, as a list of files and a patch",
    run,
    args=[REF],
    shape=record(
        reviewing.FIELDS,
        "base commits dirty count files patch",
        raw="patch",
        files=Table(reviewing.FILE_FIELDS, "path added removed", notable=_renaming),
    ),
    effect="read",
    confined=True,
    examples=["cyberlegion unit diff fixer", "cyberlegion unit diff fixer --fields commits,dirty,files"],
)
