"""`cyber-mux` with no arguments."""

from __future__ import annotations

from cyberlegion.commands.call import Call
from cyberlegion.commands.declare import Command
from cyberlegion.commands.mux.pane_arguments import ROWS, whereabouts
from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.shape import Payload, Shape
from cyberlegion.mux import locators, reaching
from cyberlegion.mux.backends import is_in_pane

_ROWS = 20


def run(call: Call) -> Payload:
    here = whereabouts(call)
    found = {"mux": here.mux, "pane": here.pane}
    try:
        panes = reaching.for_panes(here).panes()
    except CodedError as error:
        call.suggest(reaching.OPEN if reaching.OPEN in error.help else "cyber-mux doctor")
        return found | {"problem": error.message}
    opening = "cyber-mux open" if is_in_pane(here) else reaching.OPEN
    call.suggest("cyber-mux list --limit 0" if len(panes) > _ROWS else f"{opening} --label work")
    return {**found, "count": len(panes), "panes": [locators.describe(pane) for pane in panes[:_ROWS]]}


COMMAND = Command(
    "Show the multiplexer and its panes",
    run,
    shape=Shape(panes=ROWS),
    effect="read",
    examples=[
        "cyber-mux open --at workspace --label tests --launch 'make test'",
        "cyber-mux wait tests --regex 'passed|failed'",
        "cyber-mux read tests --lines 20",
    ],
)
