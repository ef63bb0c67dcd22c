"""`mail await`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.legion import context
from cyberlegion.commands.legion.mail import shared
from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.shape import Payload, Shape
from cyberlegion.legion.mail import filters, waiting


def run(call: Call) -> Payload:
    if call["all"] and not call["thread"]:
        raise CodedError("missing-argument", "--all waits for one message on each --thread, and needs them")
    actor = context.actor(call)
    wanted = filters.asked(actor, call["thread"], call["from"])
    waiter = waiting.Waiter(actor.hub, actor.me().id, wanted, each=call["all"])
    call.finally_(waiter.close)
    if found := waiter.wait(call["timeout"], call["max_wait"]):
        call.after_output(waiter.consume)
        return {"outcome": "matched", "count": len(found), "messages": shared.consumed(call, found)}
    call.suggest(call.again())
    awaited = [waiting.summary(unit) for unit in waiter.awaited()]
    return {"outcome": "waiting", "count": 0, "messages": [], "awaited": awaited}


COMMAND = Command(
    "Wait for a message, show it and ack it",
    run,
    args=[
        Arg("--thread TOKEN", "Only on this thread", repeats=True),
        Arg("--all", "Wait for one message on every thread"),
        shared.FROM,
        Arg("--timeout TIME", "Fail after this long (default 10m, 0 for never)", "duration"),
        Arg("--max-wait TIME", "After this long, succeed with the outcome `waiting`", "duration"),
    ],
    shape=Shape(messages=shared.IN_FULL),
    effect="write",
    confined=True,
    examples=["cyberlegion mail await --thread TOKEN --timeout 30m", "cyberlegion mail await --max-wait 30s"],
)
