"""Flags that mean the same in both programs."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg
from cyberlegion.contract.errors import CodedError, quoted
from cyberlegion.mux.panes import PLACEMENTS

ENV = Arg("--env NAME=VALUE", "Set a variable for the program", "word", repeats=True)


def placement(default: str) -> Arg:
    return Arg("--at PLACE", f"{', '.join(PLACEMENTS)} (default: {default})", choices=PLACEMENTS)


def variables(call: Call) -> dict[str, str]:
    found = {}
    for item in call["env"]:
        name, equals, value = item.partition("=")
        if not equals or not (name.isascii() and name.isidentifier()):
            raise CodedError("usage-error", f"--env takes NAME=VALUE, and {quoted(name)} is not such a name")
        found[name] = value
    return found
