"""`mail await`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.legion import actor_of
from cyberlegion.commands.legion.mail import FROM, IN_FULL, body_chars, consumed
from cyberlegion.contract.shape import Payload, Shape
from cyberlegion.legion.operations import waiting


def run(call: Call) -> Payload:
    claim = waiting.wait(
        actor_of(call),
        threads=call["thread"],
        sender=call["from"],
        each=call["all"],
        timeout=call["timeout"],
        max_wait=call["max_wait"],
        chars=body_chars(call),
    )
    call.finally_(claim.close)
    if found := claim.messages:
        call.after_output(claim.confirm)
        return {"outcome": "matched", "count": len(found), "messages": consumed(call, found)}
    call.suggest(call.again())
    return {"outcome": "waiting", "count": 0, "messages": [], "awaited": claim.awaited()}


COMMAND = Command(
    "Wait for a message, show it and ack it",
    run,
    args=[
        Arg("--thread TOKEN", "Only on this thread", repeats=True),
        Arg("--all", "Wait for one message on every thread"),
        FROM,
        Arg("--timeout TIME", "Fail after this long (default 10m, 0 for never)", "duration"),
        Arg("--max-wait TIME", "After this long, succeed with the outcome `waiting`", "duration"),
    ],
    shape=Shape(messages=IN_FULL),
    effect="write",
    confined=True,
    examples=["cyberlegion mail await --thread TOKEN --timeout 30m", "cyberlegion mail await --max-wait 30s"],
)
