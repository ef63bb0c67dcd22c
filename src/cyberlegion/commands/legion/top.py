"""`top`."""

from __future__ import annotations

import os

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Command
from cyberlegion.commands.legion import actor_of
from cyberlegion.contract import extras
from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.shape import record


def run(call: Call) -> None:
    if not (os.isatty(0) and os.isatty(1) and os.isatty(2)) or os.environ.get("TERM") == "dumb":
        message = "top needs a terminal that it can draw on, with nothing redirected; in a script, use `who`"
        raise CodedError("no-terminal", message, ["cyberlegion unit who"])
    extras.require("textual")
    if call["owner"]:
        actor_of(call).me()


COMMAND = Command(
    "Watch the units, their screens and your inbox, live",
    run,
    frontend="top",
    shape=record("units"),
    effect="destroy",
    examples=["cyberlegion top", "cyberlegion top --owner boss"],
)
