"""`mux doctor`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Command
from cyberlegion.commands.legion import context
from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.shape import Payload, record
from cyberlegion.mux import diagnosis

_FIELDS = f"{diagnosis.FIELDS} harness hubRoot hubProblem selfId"


def run(call: Call) -> Payload:
    session = context.session(call)
    caller = session.caller
    found: Payload = {"harness": caller.agent and caller.agent.harness, "hubRoot": session.hub.root}
    try:
        session.hub.check_writable()
        me = session.find_me()
        found |= {"hubProblem": None, "selfId": me and me.id}
    except CodedError as error:
        found |= {"hubProblem": error.message, "selfId": None}
    return diagnosis.diagnose(caller.here) | found


COMMAND = Command(
    "Show the multiplexer, harness, hub and identity that were detected",
    run,
    shape=record(_FIELDS),
    effect="read",
    examples=["cyberlegion mux doctor"],
)
