"""`completion`, the same for both programs.

A script knows nothing of the commands. At each Tab it runs `PROGRAM __complete SHELL ...`, which
`frontends/cli/completing.py` answers, so a saved script doesn't go stale.
"""

from __future__ import annotations

import os

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Arg, Command
from cyberlegion.contract.shape import Payload, record

SHELLS = ("bash", "zsh", "fish")


def run(call: Call) -> Payload:
    with open(os.path.join(os.path.dirname(__file__), f"script.{call['shell']}"), encoding="utf-8") as file:
        script = file.read().rstrip("\n")
    name = call.program.name
    script = script.replace("PROGRAM", name).replace("FUNCTION", f"_{name.replace('-', '_')}")
    return {"shell": call["shell"], "script": script}


def declared(program: str) -> Command:
    shape = record("shell script", raw="script")
    shape.bare = True
    return Command(
        "Print the script that gives a shell Tab completion",
        run,
        args=[Arg("SHELL", ", ".join(SHELLS), required=True, choices=SHELLS)],
        shape=shape,
        effect="read",
        examples=[f"{program} completion {shell}" for shell in SHELLS],
    )
