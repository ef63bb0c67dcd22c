"""`mail mint`."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Command
from cyberlegion.contract.shape import Payload, record
from cyberlegion.legion.operations import reading


def run(call: Call) -> Payload:
    return {"thread": reading.fresh_thread()}


COMMAND = Command(
    "Make a fresh thread token",
    run,
    shape=record("thread", raw="thread"),
    effect="read",
    confined=True,
    examples=["cyberlegion mail mint"],
)
