"""`approval list`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.commands.legion import actor_of
from cyberlegion.contract.shape import Payload, Shape, Table
from cyberlegion.legion.operations import approving


def run(call: Call) -> Payload:
    rows, count = approving.listed(actor_of(call), everything=call["all"], limit=call.limit)
    if rows and call["all"] and not call["fields"] and call["format"] != "json":
        call.suggest(call.again(fields="id,handle,tool,state,reason"))
    return call.listing("approvals", rows, count)


COMMAND = Command(
    "List the requests that wait for an answer",
    run,
    args=[Arg("--all", "Also those that have ended, and every denial")],
    limited=True,
    shape=Shape(approvals=Table(approving.FIELDS, "id unit tool input", prose="input reason", width=120)),
    effect="read",
    examples=["cyberlegion approval list", "cyberlegion approval list --all --fields handle,state,input"],
)
