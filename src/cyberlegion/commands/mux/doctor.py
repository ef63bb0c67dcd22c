"""`doctor`."""

from __future__ import annotations

import os

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Command
from cyberlegion.contract.shape import Payload, record
from cyberlegion.mux import diagnosis, reaching, readiness
from cyberlegion.mux.backends import supported
from cyberlegion.mux.detect import surroundings


def run(call: Call) -> Payload:
    here = surroundings(os.environ)
    found = diagnosis.diagnose(here) | {"repoProblem": readiness.problem(call.cwd)}
    if reaching.is_switched_off(here):
        return found | {"problem": "CYBER_MUX is none; unset it to use a multiplexer", "canSpawn": False}
    if not (supported(here.mux) or found["problem"]):
        call.suggest(reaching.OPEN)
    return found


COMMAND = Command(
    "Show which multiplexer was detected, how, and whether it answers",
    run,
    shape=record(f"{diagnosis.FIELDS} repoProblem"),
    effect="read",
    examples=["cyber-mux doctor"],
)
