"""`wait`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.mux import context
from cyberlegion.contract.shape import Payload, record
from cyberlegion.mux import driving


def run(call: Call) -> Payload:
    wanted = driving.pattern(call["match"], call["regex"])
    backend, pane = context.pane(call, call["pane"])
    line = driving.wait(backend, pane.ref, wanted, new=call["new"], timeout=call["timeout"])
    return {"pane": pane.ref.id, "matchedLine": line}


COMMAND = Command(
    "Wait for a line of output",
    run,
    args=[
        context.PANE,
        Arg("--match TEXT", "A line that holds this text"),
        Arg("--regex PATTERN", "A line in which this Python pattern is found"),
        Arg("--new", "Only output that comes from now on"),
        Arg("--timeout TIME", "Fail after this long (default 30s, 0 for never)", "duration"),
    ],
    one_of=["--match --regex"],
    shape=record("pane matchedLine", raw="matchedLine"),
    effect="read",
    examples=["cyber-mux wait tests --regex 'passed|failed' --timeout 5m"],
)
