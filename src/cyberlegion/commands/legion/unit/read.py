"""`unit read`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.legion import context
from cyberlegion.commands.legion.unit import shared
from cyberlegion.contract.shape import Payload, record
from cyberlegion.legion.units import seats

_LINES = 50


def run(call: Call) -> Payload:
    unit = context.session(call).unit(call["ref"])
    lines = call["lines"] if call["lines"] is not None else None if call["full"] else _LINES
    text, truncated = seats.read(unit, lines or None)
    if truncated and call["lines"] is None:
        call.suggest(call.again(full=True))
    return {"pane": unit.pane_ref and unit.pane_ref.id, "text": text, "truncated": truncated}


COMMAND = Command(
    "Show the end of a unit's screen",
    run,
    args=[shared.REF, Arg("--lines N", f"How many (default {_LINES}; 0 or --full for all)", "count")],
    shape=record("pane text truncated", raw="text"),
    effect="read",
    examples=["cyberlegion unit read reviewer --lines 20"],
)
