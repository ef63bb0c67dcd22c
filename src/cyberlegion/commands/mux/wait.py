"""`wait`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.mux.pane_arguments import PANE, verbs
from cyberlegion.contract.shape import Payload, record


def run(call: Call) -> Payload:
    return verbs(call).wait(
        call["pane"],
        call["match"] or call["regex"],
        regex=bool(call["regex"]),
        new=call["new"],
        timeout=call["timeout"],
    )


COMMAND = Command(
    "Wait for a line of output",
    run,
    args=[
        PANE,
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
