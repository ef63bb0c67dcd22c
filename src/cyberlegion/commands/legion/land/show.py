"""`land show`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Command
from cyberlegion.commands.legion import actor_of
from cyberlegion.commands.legion.land import ID
from cyberlegion.contract.shape import PAGE, Payload, record
from cyberlegion.legion.operations import landing

_PATHS = 50


def run(call: Call) -> Payload:
    row = landing.show(actor_of(call), call["id"])
    if call.shows_all:
        return row
    cut = {"log": row["log"] and landing.log_end(row["log"], PAGE)}
    if len(row["paths"]) > _PATHS:
        cut["paths"] = [*row["paths"][:_PATHS], f"… ({len(row['paths'])} paths)"]
    if any(value != row[name] and not call.omits(name) for name, value in cut.items()):
        call.suggest(call.again(full=True))
    return row | cut


COMMAND = Command(
    "Show one landing, with its paths and the end of its check's log",
    run,
    args=[ID],
    shape=record(landing.IN_FULL, "id source commit onto state why landedAs check flaky paths log"),
    effect="read",
    confined=True,
    examples=["cyberlegion land show ID", "cyberlegion land show ID --full --format text"],
)
